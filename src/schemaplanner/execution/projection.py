"""Keeping only the selected fields of a response, and what says that the response is partial or failed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

from schemaplanner.errors import ArgumentError, UpstreamError
from schemaplanner.formatting import format_name_list, format_suggestion
from schemaplanner.json_codec import JsonLimitError, decode_json
from schemaplanner.model.calls import CallResult, parse_json_or_text

_MAX_FIELD_COUNT = 1000
_MAX_PATH_STEPS = 32
_ARRAY_MARKER = re.compile(r"^\$\.|^\$?\[\*?\]\.?|\[\*?\](?=\.|$)")
# These patterns match a key in lowercase and without separators. A continuation key makes its object a page.
_CONTINUATION_KEY = re.compile(
    r"(?:odata)?(?:next|prev|previous)(?:page)?(?:cursor|token|link|url|uri|marker|offset|page|key|batch|recordsurl)s?"
    r"|.*(?:cursor|continuation|pagination|paging|pageinfo|pagetoken|synctoken|deltalink|scrollid|evaluatedkey).*"
    r"|has(?:more|next|prev).*|(?:is)?truncated|incompleteresults|searchafter|continue"
)
_PAGING_KEY = re.compile(
    r"(?:next|prev|total|page|more|nb|num).*|.*(?:total|count|page|pages|marker|truncated)"
    r"|after|before|offset|limit|start|startat|startindex|skip|size|maxresults|islast|last|lastid|done|end"
    r"|endofresults|incomplete.*|partial.*|timedout|links|meta|metadata|responsemetadata|resultinfo|bookmark"
    r"|status|message|code"
)
_ERROR_KEY = re.compile(
    r"(?:odata)?err(?:ors?)?(?:code|message|messages|msg|description|type|details?|no)?"
    r"|warnings?|fault|failures|failed|unreachable|unprocessed.*"
)
_OUTCOME_KEY = re.compile(r"ok|success|succeeded|successful|issuccess")
_FAILURE_STATUS = re.compile(r"(?i)error|fail(?:ed|ure)?|nok|.*(?:_denied|_limit|_error)|invalid_request")
_FAILURE_DETAIL_KEYS = (
    "status",
    "stat",
    "result",
    "message",
    "msg",
    "code",
    "detail",
    "reason",
    "description",
    "title",
)


def parse_fields(fields: object) -> list[str]:
    """Return the dotted paths in a list or a comma-separated string. `items[].name` means `items.name`."""
    paths = [path.strip() for path in fields.split(",")] if isinstance(fields, str) else fields or ()
    if not isinstance(paths, list | tuple | set | frozenset) or not all(isinstance(path, str) for path in paths):
        raise ArgumentError('fields must be a list of dotted paths, such as ["id", "owner.name"]')
    if len(paths) > _MAX_FIELD_COUNT or any(path.count(".") > _MAX_PATH_STEPS for path in paths):
        raise ArgumentError(f"give at most {_MAX_FIELD_COUNT:,} fields, each of at most {_MAX_PATH_STEPS} steps")
    return [plain_path for path in paths if (plain_path := _ARRAY_MARKER.sub("", path))]


def project_result(result: CallResult, fields: Sequence[str], *, is_repeatable: bool) -> None:
    """Reduce `result` to `fields`, and warn about those that it lacks.

    Arrays are transparent, `*` stands for any key, and a path may leave out the one key that wraps the rows. Unless
    the call `is_repeatable`, its response is never discarded because of a mistaken field.
    """
    data = result.data
    if isinstance(data, str):
        with suppress(ValueError):
            try:
                data = decode_json(data.removeprefix("\ufeff"))
            except JsonLimitError as error:
                if is_repeatable:
                    raise UpstreamError(
                        f"{result.id} ran, but fields cannot be selected: {error}; ask for less"
                    ) from None
    shape = _Shape([data])
    if isinstance(data, dict) and len(data) == 1 and not any(map(shape.has_path, fields)):
        data = {key: parse_json_or_text(value) if isinstance(value, str) else value for key, value in data.items()}
        shape = _Shape([data])
    if not isinstance(data, dict | list):
        result.warnings += [] if data is None else ["the response has no fields to select, so all of it is shown"]
        return
    resolved_paths = {path: _resolve_path(data, shape, path) for path in fields}
    if absent_paths := [path for path, resolved_path in resolved_paths.items() if resolved_path is None]:
        result.warnings.append(_format_absent_paths(absent_paths, data))
    selected_paths = frozenset(path for path in resolved_paths.values() if path is not None)
    if selected_paths or is_repeatable:
        result.message = "" if result.wraps_message else result.message
        result.data = _restore_envelope(data, _select_paths(data, selected_paths))
        result.source_text, result.mcp_result, result.wraps_message = None, None, False


class _Shape:
    """The keys of all `values` at one path. Each level is read once, however many paths are looked up."""

    def __init__(self, values: list[Any]) -> None:
        self._values = values
        self._is_unknown = False

    @cached_property
    def _children(self) -> dict[str, _Shape]:
        members: dict[str, list[Any]] = {}
        pending = list(self._values)
        for value in pending:
            if isinstance(value, dict):
                for key, item in value.items():
                    group = members.setdefault(key, [])
                    if item is None or isinstance(item, dict | list):
                        group.append(item)
            elif value is None or value == []:
                self._is_unknown = True
            elif isinstance(value, list):
                pending += (item for item in value if isinstance(item, dict | list))
        return {key: _Shape(group) for key, group in members.items()}

    def has_path(self, path: str) -> bool:
        """Return whether `path` is present, or might be but for an empty array or a null on the way."""
        children = self._children
        return self._is_unknown or any(
            tails is None or any(map(child.has_path, tails))
            for step, tails in _split_paths(frozenset([path])).items()
            for child in (children.values() if step == "*" else filter(None, [children.get(step)]))
        )

    def get_child(self, key: str) -> _Shape:
        return self._children[key]


def _resolve_path(data: Any, shape: _Shape, path: str) -> str | None:
    """Return `path`, or the same below the key that wraps the rows, or None if `data` has neither."""
    if shape.has_path(path):
        return path
    members = data.items() if isinstance(data, dict) else ()
    wrapper_keys = [key for key, value in members if isinstance(value, list) or (len(data) == 1 and value)]
    wrapper_keys = [key for key in wrapper_keys if shape.get_child(key).has_path(path)]
    wrapper_keys = [key for key in wrapper_keys if not _ERROR_KEY.fullmatch(_normalize_key(key))]
    wrapper_keys = [key for key in wrapper_keys if data[key]] or wrapper_keys
    return f"{wrapper_keys[0]}.{path}" if len(wrapper_keys) == 1 else None


@lru_cache(maxsize=1024)
def _split_paths(paths: frozenset[str]) -> dict[str, frozenset[str] | None]:
    """Return, for each key that `paths` may start with, the paths below it, or None for all of it.

    A key may itself hold dots (`@odata.count`), so every dot is a possible boundary.
    """
    tails: dict[str, set[str]] = {}
    for path in paths:
        for dot in re.finditer(r"\.", path):
            tails.setdefault(path[: dot.start()], set()).add(path[dot.end() :])
    wildcard_tails = tails.get("*", set())
    return {key: frozenset(key_tails | wildcard_tails) for key, key_tails in tails.items()} | dict.fromkeys(paths)


def _select_paths(value: Any, paths: frozenset[str]) -> Any:
    if isinstance(value, list):
        return [_select_paths(item, paths) for item in value]
    if not isinstance(value, dict) or "*" in paths:
        return value
    steps = _split_paths(paths)
    selected = {}
    for key in value if "*" in steps else filter(steps.__contains__, value):
        item, tails = value[key], steps[key if key in steps else "*"]
        if tails is None or item is None:
            selected[key] = item
        elif isinstance(item, dict | list):
            selected[key] = _select_paths(item, tails)
    return selected


def _restore_envelope(original: Any, selected: Any) -> Any:
    """Return `selected` with the error members of `original`, and with the paging members around selected rows."""
    if not isinstance(original, dict) or selected is original:
        return selected
    keys = {key: _normalize_key(key) for key in original} if len(original) <= _MAX_FIELD_COUNT else {}
    is_page = any(_CONTINUATION_KEY.fullmatch(name) for name in keys.values())
    is_record = "id" in original and not is_page  # Its `total` or `status` describes the record itself.
    is_page = is_page or (not is_record and _contains_list(selected))
    failure_keys = [key for key, name in keys.items() if _reports_failure(name, original[key], is_record)]
    restored = {}
    for key, value in original.items():
        name = keys.get(key, "")
        if key in selected:
            restored[key] = _restore_envelope(value, selected[key])
        elif (
            key in failure_keys
            or _CONTINUATION_KEY.fullmatch(name)
            or (is_page and _PAGING_KEY.fullmatch(name) and (name == "links" or not isinstance(value, list)))
            or (failure_keys and name in _FAILURE_DETAIL_KEYS and not isinstance(value, dict | list))
        ):
            restored[key] = value
    return restored


def _reports_failure(normalized_key: str, value: Any, is_record: bool) -> bool:
    if normalized_key in ("status", "stat", "result", "code", "statuscode"):
        is_error_code = type(value) is int and 400 <= value < 600 and normalized_key != "result"
        return not is_record and (is_error_code or bool(isinstance(value, str) and _FAILURE_STATUS.fullmatch(value)))
    pattern = _OUTCOME_KEY if value is False else _ERROR_KEY if value else None
    return bool(pattern and pattern.fullmatch(normalized_key))


def _contains_list(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and any(map(_contains_list, value.values())))


def _normalize_key(key: str) -> str:
    return re.sub(r"[\W_]+", "", key[:64]).lower()


def _format_absent_paths(absent_paths: list[str], data: Any) -> str:
    known_paths = list(islice(_iterate_paths(data), 500))
    names = ", ".join(f"{path[:80]!r}{format_suggestion(path, known_paths)}" for path in absent_paths[:5])
    top_level_names = format_name_list((path[:60] for path in known_paths if "." not in path), 30)
    return f"the response has no {names}{', …' if absent_paths[5:] else ''}; its fields are: {top_level_names}"


def _iterate_paths(value: Any, max_depth: int = 3) -> Iterator[str]:
    while isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict) and max_depth:
        yield from value
        for key, item in value.items():
            yield from (f"{key}.{path}" for path in _iterate_paths(item, max_depth - 1))
