"""Classification of the media types of requests."""

from functools import lru_cache
from typing import Literal

FORM = "application/x-www-form-urlencoded"
MULTIPART_FORM = "multipart/form-data"

BodyFormat = Literal["json", "json_sequence", "form", "multipart", "xml", "raw"]


def get_essence(media_type: str) -> str:
    """Return `media_type` in lower case and without its parameters."""
    return media_type.partition(";")[0].strip().lower()


@lru_cache(maxsize=1024)
def get_body_format(media_type: str) -> BodyFormat:
    """Return how a value is serialized as `media_type`."""
    essence = get_essence(media_type)
    if essence.endswith(("ndjson", "jsonl", "jsonlines", "json-lines", "json-seq")):
        return "json_sequence"
    if essence.endswith("json") or essence.startswith("application/x-amz-json"):
        return "json"
    if essence.startswith("multipart/"):
        return "multipart"
    return "form" if essence == FORM else "xml" if essence.endswith("xml") else "raw"
