"""What surrounds a trial: instruments, host settings and co-runners."""
