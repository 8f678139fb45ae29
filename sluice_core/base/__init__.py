"""Names, text, units and limits, which every other folder uses."""
