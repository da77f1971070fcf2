"""What every HTTP client of the package shares: the proxy rule, and one deadline for a whole blocking exchange."""

import ipaddress
import ssl
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from email.utils import parsedate_to_datetime
from functools import cache, cached_property
from typing import Any

import httpcore2
import httpx2

CONNECT_TIMEOUT_SECONDS = 10.0
NOT_SENT_ERRORS = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.LocalProtocolError)
"""After one of these it is certain that the server did not receive the request."""

_WRITE_CHUNK_BYTES = 1 << 16
_deadline: ContextVar[float] = ContextVar("deadline")
_POOL_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=32)
_create_tls_context = cache(httpx2.create_ssl_context)  # Loading the trust store takes tens of milliseconds.


def is_loopback_host(host: str | None) -> bool:
    """Return whether `host` is `localhost`, a name under it (RFC 6761) or a loopback address."""
    name = (host or "").lower().removesuffix(".")
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


def get_proxy_url(url: httpx2.URL) -> str | None:
    """Return the proxy that the environment configures for `url`, or None for a direct connection."""
    if is_loopback_host(url.host) or url.host in ("0.0.0.0", "::"):  # The unspecified address also reaches this host.
        return None
    proxies = urllib.request.getproxies()
    proxy_url = proxies.get(url.scheme) or proxies.get("all")
    if not proxy_url or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    return proxy_url if "://" in proxy_url else f"http://{proxy_url}"


def parse_retry_after(response: httpx2.Response, default_seconds: float) -> float:
    """Return the seconds that the `Retry-After` header of `response` asks for, or `default_seconds`."""
    header = response.headers.get("retry-after", "")
    try:
        if header.replace(".", "", 1).isdecimal():
            return float(header)
        return max(parsedate_to_datetime(header).timestamp() - time.time(), 0)
    except ValueError, OverflowError:
        return default_seconds


@contextmanager
def enforce_deadline(deadline: float) -> Iterator[None]:
    """Make each blocking socket operation of a `ProxyAwareTransport` time out at `deadline` (`time.monotonic`)."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


def _limit_timeout(timeout: float | None) -> float | None:
    if (deadline := _deadline.get(None)) is None:
        return timeout
    if (remaining_seconds := deadline - time.monotonic()) <= 0:
        raise httpcore2.TimeoutException("the deadline has passed")
    return min(timeout or remaining_seconds, remaining_seconds)


class _DeadlineStream(httpcore2.NetworkStream):
    """httpx2's timeouts apply to each read, so a peer that sends one byte at a time would never exceed them."""

    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, _limit_timeout(timeout))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), _WRITE_CHUNK_BYTES):
            self._stream.write(buffer[start : start + _WRITE_CHUNK_BYTES], _limit_timeout(timeout))

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.NetworkStream:
        return _DeadlineStream(self._stream.start_tls(ssl_context, server_hostname, _limit_timeout(timeout)))

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)

    def close(self) -> None:
        self._stream.close()


class _DeadlineBackend(httpcore2.SyncBackend):
    def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *args: Any, **kwargs: Any
    ) -> httpcore2.NetworkStream:
        return _DeadlineStream(super().connect_tcp(host, port, _limit_timeout(timeout), *args, **kwargs))


class _DeadlineTransport(httpx2.HTTPTransport):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._pool._network_backend = _DeadlineBackend()  # httpx2 does not expose httpcore2's `network_backend=`.


class _Pools[Pool](dict[str | None, Pool]):
    """One connection pool for each proxy URL."""

    def __init__(self, pool_type: type[Pool]) -> None:
        self._pool_type: Any = pool_type
        self._proxy_urls: dict[tuple[str, bytes], str | None] = {}

    def get_pool(self, url: httpx2.URL) -> Pool:
        origin = url.scheme, url.netloc
        if origin not in self._proxy_urls:
            self._proxy_urls[origin] = get_proxy_url(url)
        return self[self._proxy_urls[origin]]

    def __missing__(self, proxy_url: str | None) -> Pool:
        try:
            pool: Pool = self._pool_type(_create_tls_context(), proxy=proxy_url, limits=_POOL_LIMITS)
        except (ImportError, ValueError, httpx2.InvalidURL) as error:  # Their messages may quote the proxy's password.
            remedy = "install socksio" if isinstance(error, ImportError) else "give an http:// URL"
            raise httpx2.ProxyError(f"the proxy that the environment names cannot be used; {remedy}") from None
        return self.setdefault(proxy_url, pool)


class ProxyAwareTransport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """The `transport=` of an `httpx2.Client` or `httpx2.AsyncClient`, which sends requests by `get_proxy_url`."""

    @cached_property
    def _pools(self) -> _Pools[httpx2.HTTPTransport]:
        return _Pools[httpx2.HTTPTransport](_DeadlineTransport)

    @cached_property
    def _async_pools(self) -> _Pools[httpx2.AsyncHTTPTransport]:
        return _Pools(httpx2.AsyncHTTPTransport)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return self._pools.get_pool(request.url).handle_request(request)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await self._async_pools.get_pool(request.url).handle_async_request(request)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    async def aclose(self) -> None:
        for pool in self._async_pools.values():
            await pool.aclose()
