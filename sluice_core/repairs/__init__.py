"""Repairs: what one is made on, what it is told, and the commits that it leaves."""
