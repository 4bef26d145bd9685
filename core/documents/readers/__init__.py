"""One reader for each family of formats. They run in a child process, and import their libraries there."""
