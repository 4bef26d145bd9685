"""The user's own databases and folders. `faults.py` has the ways in which one can fail."""
