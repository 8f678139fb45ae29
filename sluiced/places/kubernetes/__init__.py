"""Checks as Kubernetes Jobs. Only a host whose config has `[kubernetes]` imports this."""
