"""What a process uses of its machine: child processes, outbound HTTP, metrics and traces."""
