"""Reaching a lab's hosts, and running programs there."""
