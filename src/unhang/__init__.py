"""unhang tells you why a Python job will not end, and ends it without losing its work."""

__version__ = "0.1.0"
