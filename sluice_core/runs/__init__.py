"""Running checks: which runs are wanted, who claims them, and who is blamed for a failure."""
