"""The guard on tests, with real daemons and runners: it stops each planted weakening, and lets honest work land."""
