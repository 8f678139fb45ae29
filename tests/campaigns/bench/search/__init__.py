"""Benchmarks of `sluice-fleet search`."""
