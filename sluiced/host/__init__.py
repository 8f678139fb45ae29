"""What a real host gives its rounds: slots, worker threads, callbacks and its disk."""
