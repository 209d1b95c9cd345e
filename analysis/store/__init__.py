"""The result format, and how it is written."""
