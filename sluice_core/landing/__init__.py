"""Moving the branch, and keeping the records true to it."""
