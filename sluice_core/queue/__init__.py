"""The queue itself: who is in it, in what order, and how a submission leaves it."""
