"""`unhang completion SHELL`: prints a script that completes our commands, options and causes."""

from __future__ import annotations

import argparse
import re
from typing import Any, get_args

import shtab

from unhang.cli.run import HELP
from unhang.model.report import Cause

_OPTION_IN_HELP = re.compile(r"^  (--[\w-]+)(?: ([A-Z]+))? +(.+)", re.MULTILINE)
_PATHS = ("PATH", "FILE_OR_FOLDER")


def completion(parser: argparse.ArgumentParser, commands: dict[str, Any], shell: str) -> int:
    """`commands` are the parser's subcommands, which we change."""
    # `run` is parsed by hand, so its help is the one list of its options.
    for option, value, text in _OPTION_IN_HELP.findall(HELP):
        commands["run"].add_argument(option, help=text, **{"metavar": value} if value else {"action": "store_true"})
    commands["run"].add_argument("command", nargs="*", metavar="PATH", help="the job")
    for action in (action for command in commands.values() for action in command._actions):
        if action.metavar in _PATHS:
            action.complete = shtab.FILE
        elif action.metavar == "CAUSE":
            action.choices = get_args(Cause)
    print(shtab.complete(parser, shell))
    return 0
