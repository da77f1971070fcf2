"""What a saved index depends on, besides the catalog."""

import unicodedata
from functools import cache
from pathlib import Path

import Stemmer
from xxhash import xxh3_128


@cache
def compute_rules_fingerprint() -> str:
    """Changes with the rules, their data, the index's layout, the stemmer and the Unicode version."""
    package = Path(__file__).parent.parent
    digest = xxh3_128(f"{Stemmer.version()} {unicodedata.unidata_version}".encode())
    for folder in ("json_schema", "model", "analysis", "ranking", "index"):
        for path in sorted((package / folder).glob("*.*")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
