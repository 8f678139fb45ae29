"""Merging a submission with the branch: its stack, its conflicts, and whether it may land at all."""
