"""`tier: batch`. An item defers its request, and a keeper, which is no part of the run's job, sends and collects."""
