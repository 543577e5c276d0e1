"""Runs inside the job. `run` puts this folder on PYTHONPATH; nothing in it may import from unhang."""
