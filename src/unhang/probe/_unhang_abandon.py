"""Lets Python 3.15 finish its shutdown after the wait for its threads was interrupted.

Earlier versions then treat the remaining threads as daemons. 3.15 goes back to waiting for as long as any thread
state is marked as a non-daemon's, and offers no way to change that mark but to write it.
"""

from __future__ import annotations

_WHENCE_AT = 44  # in PyThreadState, Include/cpython/pystate.h
_MAIN, _NON_DAEMON, _DAEMON = 1, 3, 6


def make_daemons() -> None:
    ctypes = __import__("ctypes")

    def call(name: str, *pointers: int) -> int:
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, *[ctypes.c_void_p] * len(pointers))
        return prototype((name, ctypes.pythonapi))(*pointers) or 0

    if ctypes.c_int.from_address(call("PyThreadState_Get") + _WHENCE_AT).value != _MAIN:
        return  # not the layout that we know
    state = call("PyInterpreterState_ThreadHead", call("PyInterpreterState_Get"))
    while state:
        whence = ctypes.c_int.from_address(state + _WHENCE_AT)
        if whence.value == _NON_DAEMON:
            whence.value = _DAEMON
        state = call("PyThreadState_Next", state)
