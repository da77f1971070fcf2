"""The reference tokens of a JSON Pointer (RFC 6901)."""


def escape_token(key: str | int) -> str:
    return str(key).replace("~", "~0").replace("/", "~1")


def unescape_token(token: str) -> str:
    return token.replace("~1", "/").replace("~0", "~")
