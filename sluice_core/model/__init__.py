"""The types: what is stored, what git is asked, and what goes into a step and comes out."""
