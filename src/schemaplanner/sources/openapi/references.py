"""The `$ref`s of one description: where they may lead, what they lead to, and which targets schemas need."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

import msgspec

from schemaplanner.documents import reading
from schemaplanner.documents.values import as_object, as_text, describe_value, refs_in
from schemaplanner.errors import LoadError
from schemaplanner.json_schema.schema import FragmentResolver, Schema

MAX_FETCHED = 2_000
_OUTSIDE = "it is outside the document's own folder or origin; permit it with allow_refs (--allow-refs)"
_REF = re.compile(rb'"\$ref":("[^"\\]*(?:\\.[^"\\]*)*")')
_encode = msgspec.json.Encoder().encode


class Place(NamedTuple):
    """Where a document came from, and what else may be read for it."""

    uri: str = ""
    """A `file:` or `http(s):` URI; "" for standard input and parsed documents."""
    allowed: Sequence[str] = ()
    """Folders and URL prefixes, beside the document's own."""
    headers: Mapping[str, str] = {}
    parts: set[Path] | None = None
    """Collects the files that references lead to."""


class References:
    """Resolves references on first use, and keeps as text each schema that an endpoint can reach."""

    def __init__(self, root: dict[str, Any], place: Place, warnings: list[str]) -> None:
        self.schemas: dict[str, Schema] = {}
        self._place = place
        self._warnings = warnings
        self._root = FragmentResolver(root)
        self._base = place.uri or Path.cwd().as_uri() + "/"
        self._own_uris = {self._base, as_text(root.get("$self"))}
        self._documents: dict[str, FragmentResolver | str] = {}
        self._targets: dict[str, Any] = {}
        self._failures: dict[str, str] = {}
        self._kept: dict[bytes, Schema] = {}
        self._seen: set[bytes] = set()
        named = as_object(as_object(root.get("components")).get("schemas")).values()
        self._identified = {each["$id"]: each for each in named if type(each) is dict and type(each.get("$id")) is str}

    def resolve(self, ref: str) -> Any:
        """The target, or None if there is none."""
        try:
            return self._targets[ref]
        except KeyError:
            pass
        address, _, fragment = ref.partition("#")
        self._targets[ref] = None  # what a pointer finds that leads through itself
        try:
            target = self._document(address)(f"#{fragment}", self.resolve)
        except (LoadError, ValueError) as error:
            target, self._failures[ref] = None, str(error)
        self._targets[ref] = target
        return target

    def follow(self, value: Any) -> dict[str, Any]:
        """An object of the description that may be a reference to one. Raises `LoadError` if it is neither."""
        seen: set[str] = set()
        while type(value) is dict and type(ref := value.get("$ref")) is str:
            target = self.resolve(ref)
            if target is None or ref in seen:
                raise LoadError(self._failure(ref) if target is None else f"the $ref {ref!r} leads back to itself")
            seen.add(ref)
            if len(value) > 1 and type(target) is dict:
                target = target | {key: each for key, each in value.items() if key != "$ref"}
            value = target
        if type(value) is not dict:
            raise LoadError(f"it is {describe_value(value)}, not an object")
        return value

    def keep(self, schema: Any, where: str) -> Schema:
        """A schema as text, one object for all equal ones. All that it refers to is added to `schemas`."""
        text = _encode(schema) if type(schema) is dict else b'{"not":{}}' if schema is False else b"{}"
        kept = self._kept.get(text)
        if kept is None:
            kept = self._kept[text] = Schema(text)
            if b'"$ref"' in text:
                self._gather(schema, text, where)
        return kept

    def _gather(self, schema: Any, text: bytes, where: str) -> None:
        """Searching the text is many times faster than walking the schema, which is left for doubtful cases."""
        waiting = [(schema, text, where)]
        for schema, text, where in waiting:
            real: set[str] | None = None
            for quoted in _REF.findall(text):
                if quoted in self._seen:
                    continue
                ref = msgspec.json.decode(quoted)
                if not ref.startswith("#") or self.resolve(ref) is None:
                    real = set(refs_in(schema)) if real is None else real
                    if ref not in real:
                        continue
                self._seen.add(quoted)
                target = self.resolve(ref)
                if type(target) is dict:
                    self.schemas[ref] = kept = Schema(target)
                    waiting.append((target, kept.json, ref))
                elif type(target) is not bool:
                    self._warnings.append(f"{where}: a schema accepts anything, because {self._failure(ref)}")

    def _failure(self, ref: str) -> str:
        if ref in self._failures:
            return f"the $ref {reading.redact_url(ref)!r} cannot be read: {self._failures[ref]}"
        return f"the $ref {ref!r} leads to no definition"

    def _document(self, address: str) -> FragmentResolver:
        if address in self._identified:
            return FragmentResolver(self._identified[address])
        if not address or (uri := urljoin(self._base, address)) in self._own_uris:
            return self._root
        if uri not in self._documents:
            try:
                content, home = self._fetch(uri) if reading.is_url(uri) else (self._read(uri), uri)
                self._documents[uri] = FragmentResolver(self._rebased(content, home))
            except (LoadError, OSError, RuntimeError) as error:  # also a loop of links, or too deep a document
                self._documents[uri] = str(error)
        document = self._documents[uri]
        if isinstance(document, str):
            raise LoadError(document)
        return document

    def _fetch(self, url: str) -> tuple[Any, str]:
        own = self._place.uri
        at_home = reading.is_url(own) and reading.get_origin(url) == reading.get_origin(own)
        if not at_home and not any(_is_under(url, each) for each in self._place.allowed if reading.is_url(each)):
            raise LoadError(_OUTSIDE)
        if len(self._documents) >= MAX_FETCHED:
            raise LoadError(f"the description has more than {MAX_FETCHED:,} parts")
        data, url = reading.fetch(url, self._place.headers if at_home else {}, leave_origin=False)
        return reading.parse_document(data, reading.redact_url(url)), url

    def _read(self, uri: str) -> Any:
        if not uri.startswith("file:///"):
            raise LoadError("only local files and http(s) URLs can be read")
        folders = [Path(each) for each in self._place.allowed if not reading.is_url(each)]
        folders += [_path(self._place.uri).parent] if self._place.uri.startswith("file:") else []
        path = _path(uri).resolve()  # a symbolic link counts as its target
        if not any(path.is_relative_to(folder.resolve()) for folder in folders):
            raise LoadError(_OUTSIDE)
        if not path.is_file():
            raise LoadError("there is no such file")
        if self._place.parts is not None:
            self._place.parts.add(path)
        return reading.read_document(path)

    def _rebased(self, node: Any, uri: str) -> Any:
        """A copy of another document in which each `$ref` reads as it would in the root document."""
        if isinstance(node, list):
            return [self._rebased(each, uri) for each in node]
        if not isinstance(node, dict):
            return node
        copy = {key: self._rebased(each, uri) for key, each in node.items()}
        if isinstance(node.get("$ref"), str):
            address, mark, fragment = node["$ref"].partition("#")
            copy["$ref"] = _relative(urljoin(uri, address), self._base) + mark + fragment
        return copy


def _is_under(url: str, prefix: str) -> bool:
    path, folder = (PurePosixPath(posixpath.normpath(unquote(urlsplit(each).path) or "/")) for each in (url, prefix))
    return reading.get_origin(url) == reading.get_origin(prefix) and path.is_relative_to(folder)


def _relative(uri: str, base: str) -> str:
    """Relative where possible, so that a catalog holds no trace of the folder or the login it was loaded with."""
    target, home = urlsplit(uri), urlsplit(base)
    if target[:2] != home[:2] or not target.path:
        return uri
    return posixpath.relpath(target.path, posixpath.dirname(home.path) or "/") + (
        f"?{target.query}" if target.query else ""
    )


def _path(uri: str) -> Path:
    from urllib.request import url2pathname

    return Path(url2pathname(urlsplit(uri).path))
