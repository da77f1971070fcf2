"""What a call returns."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from schemaplanner.json_codec import decode_json, format_json

MAX_RESPONSE_BYTES = 32 * 2**20
"""A longer response is abandoned while it streams."""
RESPONSE_TOO_LARGE = f"the response is larger than {MAX_RESPONSE_BYTES >> 20} MiB; ask for less, such as a smaller page"
REPAIRED_JSON_WARNING = "the response is not valid JSON: NaN reads as null, and an invalid character as a placeholder"


class Media(Struct, frozen=True):
    """An image, a sound or another binary part of a result."""

    type: str
    data: bytes

    @property
    def base64(self) -> str:
        return b64encode(self.data).decode()

    @property
    def kind(self) -> str:
        """`image` or `audio`, which a model does not read as text, or else `file`."""
        kind = self.type.partition("/")[0]
        return kind if kind in ("image", "audio") else "file"

    def __repr__(self) -> str:
        return f"Media({self.type}, {len(self.data):,} bytes)"


class Cut(Struct, frozen=True):
    """A list, string or object of which a result holds only the members from `start` to `end`."""

    path: str
    """A JSON Pointer into the whole data."""
    unit: str
    start: int
    end: int
    total: int

    def __str__(self) -> str:
        return f"{self.path or 'the result'} shows {self.unit} {self.start + 1:,} to {self.end:,} of {self.total:,}"


class Headers(Mapping[str, str]):
    """HTTP headers by their lowercase names. A lookup ignores case."""

    def __init__(self, items: Iterable[tuple[str, str]] = ()) -> None:
        self._values = {name.lower(): value for name, value in items}

    def __getitem__(self, name: str) -> str:
        return self._values[name.lower()]

    def __iter__(self) -> Any:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


class CallResult(Struct):
    """The response to one call."""

    id: str
    data: Any = None
    """A JSON value or a string; None for an empty or binary response."""
    status: int | None = None
    """The HTTP status, if the endpoint is an HTTP operation."""
    media: Sequence[Media] = ()
    warnings: list[str] = []
    links: dict[str, str] = {}
    """Absolute URLs by relation, from the `Link` and `Location` headers."""
    headers: Mapping[str, str] = Headers()
    """The response headers that the operation declares, and those about versions, totals and paging."""
    cuts: Sequence[Cut] = ()
    rest: str | None = None
    """If there are cuts: the id to call, with a cut's `path` and its `end` as `offset`, for what follows."""
    message: str = ""
    """The text that an MCP server sent beside structured data, unless it only repeats the data."""
    wraps_message: bool = False
    """Whether `data` only wraps `message`, as in `{"result": "hello"}`."""
    source_text: str | None = None
    """The JSON of `data` as it was received, where the compact encoding would differ from it."""
    is_verbatim: bool = False
    """Whether `source_text` is a text or a file that only happens to be JSON, and so is paged as text, not by rows."""
    structured: bool = False
    """Whether `data` is an MCP server's structured content."""
    mcp_result: dict[str, Any] | None = None
    """The server's own `tools/call` result, for as long as nothing was selected from it or cut."""
    response_bytes: int = 0
    """The size of the response, if the transport knows it. Large results are processed off the event loop."""

    def format_data(self) -> str | None:
        """Return `data` as text: a string as it is, and anything else as JSON."""
        if self.source_text is not None:
            return self.source_text
        if self.wraps_message:
            return self.message
        return self.data if self.data is None or isinstance(self.data, str) else format_json(self.data)

    def format_notes(self, read_tool_name: str = "") -> list[str]:
        """Return one line for each warning, link, header and cut. `read_tool_name` is the tool that takes `rest`."""
        notes = [f"Warning: {warning}" for warning in self.warnings]
        notes += (f"Link {relation}: {url}" for relation, url in self.links.items() if relation in ("next", "location"))
        notes += (f"Header {name}: {value}" for name, value in self.headers.items())
        for cut in self.cuts:
            call = format_json({"id": self.rest, "arguments": {"path": cut.path, "offset": cut.end}})
            remedy = f"To read on, use {read_tool_name} with {call}" if read_tool_name else "A narrower read shows more"
            notes.append(f"Cut: {cut}. {remedy}.")
        return notes

    def format_parts(self, read_tool_name: str = "") -> list[str]:
        """Return the data, the message and the notes, as separate strings for a model."""
        parts = [] if (data_text := self.format_data()) is None else [data_text]
        if self.message and not self.wraps_message:
            parts.append(self.message)
        if not parts and not self.media:
            parts.append(f"Done{f' (HTTP {self.status})' if self.status else ''}; the reply is empty.")
        notes = self.format_notes(read_tool_name)
        return [*parts, "\n".join(notes)] if notes else parts

    def text(self) -> str:
        return "\n".join(self.format_parts())

    def to_dict(self) -> dict[str, Any]:
        """Return the documented attributes as JSON values."""
        return {
            "id": self.id,
            "data": self.data,
            "status": self.status,
            "media": [{"type": media.type, "base64": media.base64} for media in self.media],
            "warnings": self.warnings,
            "links": self.links,
            "headers": dict(self.headers),
            "cuts": [{name: getattr(cut, name) for name in Cut.__struct_fields__} for cut in self.cuts],
            "rest": self.rest,
            "message": self.message,
            "source_text": self.source_text,
        }

    def set_text(self, text: str) -> None:
        """Set `data` to the object or array that `text` spells in JSON, if that loses no member, or else to `text`."""
        self.data = parse_json_or_text(text)
        if self.data is not text and (compact_text := format_json(self.data)) != text:
            if has_duplicate_keys(text, compact_text):
                self.data = text
            else:
                self.source_text, self.is_verbatim = text, True


def parse_json_or_text(text: str) -> Any:
    """Return the object or array that `text` spells in JSON, or else `text`."""
    with suppress(ValueError):
        if (json_text := text.removeprefix("\ufeff")).lstrip()[:1] in ("{", "["):
            return decode_json(json_text)
    return text


def has_duplicate_keys(json_text: str, compact_text: str) -> bool:
    """Return whether decoding `json_text` dropped a member, given the `compact_text` of the decoded value."""
    return json_text.count(",") > compact_text.count(",")
