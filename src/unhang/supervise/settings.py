"""The options of `run`, as the parent hands them to the watcher. On the start-up path, so no dataclass."""


class Settings:
    grace: float = 60.0
    stall: float | None = None
    timeout: float | None = None
    report: str | None = None
    on_hang: str | None = None
    report_only: bool = False
    strict: bool = False
    preserve_status: bool = False
    observer: str = "auto"

    def __init__(self, **given: object) -> None:
        vars(self).update(given)
