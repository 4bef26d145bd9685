"""The one index of like rows. Other rooms need only `neighbours.nearest` and `held_index.HeldIndex`."""
