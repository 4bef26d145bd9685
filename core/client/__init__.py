"""The HTTP client that the commands and the SDK share."""
