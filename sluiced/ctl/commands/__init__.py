"""A file for each command. A function does the work and returns a report, and `command` prints that."""
