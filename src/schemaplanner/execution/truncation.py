"""Fitting a result into a number of bytes, and storing the whole of it for later pages."""

import re
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from itertools import accumulate, islice, takewhile
from secrets import token_hex
from threading import Lock
from typing import Any

from schemaplanner.errors import ArgumentError
from schemaplanner.json_codec import decode_json, encode_json, format_json
from schemaplanner.model.calls import MAX_RESPONSE_BYTES, CallResult, Cut, Headers

RESULT_ID = re.compile("rest:[0-9a-f]{16}")
MIN_RESULT_BYTES = 500
_CUT_NOTE_BYTES = 205  # The size of the note on one cut, apart from its path.
_MIN_MEMBER_BYTES = 600
_MAX_TRUNCATED_MEMBERS = 4
_MAX_STORED_RESULTS = 64
_MAX_STORED_BYTES = 2 * MAX_RESPONSE_BYTES


def validate_max_bytes(max_bytes: int | None) -> int | None:
    if max_bytes is not None and (not isinstance(max_bytes, int) or max_bytes < MIN_RESULT_BYTES):
        raise ArgumentError(f"max_bytes is {max_bytes!r}; give a whole number of at least {MIN_RESULT_BYTES}")
    return max_bytes


class TruncatedResultStore:
    """The whole data of recently truncated results, under ids that cannot be guessed. Eviction is LRU."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._documents: OrderedDict[str, bytes] = OrderedDict()

    def truncate_result(self, result: CallResult, max_bytes: int) -> None:
        """Truncate `result` so that its text and files fit in `max_bytes`. Images and sounds stay whole."""
        files = [{"type": media.type, "base64": media.base64} for media in result.media if media.kind == "file"]
        other_bytes = _measure_notes(result) + (len(encode_json(files)) if files else 0)
        if result.mcp_result and _measure_text_blocks(result.mcp_result["content"]) + other_bytes > max_bytes:
            result.mcp_result = None
        message = "" if result.wraps_message else result.message
        if (
            len((result.format_data() or "").encode()) + len(message.encode()) + bool(message) + other_bytes
            <= max_bytes
        ):
            return
        is_text = result.wraps_message or (result.is_verbatim and result.source_text is not None)
        data = result.format_data() if is_text else result.data
        extras: dict[str, Any] = {"message": message, "files": files}
        if _measure_notes(result) > max_bytes // 2:
            extras |= {"warnings": result.warnings, "links": result.links, "headers": dict(result.headers)}
            result.warnings, result.links, result.headers = [], {}, Headers()
        if extras := {key: value for key, value in extras.items() if value}:
            data = {"data": data, **extras}
        result.message, result.wraps_message, result.source_text, result.mcp_result = "", False, None, None
        result.media = [media for media in result.media if media.kind != "file"]
        result.structured = result.structured and not is_text and not extras
        result.data = data
        truncate_page(result, max_bytes)
        if not isinstance(data, str) and len(encode_json(result.data)) > max_bytes - _measure_notes(result):
            result.data = data = format_json(data)  # One key or number is too long to show, so page the JSON as text.
            truncate_page(result, max_bytes)
        result.rest = self._store(encode_json(data)) if result.cuts else None

    def read_page(self, result_id: str, arguments: object) -> tuple[CallResult, str, int]:
        """Return what follows `arguments["offset"]` at `arguments["path"]` in a stored result, and those two values."""
        arguments = arguments if isinstance(arguments, Mapping) else {"path": None}
        path, offset = arguments.get("path") or "", arguments.get("offset") or 0
        offset = int(offset) if isinstance(offset, str) and offset.isdecimal() and len(offset) < 20 else offset
        if arguments.keys() - {"path", "offset"} or not isinstance(path, str) or type(offset) is not int or offset < 0:
            raise ArgumentError(f'{result_id} takes the "path" and the "offset" that the note on a cut gives')
        with self._lock:
            if result_id not in self._documents:
                raise ArgumentError(
                    f"{result_id} is unknown or was evicted (the last {_MAX_STORED_RESULTS} results are stored); "
                    "if the original call was a read, repeat it with `fields`"
                )
            self._documents.move_to_end(result_id)
            document = self._documents[result_id]
        value = decode_json(document)
        try:
            for step in path.removeprefix("/").split("/") if path else ():
                value = value[int(step) if isinstance(value, list) else step.replace("~1", "/").replace("~0", "~")]
        except LookupError, TypeError, ValueError:
            raise ArgumentError(f"{result_id} holds nothing at the path {path!r:.200}") from None
        if isinstance(value, dict):
            value = dict(islice(value.items(), min(offset, len(value)), None))
        return CallResult(result_id, value[offset:] if isinstance(value, str | list) else value), path, offset

    def get_size(self, result_id: str) -> int:
        return len(self._documents.get(result_id, b""))

    def _store(self, document: bytes) -> str:
        result_id = f"rest:{token_hex(8)}"
        with self._lock:
            total_bytes = len(document) + sum(map(len, self._documents.values()))
            while self._documents and (total_bytes > _MAX_STORED_BYTES or len(self._documents) >= _MAX_STORED_RESULTS):
                total_bytes -= len(self._documents.popitem(last=False)[1])
            self._documents[result_id] = document
        return result_id


def truncate_page(result: CallResult, max_bytes: int, path: str = "", offset: int = 0) -> None:
    """Truncate `result.data`, which starts at `offset` of the value at `path` in the whole data."""
    result.cuts = ()
    cuts: list[Cut] = []
    result.data = _truncate_value(result.data, max_bytes - _measure_notes(result), path, cuts, offset)
    result.cuts = cuts


def _truncate_value(value: Any, max_bytes: int, path: str, cuts: list[Cut], offset: int = 0) -> Any:
    """Return the start of `value`, in `max_bytes` that also cover the notes. It is never empty, so that paging ends."""
    # A string at the root is shown as it is, and any other as JSON.
    encode: Any = str.encode if isinstance(value, str) and not path else encode_json
    if (
        not isinstance(value, str | list | dict)
        or not value
        or (len(value) <= max_bytes and len(encode(value)) <= max_bytes)
    ):
        return value
    if isinstance(value, dict) and (truncated := _truncate_members(value, max_bytes, path, cuts)) is not None:
        return truncated
    remaining_bytes = max_bytes - _CUT_NOTE_BYTES - 2 * len(path.encode())
    start: Any
    if isinstance(value, str):
        unit, start = "characters", value[: max(remaining_bytes, 1)]
        while len(start) > 1 and (size := len(encode(start))) > remaining_bytes:
            start = start[: max(1, len(start) * remaining_bytes // size)]
        start = start[: start.rfind("\n", len(start) * 3 // 4) + 1] or start  # End at a line break if one is near.
    elif isinstance(value, list):
        unit, start = "items", value[: _count_leading_items(value, remaining_bytes)]
        item_bytes = (remaining_bytes if len(value) > 1 else max_bytes) - 2
        start = start or [_truncate_value(value[0], item_bytes, f"{path}/{offset}", cuts)]
    else:
        unit, start = "keys", dict(islice(value.items(), _count_leading_items(value.items(), remaining_bytes)))
        key = next(iter(value))
        member_bytes = remaining_bytes - len(encode_json(key)) - 3
        start = start or {key: _truncate_value(value[key], member_bytes, _append_step(path, key), cuts)}
    if len(start) < len(value):
        cuts.append(Cut(path, unit, offset, offset + len(start), offset + len(value)))
    return start


def _truncate_members(value: dict[str, Any], max_bytes: int, path: str, cuts: list[Cut]) -> dict[str, Any] | None:
    """Return `value` with its largest members truncated and every key, so that a cursor survives beside a list."""
    if len(value) > max_bytes:
        return None
    sizes = {key: len(encode_json(item)) for key, item in value.items()}
    remaining_bytes = max_bytes - sum(len(encode_json(key)) + 2 for key in value) - sum(sizes.values()) - 1
    largest_keys = sorted(sizes, key=sizes.__getitem__, reverse=True)[: _MAX_TRUNCATED_MEMBERS + 1]
    for count, key in enumerate(largest_keys[:_MAX_TRUNCATED_MEMBERS], 1):
        remaining_bytes += sizes[key]
        byte_quota = remaining_bytes // count
        next_size = sizes[largest_keys[count]] if count < len(largest_keys) else 0
        if byte_quota >= max(min(_MIN_MEMBER_BYTES, max_bytes * 2 // 3), next_size):
            return value | {
                key: _truncate_value(value[key], byte_quota, _append_step(path, key), cuts)
                for key in largest_keys[:count]
            }
    return None


def _count_leading_items(items: Iterable[Any], max_bytes: int) -> int:
    sizes = accumulate(len(encode_json(item)) + 1 for item in items)
    return sum(1 for _ in takewhile(lambda size: size < max_bytes, sizes))


def _measure_notes(result: CallResult) -> int:
    notes = CallResult("", warnings=result.warnings, links=result.links, headers=result.headers).format_notes()
    return sum(len(note.encode()) + 1 for note in notes)


def _measure_text_blocks(blocks: list[dict[str, Any]]) -> int:
    texts = (block.get("resource", block).get("text") for block in blocks if block["type"] in ("text", "resource"))
    return sum(len(text.encode()) + 1 for text in texts if isinstance(text, str)) - 1


def _append_step(path: str, key: str) -> str:
    return f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
