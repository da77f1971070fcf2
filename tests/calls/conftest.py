"""An HTTP server that records its requests, and MCP server processes."""

from contextlib import ExitStack

import pytest

from schemaplanner import Router, load
from schemaplanner.sources.config import Api
from tests.support.http_mock import MockServer
from tests.support.mock_servers import MockServers


@pytest.fixture
def mock():
    with MockServer() as server:
        yield server


@pytest.fixture
def other_origin():
    """A second server, which no request should reach."""
    with MockServer() as server:
        yield server


@pytest.fixture
def api(mock):
    """`api("GET /path", operation)` returns a router whose endpoint `api.op` calls `mock`."""
    with ExitStack() as stack:

        def create_router(route, operation=None, *, item=None, document=None, connection=None, **options):
            method, path = route.split(" ")
            paths = {path: {method.lower(): {"operationId": "op", **(operation or {})}, **(item or {})}}
            version = {} if "swagger" in (document or {}) else {"openapi": "3.0.3"}
            tools = load({**version, "info": {"title": "API"}, "paths": paths, **(document or {})}, name="api")
            connect = {"api": Api(**{"base_url": mock.url, **(connection or {})})}
            return stack.enter_context(Router(tools, connect=connect, **{"allow": ["*"], **options}))

        yield create_router


@pytest.fixture
def mock_servers(tmp_path):
    return MockServers(tmp_path)


@pytest.fixture
def anyio_backend():
    return "asyncio"
