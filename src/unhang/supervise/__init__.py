"""Starts the job, passes signals on, watches and releases. The only place that signals."""
