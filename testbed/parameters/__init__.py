"""The keys that a run can set and sweep. Each part's keys are in a file of their own."""
