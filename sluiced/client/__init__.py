"""How a command reads and changes a queue: through the remote, a local daemon or a server."""
