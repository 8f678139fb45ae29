"""Pull requests: which are submissions, what they wait for, and what must be done on the forge."""
