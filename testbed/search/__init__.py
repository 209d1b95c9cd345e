"""Searches for the highest load that a DUT carries."""
