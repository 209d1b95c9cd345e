"""Puts the Linux network stack under test: its namespaces, ports and receive paths."""
