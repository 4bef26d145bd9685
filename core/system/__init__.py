"""What a process uses of its machine: child processes, outbound HTTP, character sets, metrics and traces."""
