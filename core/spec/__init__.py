"""The job, shapes, expressions, validation and errors. Nothing here does any input or output."""
