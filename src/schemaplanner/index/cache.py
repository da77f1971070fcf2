"""The columns that are kept for one shard."""

from collections import deque
from threading import Lock

from schemaplanner.index.score_vectors import Column, bytes_of

Key = str | int
"""A probe's content, or a prior's cues."""

_BYTES_PER_ROW = 4096
_BYTES_AT_LEAST = 96 << 20
_SHARE_OF_LATER_SHARDS = 6  # a sixth of that least size
_ENTRY_BYTES = 1024  # an allowance for the objects around the arrays


class ColumnCache:
    def __init__(self) -> None:
        self.limit = self.used = 0
        self.columns: dict[Key, Column] = {}
        self._queue: deque[tuple[Key, int]] = deque()
        self._lock = Lock()

    def set_limit(self, rows: int, first: bool) -> None:
        self.limit = max(_BYTES_AT_LEAST // (1 if first else _SHARE_OF_LATER_SHARDS), _BYTES_PER_ROW * rows)

    def keep(self, key: Key, column: Column) -> Column:
        """The oldest columns make room, but one that was used since its last turn goes to the back of the queue."""
        size = bytes_of(column) + _ENTRY_BYTES + (len(key) if isinstance(key, str) else 0)
        with self._lock:
            if key not in self.columns:
                self.columns[key] = column
                self._queue.append((key, size))
                self.used += size
            while self.used > self.limit:
                key, size = self._queue.popleft()
                if self.columns[key].recent:
                    self.columns[key].recent = False
                    self._queue.append((key, size))
                else:
                    self.used -= size
                    del self.columns[key]
        return column
