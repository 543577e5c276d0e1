"""The processes that watch pytest from outside: one while the tests run, and one while it exits."""
