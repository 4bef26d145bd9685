"""What a run in a worker reads: connections, files' texts, and earlier steps' results."""
