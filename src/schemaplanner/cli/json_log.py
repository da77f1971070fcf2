"""The gateway's log: one JSON line on standard error for each record."""

import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from queue import Full, Queue
from threading import Thread

from schemaplanner.formatting import format_single_line
from schemaplanner.logs import logger

_MAX_QUEUED_LINES = 10_000
_FLUSH_TIMEOUT_SECONDS = 0.5


class JsonLogHandler(logging.Handler):
    """Writes from its own thread, and drops lines rather than stall calls if nobody reads them."""

    def __init__(self) -> None:
        super().__init__()
        self.redact_text: Callable[[str], str] | None = None
        """Until this is set, the text of other libraries' records is left out."""
        self.lines: Queue[bytes] = Queue(_MAX_QUEUED_LINES)
        self._dropped_count = 0

    def emit(self, record: logging.LogRecord) -> None:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        }
        if hasattr(record, "fields"):
            line |= {"event": getattr(record, "event", ""), **record.fields}
        else:  # Another library's record. A traceback is left out, since it may quote arguments.
            message = format_single_line(self.redact_text(record.getMessage()), 300) if self.redact_text else ""
            error = record.exc_info and record.exc_info[0] and record.exc_info[0].__name__
            line |= {"event": "log", "logger": record.name, "message": message} | ({"error": error} if error else {})
        try:
            dropped = {"dropped_lines": self._dropped_count} if self._dropped_count else {}
            self.lines.put_nowait(f"{json.dumps(line | dropped)}\n".encode())
            self._dropped_count = 0
        except Full:
            self._dropped_count += 1


@contextmanager
def log_json_lines() -> Iterator[JsonLogHandler]:
    """Log the package's events, and other libraries' warnings, until the block ends."""
    handler = JsonLogHandler()

    def write_lines() -> None:
        with suppress(OSError):
            while line := handler.lines.get():
                while line:
                    line = line[os.write(2, line) :]

    writer = Thread(target=write_lines, daemon=True)
    writer.start()
    logging.root.addHandler(handler)
    logging.getLogger("mcp").propagate = False  # Its messages quote arguments and results.
    logger.setLevel(logging.INFO)
    try:
        yield handler
    finally:
        logging.root.removeHandler(handler)
        with suppress(Full):
            handler.lines.put_nowait(b"")
        writer.join(_FLUSH_TIMEOUT_SECONDS)
