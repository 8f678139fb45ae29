"""A file for each command of `sluice-fleet`, except those of `search`."""
