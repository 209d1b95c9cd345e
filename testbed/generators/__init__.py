"""The traffic generators."""
