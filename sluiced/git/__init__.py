"""Git. The git program fetches, pushes and merges, and pygit2 reads and writes objects where it can."""
