"""Stored results, their statistics and their reports. Nothing here contacts a host."""
