"""Running a check, and its services, in Docker containers."""
