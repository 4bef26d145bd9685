"""Edits to an office file before it is parsed, so that what a person sees in it is ordinary text."""
