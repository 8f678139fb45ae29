"""Which checks a tree must pass, and what their results count for."""
