"""Proving a cell: where a document has a quote, and whether the quote states the value."""
