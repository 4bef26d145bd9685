"""What Perdure runs by itself on one machine: a private PostgreSQL and a small model."""
