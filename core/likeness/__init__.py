"""The one index of like rows. `neighbours.nearest` is all that other rooms need."""
