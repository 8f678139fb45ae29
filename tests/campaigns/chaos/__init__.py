"""Real daemons on a real network under random faults, judged from outside. `make chaos` runs it.

Nothing here imports sluice. The run has network and process namespaces of its own, so its traffic can reach
nothing else and no process outlives it. A seed fixes the work and the faults, though not how they interleave.
"""
