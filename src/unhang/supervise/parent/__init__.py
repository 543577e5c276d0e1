"""The job's parent: it starts the job, waits, passes signals on and keeps deadlines.

It stands in front of every job, so it imports next to nothing, and leaves all that could fail to the watcher.
"""
