"""Reading documents: from a file's bytes to its text, and what of it could not be read."""
