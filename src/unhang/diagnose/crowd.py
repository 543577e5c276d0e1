"""Lists that many waits share. A thousand threads on one queue must not cost a thousand lists of a thousand."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unhang.diagnose.job import Party


class Crowd:
    def __init__(self, parties: Iterable[Party]) -> None:
        self.parties = dict.fromkeys(parties)

    @functools.cached_property
    def pids(self) -> set[int]:
        return {party.pid for party in self.parties}


class Others(Sequence["Party"]):
    """A crowd without the one who asks."""

    def __init__(self, crowd: Crowd, asker: Party) -> None:
        self.crowd, self._asker = crowd, asker

    def __iter__(self) -> Iterator[Party]:
        return (party for party in self.crowd.parties if party is not self._asker)

    def __contains__(self, party: Any) -> bool:
        return party is not self._asker and party in self.crowd.parties

    def __len__(self) -> int:
        return len(self.crowd.parties) - (self._asker in self.crowd.parties)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]


def identity(parties: Sequence[Party]) -> int:
    """Equal for all the views of one crowd, for as long as they exist."""
    return id(parties.crowd if isinstance(parties, Others) else parties)
