"""Every statement that changes a state, guarded by `spec/transitions.py`. Callers hold the run's row lock."""
