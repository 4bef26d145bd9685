"""What the API answers with. Fields may be added in later releases, and none is taken away."""
