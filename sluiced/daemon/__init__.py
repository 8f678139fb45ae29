"""`sluiced`: its flags, its process, its logs, and what it tells systemd."""
