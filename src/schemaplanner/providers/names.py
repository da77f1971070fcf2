"""Names that every provider accepts. Each depends on its original alone, so no process has to remember it."""

import re
import unicodedata
from hashlib import blake2b

MAX_LENGTH = 64
_DIGEST_LENGTH = 10
_ROOM = MAX_LENGTH - _DIGEST_LENGTH - 1
_HEAD = 24  # a long name loses its middle: the start says which tool it is, the end which of its siblings

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_DIGESTED = re.compile(rf"-[0-9a-f]{{{_DIGEST_LENGTH}}}\Z")
_ILLEGAL = re.compile(r"[^A-Za-z0-9_.-]+")

_IDS_KEPT = 10_000
_recent_ids: dict[str, str] = {}  # by name; only a shortcut, which spares the way back a pass over a large source


def portable_name(endpoint_id: str) -> str:
    """The name of an endpoint in a tool definition, matching `[A-Za-z_][A-Za-z0-9_-]{0,63}`.

    Dots become `__`. If that gives no legal name, or one that could be read in two ways, the name is a readable
    part of the id followed by a digest of all of it.
    """
    name = endpoint_id.replace(".", "__")
    if _PLAIN.fullmatch(name) and name.replace("__", ".") == endpoint_id and not _DIGESTED.search(name):
        return name
    name = f"{fitted(_readable(endpoint_id))}-{digest(endpoint_id)}"
    if len(_recent_ids) >= _IDS_KEPT:
        _recent_ids.clear()
    _recent_ids[name] = endpoint_id
    return name


def known_id(name: str) -> str | None:
    """The id behind a portable name, unless that ends in a digest and was not made here lately."""
    return _recent_ids.get(name) if _DIGESTED.search(name) else name.replace("__", ".")


def may_belong(name: str, tool_key: str) -> bool:
    """Whether a name that ends in a digest starts as those of this tool's endpoints do."""
    return name.startswith(_readable(tool_key + ".")[:_HEAD])


def digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=_DIGEST_LENGTH // 2).hexdigest()


def fitted(name: str) -> str:
    """A name short enough to be followed by a separator and a digest."""
    return name if len(name) <= _ROOM else f"{name[:_HEAD]}_{name[_HEAD + 1 - _ROOM :]}"


def unaccented(text: str) -> str:
    return text if text.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


def _readable(text: str) -> str:
    name = _ILLEGAL.sub("_", unaccented(text)).replace(".", "__")
    return name if _PLAIN.match(name) else f"_{name}"
