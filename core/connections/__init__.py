"""The user's own databases and folders. Every fault is a `Failure` with the code AWAY or REFUSED."""
