"""`make demo`: ten real daemons land a few dozen changes to a small Python project."""
