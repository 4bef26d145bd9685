"""Running a user's own graph for an item: its checkpoints, and its way to models, tools and people."""
