"""The client of an OpenAI-compatible embeddings endpoint."""

import hashlib
import os
import re
import time
from base64 import b64encode
from contextlib import closing

import httpx2
import msgspec
from numpy.typing import ArrayLike

from schemaplanner.auth.redaction import SecretRedactor
from schemaplanner.auth.secrets import list_secrets
from schemaplanner.network import ProxyAwareTransport, parse_retry_after
from schemaplanner.semantic.base import MAX_TIMEOUT_SECONDS, EmbeddingError, format_cause
from schemaplanner.semantic.model_config import infer_prefixes
from schemaplanner.sources.config import Api

KEY_VARIABLE = "SCHEMAPLANNER_EMBEDDINGS_KEY"

_MAX_BATCH_SIZE = 256
_FIRST_BACKOFF_SECONDS = 0.5
_MAX_RETRY_AFTER_SECONDS = 120
_MAX_RETRY_COUNT = 5
_MAX_RATE_LIMIT_RETRY_COUNT = 7  # The backoffs then add up to more than the minute of a usual rate limit.
_MIN_BATCH_SIZE_AFTER_OUTAGE = 8
_OVERSIZE_MESSAGE = re.compile(r"too large|too many (inputs|texts)|batch.?size", re.IGNORECASE)
_DROPPED_CONNECTION = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError)


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _ResponseBody(msgspec.Struct):
    data: list[_Embedding]


class _Failure(msgspec.Struct):
    """A failed request that may succeed with a smaller batch, or later."""

    message: str
    is_oversize: bool = False
    is_rate_limit: bool = False
    retry_after_seconds: float = 0


class EmbeddingsApi:
    """An OpenAI-compatible embeddings endpoint, by its base URL. The key goes to that URL only, never to a redirect."""

    def __init__(
        self,
        url: str,
        model: str,
        *,
        api_key: str | None = None,
        timeout: float = 60.0,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
    ) -> None:
        try:
            base_url = httpx2.URL(url)
        except httpx2.InvalidURL:  # Its message may quote part of a password.
            raise EmbeddingError(
                "the embeddings URL is invalid; percent-encode any @, /, ? or # in a password"
            ) from None
        self._host, self._model = base_url.netloc.decode(), model
        if not model:
            raise EmbeddingError(f"name the model that {self._host} should use, as in URL#MODEL")
        path, separator, query = base_url.raw_path.decode().partition("?")
        path = path.rstrip("/").removesuffix("/embeddings") + "/embeddings"
        self._url = base_url.copy_with(userinfo=b"", raw_path=(path + separator + query).encode(), fragment=None)
        key = (os.environ.get(KEY_VARIABLE, "") if api_key is None else api_key).strip()
        if not (key.isascii() and key.isprintable()):
            raise EmbeddingError("the embeddings key holds characters that a header cannot carry")
        self._headers = {"User-Agent": "schemaplanner"} | ({"Authorization": f"Bearer {key}"} if key else {})
        if base_url.userinfo:
            credentials = b64encode(f"{base_url.username}:{base_url.password}".encode()).decode()
            self._headers["Authorization"] = f"Basic {credentials}"
        self._redact_secrets = SecretRedactor(list_secrets(Api(base_url=url.partition("#")[0], token=key))).redact_text
        self._transport = ProxyAwareTransport()  # Without `httpx2.Client`, which logs each URL with any key in it.
        self._timeout = httpx2.Timeout(timeout and min(timeout, MAX_TIMEOUT_SECONDS))
        self._batch_size = _MAX_BATCH_SIZE
        default_prefixes = infer_prefixes(model)
        self._query_prefix = default_prefixes[0] if query_prefix is None else query_prefix
        self._document_prefix = default_prefixes[1] if document_prefix is None else document_prefix
        # Hashed, as the URL may hold a key.
        self.identity = hashlib.sha256(repr([str(self._url), model, self._document_prefix]).encode()).hexdigest()

    def __call__(self, texts: list[str]) -> ArrayLike:
        return self._embed_texts([self._document_prefix + text for text in texts])

    def embed_queries(self, texts: list[str]) -> ArrayLike:
        return self._embed_texts([self._query_prefix + text for text in texts])

    def _embed_texts(self, texts: list[str]) -> list[list[float]]:
        """Halve the batch until the endpoint accepts it, and retry transient failures with exponential backoff."""
        vectors: list[list[float]] = []
        batch_size, retry_count = self._batch_size, 0
        while batch := texts[len(vectors) : len(vectors) + batch_size]:
            outcome = self._post_batch(batch)
            if not isinstance(outcome, _Failure):
                vectors += outcome
                retry_count = 0
            elif outcome.is_oversize:
                if len(batch) == 1:
                    raise EmbeddingError(outcome.message)
                batch_size = (len(batch) + 1) // 2
            else:
                _wait_before_retry(outcome, retry_count)
                retry_count += 1
                # Some servers answer an oversize batch with 500, or close the connection.
                if retry_count > 1 and not outcome.is_rate_limit and len(batch) > _MIN_BATCH_SIZE_AFTER_OUTAGE:
                    batch_size = (len(batch) + 1) // 2
        self._batch_size = batch_size
        return vectors

    def _post_batch(self, texts: list[str]) -> list[list[float]] | _Failure:
        body, extensions = {"model": self._model, "input": texts}, {"timeout": self._timeout.as_dict()}
        request = httpx2.Request("POST", self._url, headers=self._headers, json=body, extensions=extensions)
        try:
            with closing(self._transport.handle_request(request)) as response:
                response.read()
        except httpx2.HTTPError as error:
            cause = format_cause(self._redact_secrets(str(error) or type(error).__name__))
            message = f"cannot reach the embeddings endpoint at {self._host}: {cause}"
            if isinstance(error, _DROPPED_CONNECTION):
                return _Failure(message)
            raise EmbeddingError(message) from None
        return (self._parse_vectors if response.is_success else self._classify_failure)(response, len(texts))

    def _parse_vectors(self, response: httpx2.Response, text_count: int) -> list[list[float]] | _Failure:
        try:
            embeddings = msgspec.json.decode(response.content, type=_ResponseBody).data
        except ValueError as error:
            raise EmbeddingError(f"{self._host} did not answer with embeddings ({error}); check the URL") from None
        if len(embeddings) != text_count:  # Some servers silently truncate an oversize batch.
            return _Failure(
                f"{self._host} answered {text_count} inputs with {len(embeddings)} embeddings", is_oversize=True
            )
        return [item.embedding for item in sorted(embeddings, key=lambda item: item.index)]

    def _classify_failure(self, response: httpx2.Response, text_count: int) -> _Failure:
        """Raises `EmbeddingError` if neither a smaller batch nor a retry can help."""
        status = response.status_code
        message = f"{self._host} answered {status}: {format_cause(self._redact_secrets(response.text) or 'no body')}"
        is_transient = (status in (408, 429) or status >= 500) and "insufficient_quota" not in response.text
        may_split = is_transient and text_count > 1 and "retry-after" not in response.headers
        if status in (400, 413, 422) or (may_split and _OVERSIZE_MESSAGE.search(response.text)):
            return _Failure(message, is_oversize=True)
        if not is_transient:
            raise EmbeddingError(message + (f"; check {KEY_VARIABLE}" if status in (401, 403) else ""))
        return _Failure(message, is_rate_limit=status == 429, retry_after_seconds=parse_retry_after(response, 0))


def _wait_before_retry(failure: _Failure, retry_count: int) -> None:
    """Sleep, or raise `EmbeddingError` if `retry_count` or the requested delay is too high."""
    if failure.retry_after_seconds > _MAX_RETRY_AFTER_SECONDS:
        raise EmbeddingError(f"{failure.message}; retry after {failure.retry_after_seconds:,.0f} s")
    if retry_count >= (_MAX_RATE_LIMIT_RETRY_COUNT if failure.is_rate_limit else _MAX_RETRY_COUNT):
        raise EmbeddingError(f"{failure.message} (after {retry_count} retries)")
    time.sleep(max(failure.retry_after_seconds, _FIRST_BACKOFF_SECONDS * 2**retry_count))
