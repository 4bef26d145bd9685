"""How right a table is, and where it is most likely wrong."""
