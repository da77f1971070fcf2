"""What a call to an MCP server reports, for each way in which the server can answer badly."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from schemaplanner import Router
from schemaplanner.execution.errors import OutcomeUnknownError, UnavailableError, UpstreamError
from schemaplanner.sources.config import McpServer
from tests.support.gateway import wait_until
from tests.support.scripted_mcp import ScriptedHttpServer, build_output, build_stdio_entry, build_text_output

RESPONSE = b'{"jsonrpc":"2.0","id":@ID@,"result":{"content":[{"type":"text","text":"done"}]}}'


@pytest.fixture
def connect():
    """`connect(mode)` returns a router with the upstream `s`, and its server if that is reached over HTTP."""
    with ExitStack() as stack:

        def create_router(mode, **settings):
            server = None if mode == "stdio" else stack.enter_context(ScriptedHttpServer(mode, **settings))
            connection = McpServer(url=server.url) if server else McpServer(**build_stdio_entry(**settings))
            return stack.enter_context(Router(connect={"s": connection}, allow="*", timeout=20, wait=30)), server

        yield create_router


@pytest.mark.parametrize("tool_name", ["emit", "emit_write"])
def test_status_400_reports_the_server_error_after_one_call_in_one_session(connect, tool_name):
    router, server = connect("json")
    output = build_output(error={"code": -32602, "message": "amount is negative", "data": {"field": "amount"}})
    with pytest.raises(UpstreamError, match=r'amount is negative {"field":"amount"} \(HTTP 400\)') as error:
        router.call(f"s.{tool_name}", output | {"status": 400})
    assert router.call("s.echo", {"a": 1}).data == {"a": 1}
    assert (error.value.status, server.scripted.log.count(tool_name), len(server.session_ids)) == (400, 1, 1)


def test_rejected_notification_does_not_mark_the_session_as_lost():
    with ScriptedHttpServer() as server:
        server.notification_status = 400
        router = Router(connect={"s": McpServer(url=server.url)}, allow="*")
        with router, pytest.raises(UpstreamError, match=r"declined$"):
            router.call("s.emit_write", build_output(error={"code": 1, "message": "declined"}))
        assert (server.scripted.log.count("emit_write"), len(server.session_ids)) == (1, 1)


@pytest.mark.parametrize(("status", "error_type"), [(404, UnavailableError), (400, UpstreamError)])
def test_lost_session_is_reopened_and_only_404_says_not_run(connect, status, error_type):
    router, server = connect("json")
    server.lost_session_status = status
    server.session_ids.clear()
    assert router.call("s.echo", {"a": 1}).data == {"a": 1}
    server.session_ids.clear()
    with pytest.raises(error_type) as error:
        router.call("s.emit_write", build_text_output("done"))
    assert ("was not run" in str(error.value)) == (status == 404)
    assert router.call("s.emit_write", build_text_output("done")).data == "done"
    assert server.scripted.log.count("emit_write") == 1


@pytest.mark.parametrize("mode", ["json", "sse"])
@pytest.mark.parametrize("status", [502, 504, 524])
def test_proxy_failure_of_a_write_is_unknown_while_other_calls_succeed(connect, mode, status):
    router, _ = connect(mode)
    with ThreadPoolExecutor() as executor:
        write = executor.submit(router.call, "s.emit_write", build_output(b"late") | {"status": status, "delay": 0.1})
        while not write.done():
            assert router.call("s.echo", {"a": 1}).data == {"a": 1}
    assert (type(write.exception()), write.exception().status) == (OutcomeUnknownError, status)


@pytest.mark.parametrize("mode", ["stdio", "json", "stream"])
@pytest.mark.parametrize(
    "response",
    [
        RESPONSE[:-9],
        b'{"jsonrpc":"2.0","id":@ID@,"result":"done"}',
        b"{'jsonrpc': '2.0', 'id': @ID@, 'result': {}}",
        b'{"jsonrpc":"2.0","id":@ID@,"error":{"code":-32001,"message":"Request timed out"}}',
    ],
)
def test_unusable_response_to_a_write_is_unknown_without_waiting(connect, mode, response):
    router, _ = connect(mode)
    with pytest.raises(OutcomeUnknownError) as error:
        router.call("s.emit_write", build_output(response))
    assert "no answer within" not in str(error.value)
    assert router.call("s.echo", {"a": 1}).data == {"a": 1}


@pytest.mark.parametrize(("status", "content_type"), [(202, "text/plain"), (200, "text/html"), (302, "text/html")])
def test_http_response_without_a_message_is_unknown_for_a_write(connect, status, content_type):
    router, _ = connect("json")
    with pytest.raises(OutcomeUnknownError):
        router.call("s.emit_write", build_output(b"<p>hi</p>") | {"status": status, "content_type": content_type})


@pytest.mark.parametrize(
    "response",
    [
        b"Loading..." + RESPONSE,
        RESPONSE + b'{"level":"info"}',
        RESPONSE.replace(b"@ID@", b'@ID@,"method":null'),
        b"\xef\xbb\xbf" + RESPONSE,
        b'\x1b[32m{"level":"info"}\xff' + RESPONSE + b"\x1b[0m\r",
        RESPONSE.replace(b'"jsonrpc":"2.0",', b""),
        RESPONSE.replace(b"@ID@", b'"@ID@","error":null'),
        b'Received {"jsonrpc":"2.0","id":@ID@,"method":"tools/call"}\n{"error":"a log line"}\n' + RESPONSE,
    ],
)
def test_stdio_response_is_found_among_stray_output(connect, response):
    router, _ = connect("stdio")
    assert router.call("s.emit", build_output(response)).data == "done"


def test_stdio_error_without_an_id_fails_only_the_call_that_has_no_other_answer(connect):
    router, _ = connect("stdio")
    output = build_output(b'{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}')
    with pytest.raises(UpstreamError, match="Parse error"):
        router.call("s.emit", output)
    with ThreadPoolExecutor() as executor:
        slow_write = executor.submit(router.call, "s.emit_write", build_text_output("done") | {"delay": 1.5})
        wait_until(lambda: "emit_write" in router.call("s.get_log").data)
        with pytest.raises(UpstreamError, match="Parse error"):
            router.call("s.emit", output)
    assert slow_write.result().data == "done"


def test_stdio_error_in_reply_to_a_notification_fails_no_request(connect):
    router, _ = connect("stdio", rejects_notifications=True, list_delay=0.8)
    assert router.unavailable() == {}


@pytest.mark.parametrize("mode", ["stdio", "json", "stream", "sse"])
def test_invalid_json_values_are_repaired_with_a_warning(connect, mode):
    router, _ = connect(mode)
    response = b'{"jsonrpc":"2.0","id":@ID@,"result":{"structuredContent":{"a":NaN,"b":"\\ud83d","c":1.10}}}'
    result = router.call("s.emit", build_output(response))
    assert result.text().startswith('{"a":null,"b":"?","c":1.10}\nWarning: the response is not valid JSON')


@pytest.mark.parametrize("mode", ["stdio", "json"])
def test_failed_refresh_leaves_a_write_in_flight_and_is_retried(connect, mode):
    router, _ = connect(mode, modern=True, ttl_ms=50, list_changed=False)
    with ThreadPoolExecutor() as executor:
        write = executor.submit(router.call, "s.emit_write", build_text_output("done") | {"delay": 1})
        wait_until(lambda: "emit_write" in router.call("s.get_log").data)
        router.call("s.configure", {"list_failures": 2, "extra_tools": [{"name": "brew_tea"}]})
        wait_until(lambda: router.call("s.echo") and router.planner.search("brew tea").hits)
    assert write.result().data == "done"
    assert router.call("s.get_log").data.count("server/discover") == 1


def test_hanging_refresh_delays_a_call_only_briefly(connect):
    router, server = connect("json", modern=True, ttl_ms=50, list_changed=False)
    server.scripted.settings["list_delay"] = 30
    time.sleep(0.1)
    assert router.call("s.echo", {"a": 1}).data == {"a": 1}  # The call's timeout is 20 s.


@pytest.mark.parametrize("method", ["message", "progress", "tools/list_changed"])
def test_notification_flood_is_not_queued(connect, method):
    router, _ = connect("stdio")
    other_router, _ = connect("stdio")
    connection = router.pool.upstreams["s"].transport._session.stdio
    max_queue_length = 0
    with ThreadPoolExecutor() as executor:
        flood = executor.submit(router.call, "s.flood", {"seconds": 1, "method": method})
        while not flood.done():
            max_queue_length = max(max_queue_length, len(connection._lines))
            assert other_router.call("s.echo", {"a": 1}).data == {"a": 1}
    assert (flood.result().data, router.call("s.echo", {"a": 1}).data) == ("ran flood", {"a": 1})
    assert max_queue_length < 3000  # One read of the pipe.
    assert router.call("s.get_log").data.count("tools/list") < 200


def test_untyped_url_falls_back_to_sse_and_a_typed_one_does_not():
    with ScriptedHttpServer("sse") as server:
        connect = {"untyped": McpServer(url=server.url), "typed": McpServer(url=server.url, type="http")}
        with Router(connect=connect) as router:
            assert router.call("untyped.echo", {"a": 1}).data == {"a": 1}
            assert "HTTP 405" in router.unavailable()["typed"]


def test_streamable_server_at_the_path_sse_is_not_taken_for_an_sse_server():
    with ScriptedHttpServer() as server, Router(connect={"s": McpServer(url=f"{server.url}/sse")}) as router:
        assert router.call("s.echo", {"a": 1}).data == {"a": 1}


def test_headers_helper_supplies_headers_that_are_redacted():
    with ScriptedHttpServer() as server:
        connection = McpServer(url=server.url, headers_helper="""echo '{"Authorization": "Bearer fresh-token"}'""")
        with Router(connect={"s": connection, "bad": McpServer(url=server.url, headers_helper="exit 3")}) as router:
            assert router.call("s.emit", build_text_output("got fresh-token")).data == "got ***"
            assert router.unavailable() == {"bad": "its headersHelper exited with code 3"}
        assert server.request_headers[-1]["authorization"] == "Bearer fresh-token"


def test_annotated_arguments_are_mirrored_into_headers(connect):
    def build_tool(name, header):
        properties = {"region": {"type": "string", "x-mcp-header": header}}
        return {"name": name, "inputSchema": {"type": "object", "properties": properties}}

    tools = [build_tool("valid", "Region"), build_tool("invalid", "Bad Name")]
    router, server = connect("json", modern=True, list_changed=False, extra_tools=tools)
    router.call("s.valid", {"region": "eu"})
    assert server.request_headers[-1]["mcp-param-region"] == "eu"
    assert "s.invalid" not in router.planner.entries().ids


def test_url_that_redirects_within_its_origin_connects():
    with ScriptedHttpServer() as server, Router(connect={"s": McpServer(url=f"{server.url}/")}) as router:
        assert router.call("s.echo", {"a": 1}).data == {"a": 1}


@pytest.mark.parametrize(("mode", "delay_seconds"), [("sse", 0.01), ("json", 20)])
def test_failed_or_slow_cancellation_delays_no_later_call(mode, delay_seconds):
    with ScriptedHttpServer(mode) as server, Router(connect={"s": McpServer(url=server.url)}, timeout=1) as router:
        server.drops_cancellations = delay_seconds
        with pytest.raises(UpstreamError):
            router.call("s.emit", build_output(b"") | ({"status": 400} if mode == "sse" else {"delay": 2}))
        time.sleep(0.1)
        assert router.call("s.echo", {"a": 1}).data == {"a": 1}


@pytest.mark.parametrize(
    ("response", "status", "error_type"),
    [(RESPONSE, 429, UpstreamError), (RESPONSE.replace(b"@ID@", b"999"), 200, OutcomeUnknownError)],
)
def test_result_with_an_error_status_or_another_id_is_not_a_success(connect, response, status, error_type):
    router, _ = connect("json")
    with pytest.raises(error_type):
        router.call("s.emit_write", build_output(response) | {"status": status})


@pytest.mark.parametrize(
    ("result", "expected_text"),
    [
        ({"balance": 5}, '{"balance":5}'),
        ({"content": [{"type": "text", "text": '{"note":""}'}], "structuredContent": {"note": ""}}, '{"note":""}'),
        ({"content": [{"type": "text", "text": ""}], "structuredContent": {"content": ""}}, ""),
    ],
)
def test_unusual_or_empty_result_is_shown_as_it_is(connect, result, expected_text):
    assert connect("stdio")[0].call("s.emit", build_output(result=result)).text() == expected_text


@pytest.mark.parametrize(
    "log_line",
    [
        b'{"level":"warn","id":@ID@,"error":"cache miss"}',
        b'db row: {"id":@ID@,"result":{"a":1}}',
        b"payload: {'jsonrpc': '2.0', 'result': '0x1'}",
        b'upstream said {"jsonrpc":"2.0","id":"eth-1","result":"0x1"} in {3} ms',
    ],
)
def test_log_line_neither_answers_nor_fails_a_slow_call(connect, log_line):
    router, _ = connect("stdio")
    with ThreadPoolExecutor() as executor:
        slow_write = executor.submit(router.call, "s.emit_write", build_text_output("done") | {"delay": 0.8})
        wait_until(lambda: "emit_write" in router.call("s.get_log").data)
        assert router.call("s.emit", build_output(log_line + b"\n" + RESPONSE)).data == "done"
    assert slow_write.result().data == "done"


@pytest.mark.parametrize("mode", ["stdio", "json", "stream", "sse"])
def test_invalid_utf8_is_reported(connect, mode):
    result = connect(mode)[0].call("s.emit", build_output(RESPONSE.replace(b"done", b"Jos\xe9")))
    assert "not valid JSON" in result.warnings[0]


def test_argument_error_about_a_timeout_is_not_an_unknown_outcome(connect):
    with pytest.raises(UpstreamError):
        connect("stdio")[0].call("s.emit_write", build_output(error={"code": 1, "message": "timeout must be a number"}))
