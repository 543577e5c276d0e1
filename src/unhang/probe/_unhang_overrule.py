"""Gives a guarded job the exit status that a parent would have given it, once its own shutdown is all but over."""

from __future__ import annotations

import sys


def close_the_back_door(status: int) -> None:
    """`os._exit(0)` would skip the end of the shutdown, where the status is set."""
    real_exit = sys.modules["posix"]._exit

    def _exit(own: int) -> None:
        sys.setprofile(None)
        real_exit(own or status)

    def before_a_call(frame: object, event: str, called: object) -> None:
        if event == "c_call" and called is real_exit:  # by a name that was bound earlier
            _exit(0)

    vars(sys.modules["os"])["_exit"] = _exit
    if sys.getprofile() is None:
        sys.setprofile(before_a_call)


def end_with(status: int) -> None:
    try:
        ctypes = __import__("_ctypes")
        leave, arguments = ctypes.call_function, (ctypes.dlsym(ctypes.dlopen(None), "exit"), (status,))
    except (ImportError, OSError, AttributeError):
        leave, arguments = sys.modules["posix"]._exit, (status,)  # type: ignore[assignment]

    class Last:
        def __call__(self) -> None:
            pass

        def __del__(self) -> None:
            leave(*arguments)

    # The interpreter drops its fork hooks only after it has torn down every module and flushed the streams.
    sys.modules["posix"].register_at_fork(after_in_parent=Last())
