"""The experiments: one class each."""
