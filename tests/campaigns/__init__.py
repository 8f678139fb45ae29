"""The demo, the benchmarks and the long campaigns. Each has a make target, and a short form among the tests."""
