"""Stored runs that a migration cannot bring up to date in SQL alone."""
