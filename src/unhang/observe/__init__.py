"""Machine to Snapshot. Only reads: nothing here stops a thread or sends a signal."""
