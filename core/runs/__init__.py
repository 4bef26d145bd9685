"""A run's snapshot, its revisions, and every change of its state. Nothing here knows of workers."""
