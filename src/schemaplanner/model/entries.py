"""Endpoints that can be counted, named and paged through without reading them all."""

from collections.abc import Callable, Iterator, Sequence
from typing import overload

from schemaplanner.model.results import Entry


class EntrySequence(Sequence[Entry]):
    """In id order, from one version of a catalog. A stored entry is decoded when it is first asked for."""

    def __init__(self, ids: Sequence[str], entry: Callable[[str], Entry]) -> None:
        self.ids, self._entry = ids, entry

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Entry]:
        return map(self._entry, self.ids)

    @overload
    def __getitem__(self, place: int) -> Entry: ...
    @overload
    def __getitem__(self, place: slice) -> list[Entry]: ...
    def __getitem__(self, place: int | slice) -> Entry | list[Entry]:
        return list(map(self._entry, self.ids[place])) if isinstance(place, slice) else self._entry(self.ids[place])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EntrySequence | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.ids!r})"
