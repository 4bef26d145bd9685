"""Actions on the outside world: allowed first, recorded as intended, sent once, and never guessed at."""
