"""Starts unhang's probe, then the sitecustomize that this one hides. Must parse on any Python, 2.7 included."""

import os
import sys


def _start():
    # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    try:
        supported = (3, 10) <= sys.version_info[:2] <= (3, 15) and sys.implementation.name == "cpython"
        if supported and os.environ.get("UNHANG_PROBE"):
            __import__("_unhang_probe").install()
    except Exception:
        pass  # the job runs as well without it
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]

    ours = sys.modules.pop("sitecustomize", None)
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        if ours is not None:
            sys.modules.setdefault("sitecustomize", ours)  # the import that runs us looks for it afterwards


_start()
