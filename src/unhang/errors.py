"""The one error that users are meant to see."""


class UsageError(Exception):
    """Bad input or a missing permission, with what to do about it."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}; {remedy}")
