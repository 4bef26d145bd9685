"""Figures that are computed, never guessed by a model."""
