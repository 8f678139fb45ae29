"""What `sluicectl doctor` examines: the remote, this host and the fleet. Each fault comes with its remedy."""
