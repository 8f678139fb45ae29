"""Thousands of submissions through one real daemon, to show that nothing grows with age. `make soak` runs it."""
