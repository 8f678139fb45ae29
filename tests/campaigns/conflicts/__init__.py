"""A repository's own conflicted merges, sent through the queue again. `make real-conflicts` runs it.

The repair is a stand-in that gives each conflicted file as the merge's author left it. So this measures sluice, and
no model.
"""
