"""The bounded cache of the hot paths, where `functools.lru_cache` is too slow."""

from collections.abc import Callable

_MAX_KEY_LENGTH = 400  # Longer strings seldom recur, and counting them would not bound their size.


class BoundedCache[Key, Value](dict[Key, Value]):
    """The results of `function`, read at the speed of a dict. It is cleared when it has `max_size` entries."""

    __slots__ = ("_function", "_max_size")

    def __init__(self, function: Callable[[Key], Value], max_size: int) -> None:
        self._function, self._max_size = function, max_size

    def __missing__(self, key: Key) -> Value:
        if isinstance(key, str) and len(key) > _MAX_KEY_LENGTH:
            return self._function(key)
        if len(self) >= self._max_size:
            self.clear()
        value = self[key] = self._function(key)
        return value
