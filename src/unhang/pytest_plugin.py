"""The pytest plugin. It does nothing without `--unhang`."""
