"""Processes and threads that cannot block exit. Standard library only; imports nothing else of ours."""
