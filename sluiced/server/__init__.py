"""What a daemon serves: its local socket, and with `--listen` the HTTP routes and the page."""
