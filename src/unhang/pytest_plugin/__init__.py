"""The pytest plugin. Every pytest run loads this module, so without `--unhang` it imports and changes nothing."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pytest

_STALL = "fail a test that makes no progress for this long, such as 30s; by default only a proven hang fails"
_GRACE = "how long what is left may stay quiet at exit before it is released (default: 10s)"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("unhang", "hangs and leaks (unhang)")
    group.addoption(
        "--unhang",
        action="store_true",
        help="name the tests that leak threads or processes, explain and fail those that hang, and make pytest end",
    )
    group.addoption("--unhang-strict", action="store_true", help="as --unhang, and a leak is an error")
    group.addoption("--unhang-stall", metavar="DURATION", help=f"as --unhang, and {_STALL}")
    group.addoption("--unhang-grace", metavar="DURATION", help=f"as --unhang, and {_GRACE}")
    parser.addini("unhang_stall", f"with --unhang, {_STALL}")
    parser.addini("unhang_grace", f"with --unhang, {_GRACE}")
    parser.addini(
        "unhang_ignore",
        "leaks to ignore: patterns for a thread, process, function, fixture or test, one a line",
        type="linelist",
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    _start_if_asked(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "unhang_ignore(*patterns): ignore what this test leaks, or only what matches a pattern"
    )
    config.addinivalue_line(
        "markers", "unhang_stall(duration): with --unhang, fail this test after that long without progress"
    )
    _start_if_asked(config, config.option)  # for when a conftest loads us, which is too late for the hook above


def _start_if_asked(config: pytest.Config, options: object) -> None:
    if any(getattr(options, f"unhang{name}", None) for name in ("", "_strict", "_stall", "_grace")):
        from unhang.pytest_plugin.run import start

        start(config, options)
