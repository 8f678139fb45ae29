"""Running a check as a process on the peer's own host."""
