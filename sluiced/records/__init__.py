"""Where the records, the hosts' cards and the logs are stored: in refs, in files or on a server."""
