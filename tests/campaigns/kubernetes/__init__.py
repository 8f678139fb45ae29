"""Checks as Jobs on a real API server and kubelet. These run inside `python -m tests.support.cluster`."""
