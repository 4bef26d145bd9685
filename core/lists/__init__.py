"""Lists that are taken from a document: its rows, the parts to read them in, and the rows that gave no entry."""
