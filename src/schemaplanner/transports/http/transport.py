"""Calling HTTP APIs: pooled, bounded in time and size, and never beyond the origin."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, closing
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, unquote_plus, urlsplit

import anyio.to_thread
import httpx2

from schemaplanner.config.connections import Api
from schemaplanner.errors import CallError, LoadError, UnavailableError, UpstreamError, build_no_response_error
from schemaplanner.model.calls import MAX_RESPONSE_BYTES, RESPONSE_TOO_LARGE, CallResult
from schemaplanner.model.results import Entry
from schemaplanner.model.specs import ToolSpec
from schemaplanner.network import (
    CONNECT_TIMEOUT_SECONDS,
    NOT_SENT_ERRORS,
    ProxyAwareTransport,
    enforce_deadline,
    parse_retry_after,
)
from schemaplanner.sources import load
from schemaplanner.transports.base import CallContext, Transport
from schemaplanner.transports.http.credentials import select_credentials
from schemaplanner.transports.http.requests import build_request, list_provided_parameters
from schemaplanner.transports.http.responses import convert_response, is_login_redirect

_MAX_RETRIES = 2
_RETRY_STATUSES = (429, 502, 503, 504)
_INITIAL_BACKOFF_SECONDS = 0.2
_MAX_BACKOFF_SECONDS = 10.0
_MAX_REDIRECTS = 5
_URL_ORIGIN = re.compile(r"^[^/]*//[^/]*")


class HttpTransport(Transport):
    """Uses httpx2's transports without its client, which would log URLs with API keys and share cookies."""

    event_loop = "optional"

    def __init__(self, api: Api) -> None:
        self._api = api
        self._blocking_pools = ProxyAwareTransport()
        self._async_pools: dict[asyncio.AbstractEventLoop, tuple[ProxyAwareTransport, object]] = {}

    async def list_tools(self) -> ToolSpec | None:
        api = self._api
        if not api.openapi:
            return None
        is_same_origin = not api.base_url or urlsplit(api.base_url)[:2] == urlsplit(api.openapi)[:2]
        load_document = partial(load, api.openapi, "api", headers=api.headers if is_same_origin else None)
        tools = await anyio.to_thread.run_sync(load_document, abandon_on_cancel=True)
        if [tool.key for tool in tools] != ["api"] or not all(spec.http for spec in tools[0].endpoints):
            raise LoadError('its "openapi" must name one OpenAPI document')
        return tools[0]

    def list_provided_parameters(self, entry: Entry) -> list[str]:
        return list_provided_parameters(entry, self._api)

    async def call_tool(self, entry: Entry, arguments: dict[str, Any], context: CallContext) -> CallResult:
        response, body = await self._send_with_retries(entry, build_request(entry, arguments, self._api), context)
        try:
            return await context.run_cpu_bound(
                lambda: convert_response(entry, response, body, self.redactor), len(body)
            )
        except UpstreamError as error:
            if error.status == 404 and (dropped_path := self._find_dropped_path(entry)):
                remedy = f"the base URL replaces the document's server, whose path {dropped_path} it may need"
                error.args = (f"{error}; {remedy}",)
            raise

    async def close(self) -> None:
        self._blocking_pools.close()
        self._async_pools.clear()

    async def _send_with_retries(
        self, entry: Entry, request: httpx2.Request, context: CallContext
    ) -> tuple[httpx2.Response, bytes]:
        max_retries = _MAX_RETRIES if entry.spec.effect == "read" else 0
        retry_count = redirect_count = 0

        def can_retry() -> bool:
            return retry_count < max_retries and backoff_seconds < min(_MAX_BACKOFF_SECONDS, context.remaining_seconds)

        while True:
            backoff_seconds = _INITIAL_BACKOFF_SECONDS * 2**retry_count
            try:
                response, body = await self._send(request, context)
            except (httpx2.RequestError, TimeoutError) as error:
                if not (isinstance(error, httpx2.NetworkError | httpx2.RemoteProtocolError) and can_retry()):
                    raise _convert_error(entry, request, error, context, redirect_count > 0) from None
            else:
                if response.status_code < 300:
                    return response, body
                if redirect_count < _MAX_REDIRECTS and (redirect := self._build_redirect(entry, response)):
                    request, redirect_count = redirect, redirect_count + 1
                    continue
                if response.status_code not in _RETRY_STATUSES:
                    return response, body
                backoff_seconds = parse_retry_after(response, backoff_seconds)
                if not can_retry():
                    return response, body
            retry_count += 1
            time.sleep(backoff_seconds) if context.blocking else await asyncio.sleep(backoff_seconds)

    async def _send(self, request: httpx2.Request, context: CallContext) -> tuple[httpx2.Response, bytes]:
        """Send `request` once. Only this differs for a blocking caller, who is spared a change of threads."""
        request.extensions["timeout"] = {"connect": min(CONNECT_TIMEOUT_SECONDS, 0.9 * context.timeout)}
        body = bytearray()
        if context.blocking:
            with enforce_deadline(context.deadline), closing(self._blocking_pools.handle_request(request)) as response:
                # httpx2's decoding layers are a tenth of a call's overhead.
                chunks: Any = response.iter_bytes() if "content-encoding" in response.headers else response.stream
                for chunk in chunks:
                    _append_chunk(body, chunk)
        else:
            pools = await self._get_async_pools()
            with anyio.fail_after(context.remaining_seconds):
                async with aclosing(await pools.handle_async_request(request)) as response:
                    async for chunk in response.aiter_bytes():
                        _append_chunk(body, chunk)
        response.request = request
        return response, bytes(body)

    async def _get_async_pools(self) -> ProxyAwareTransport:
        loop = asyncio.get_running_loop()

        async def hold_pools() -> AsyncIterator[ProxyAwareTransport]:
            """asyncio closes a generator when it is dropped or its loop ends, and that closes the pools."""
            try:
                async with ProxyAwareTransport() as pools:
                    yield pools
            finally:
                self._async_pools.pop(loop, None)

        if loop not in self._async_pools:
            holder = hold_pools()
            self._async_pools[loop] = await anext(holder), holder
        return self._async_pools[loop][0]

    def _build_redirect(self, entry: Entry, response: httpx2.Response) -> httpx2.Request | None:
        """Return the request that follows a redirect, if that stays within the origin and keeps the method."""
        request = response.request
        if not response.has_redirect_location or is_login_redirect(response):
            return None
        try:
            url = request.url.join(response.headers["location"])
        except httpx2.InvalidURL, ValueError:
            return None
        keeps_method = response.status_code in (307, 308) or request.method in ("GET", "HEAD")
        if not keeps_method or (url.scheme, url.netloc) != (request.url.scheme, request.url.netloc):
            return None
        # Like those in headers, credentials in the query go with every request to the origin.
        assert entry.spec.http
        names = {name for location, name, _ in select_credentials(entry.spec.http, self._api) if location == "query"}
        names.update(name for name, _ in parse_qsl(urlsplit(self._api.base_url).query))
        names.difference_update(url.params)
        pairs = [pair for pair in request.url.query.decode().split("&") if unquote_plus(pair.split("=")[0]) in names]
        if pairs:
            url = url.copy_with(query="&".join(filter(None, [url.query.decode(), *pairs])).encode())
        return httpx2.Request(request.method, url, headers=request.headers, content=request.read() or None)

    def _find_dropped_path(self, entry: Entry) -> str:
        """Return the path of the document's server if the base URL lacks it, or else ""."""
        assert entry.spec.http
        base_url = self._api.base_url.partition("?")[0].rstrip("/")
        server_paths = [_URL_ORIGIN.sub("", server) for server in entry.spec.http.servers]
        is_dropped = base_url and server_paths and not any(base_url.endswith(path.rstrip("/")) for path in server_paths)
        return server_paths[0] if is_dropped else ""


def _append_chunk(body: bytearray, chunk: bytes) -> None:
    body += chunk
    if len(body) > MAX_RESPONSE_BYTES:
        raise httpx2.DecodingError(RESPONSE_TOO_LARGE)


def _convert_error(
    entry: Entry, request: httpx2.Request, error: Exception, context: CallContext, was_redirected: bool
) -> CallError:
    cause = str(error) or type(error).__name__
    if isinstance(error, NOT_SENT_ERRORS) and not was_redirected:
        return UnavailableError(f"{entry.id} was not called: cannot reach {request.url.netloc.decode()}: {cause}")
    if isinstance(error, httpx2.TimeoutException | TimeoutError):
        return context.build_timeout_error(entry)
    return build_no_response_error(entry.id, entry.spec.effect, cause)
