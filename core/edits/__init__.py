"""Editing a job in place: what an edit makes stale, how rows are merged, and the revisions that result."""
