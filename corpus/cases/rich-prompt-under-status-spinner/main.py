from pathlib import Path

from rich.console import Console
from rich.prompt import Confirm

console = Console(force_terminal=True)


def confirm_overwrite(name):
    return Confirm.ask(f"Overwrite {name}?", console=console)


with console.status("Exporting"):
    if confirm_overwrite("report.csv"):
        Path("report.csv").write_text("id,total\n")
