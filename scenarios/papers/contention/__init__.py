"""Profiles workloads, predicts what they do to each other, and checks that by running them."""
