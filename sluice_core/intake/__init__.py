"""How work gets into the queue: submits, pushes and retries, and the `admit` and `notify` callbacks."""
