"""unhang tells you why a Python job will not end, and ends it without losing its work."""

__version__ = "0.1.0"

# Each name is imported when it is first used, so that `import unhang` costs nothing.
_HOMES = {
    "before_exit": "unhang.lifecycle.exiting",
    "get_context": "unhang.lifecycle.context",
    "no_leaks": "unhang.leaks",
    "prefetch": "unhang.lifecycle.prefetching",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'unhang' has no attribute {name!r}")
    globals()[name] = getattr(__import__(_HOMES[name], fromlist=[name]), name)
    return globals()[name]
