"""A table's cells: what makes one the same, people's corrections, and finding, comparing and scoring them."""
