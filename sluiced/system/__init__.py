"""Plumbing that knows nothing of queues: errors, files, processes, URLs and HTTP."""
