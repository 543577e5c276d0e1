"""Tells whether a debugger is in use, for which a test may rightly stand still."""

from __future__ import annotations

import sys
from collections.abc import Iterable

_PACKAGES = ("bdb", "pdb", "ipdb", "pudb", "pdbpp", "pydevd", "_pydevd_bundle", "_pydevd_sys_monitoring", "debugpy")


def among(modules: Iterable[str]) -> bool:
    return any(module.partition(".")[0] in _PACKAGES for module in modules)


def is_attached() -> bool:
    pydevd = sys.modules.get("pydevd")
    if pydevd and getattr(pydevd, "get_global_debugger", lambda: None)():
        return True
    monitoring = getattr(sys, "monitoring", None)
    if monitoring and monitoring.get_tool(monitoring.DEBUGGER_ID):
        return True
    # doctest makes a debugger too, but traces nothing until it is asked to.
    tracer = sys.gettrace()
    return among(base.__module__ for base in type(getattr(tracer, "__self__", tracer)).__mro__)
