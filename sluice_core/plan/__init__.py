"""Choosing which submissions to test together, and how to bisect a failure."""
