"""Where a check runs. `runner` is the way in, and each kind of place has a folder."""
