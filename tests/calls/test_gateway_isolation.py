"""The gateway's process under slow, departing and demanding peers, and what it passes on of a server's result."""

import json
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from schemaplanner import Router, load
from schemaplanner.execution import pipeline
from schemaplanner.gateway.toolbox import Toolbox
from tests.support.gateway import COMMAND, INITIALIZE, start_gateway, wait_until, write_config
from tests.support.scripted_mcp import build_output, build_stdio_entry, build_text_output


@pytest.fixture
def config(tmp_path):
    return write_config(tmp_path, s=build_stdio_entry())


def read_all_pages(gateway, output):
    result, pages = gateway.call_tool("call_read_tool", id="s.emit", arguments=output), []
    while True:
        page, *notes = (block["text"] for block in result["content"])
        assert len("\n".join([page, *notes]).encode()) <= 16_000
        pages.append(page)
        if not notes:
            return pages
        result = gateway.call_tool("call_read_tool", **json.loads(notes[0].partition("call_read_tool with ")[2][:-1]))


def test_file_text_is_whole_under_the_limit_and_in_one_form_over_it(config):
    line, json_file = '\tsay("a\\b")\r\n', json.dumps([{"id": index} for index in range(2000)], indent=2)
    with start_gateway(config) as gateway:
        for text, page_count in ((line * 1200, 1), (line * 3000, 3), (json_file, 3)):
            for output in (build_text_output(text), build_text_output(text, structuredContent={"content": text})):
                pages = read_all_pages(gateway, output)
                assert ("".join(pages), len(pages)) == (text, page_count)


@pytest.mark.parametrize("is_error", [False, True])
def test_content_blocks_pass_through_as_they_are(config, is_error):
    blocks = [
        {"type": "text", "text": "x" * 5000, "annotations": {"audience": ["user"]}},
        {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "file:///a.json", "mimeType": "application/json", "text": "{ }"}},
        {"type": "resource_link", "uri": "file:///b", "name": "b"},
    ]
    with start_gateway(config) as gateway:
        output = build_output(result={"content": blocks, "isError": is_error})
        result = gateway.call_tool("call_read_tool", id="s.emit", arguments=output)
    assert (result["content"], result["isError"]) == (blocks, is_error)


@pytest.mark.parametrize("unread_stream", ["stdout", "stderr"])
def test_sigterm_ends_a_gateway_whose_client_stopped_reading(config, tmp_path, unread_stream):
    def build_call(index):
        arguments = {"id": "s.echo", "arguments": {"text": "x" * 10_000 if unread_stream == "stdout" else ""}}
        params = {"name": "call_read_tool", "arguments": arguments}
        return {"jsonrpc": "2.0", "id": index, "method": "tools/call", "params": params}

    output_path, call_count = tmp_path / "output", 20 if unread_stream == "stdout" else 1000
    with output_path.open("wb") as output:
        streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output, unread_stream: subprocess.PIPE}
        with subprocess.Popen([*COMMAND, "serve", "--config", config], **streams) as process:
            try:
                for message in (INITIALIZE, *map(build_call, range(1, call_count + 1))):
                    process.stdin.write(json.dumps(message).encode() + b"\n")
                process.stdin.flush()
                wait_until(lambda: output_path.read_bytes().count(b"\n") > call_count, timeout=60)
                process.terminate()
                assert process.wait(20) == 128 + signal.SIGTERM
            finally:
                process.kill()


@pytest.mark.parametrize(("tool_name", "outcome"), [("emit", "CancelledError"), ("emit_write", "ok")])
def test_disconnect_cancels_a_read_and_lets_a_write_finish(config, tool_name, outcome):
    def list_received():
        return gateway.post_json("call", id="s.get_log")["data"]

    def list_outcomes():
        return [event["outcome"] for event in gateway.list_events("call") if event["id"] == f"s.{tool_name}"]

    body = json.dumps({"id": f"s.{tool_name}", "arguments": build_text_output("done") | {"delay": 3}})
    head = "POST /{} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n"
    with start_gateway(config, "--allow", "*", over_http=True) as gateway:
        wait_until(lambda: gateway.list_events("source"))
        address = "127.0.0.1", gateway.http.base_url.port
        for route in ("call", "mcp"):  # These clients leave in the middle of the body.
            with socket.create_connection(address) as client:
                client.sendall((head.format(route, 100) + "{").encode())
        with socket.create_connection(address) as client:
            client.sendall((head.format("call", len(body)) + body).encode())
            wait_until(lambda: tool_name in list_received())
        assert wait_until(list_outcomes) == [outcome]
        assert ("notifications/cancelled" in list_received()) == (tool_name == "emit")
    assert {json.loads(line)["event"] for line in gateway.log_lines} == {"listening", "source", "call", "disconnect"}


@pytest.mark.anyio
async def test_long_search_and_large_result_run_off_the_event_loop(api, mock, monkeypatch):
    router, thread_ids = api("GET /x"), []
    toolbox = Toolbox(router)
    await toolbox.dispatch("search_tools", {"query": "warm up"})

    def record_thread(function):
        return lambda *arguments, **options: (
            thread_ids.append(threading.get_ident()),
            function(*arguments, **options),
        )[1]

    monkeypatch.setattr(router.planner, "search", record_thread(router.planner.search))
    monkeypatch.setattr(pipeline, "project_result", record_thread(pipeline.project_result))
    for row_count, query in ((1, "short"), (50_000, "中" * 5000)):
        mock.reply([{"id": 1}] * row_count)
        assert not (await toolbox.dispatch("search_tools", {"query": query})).is_error
        assert not (await toolbox.dispatch("call_read_tool", {"id": "api.op", "fields": ["id"]})).is_error
    assert [thread_id == threading.get_ident() for thread_id in thread_ids] == [True, True, False, False]


def test_blocked_functions_do_not_delay_a_search():
    release_event, started = threading.Event(), []

    def block() -> None:
        started.append(1)
        release_event.wait(30)

    with Router(load([block]), allow="*") as router, ThreadPoolExecutor(50) as executor:
        calls = [executor.submit(router.call, "block") for _ in range(50)]
        wait_until(lambda: len(started) >= 40)
        reply = router.pool.event_loop.submit(Toolbox(router).dispatch("search_tools", {"query": "block"})).result(20)
        release_event.set()
    assert (reply.is_error, [call.exception() for call in calls]) == (False, 50 * [None])


def test_call_envelope_is_read_leniently_but_invalid_values_are_refused(config):
    with start_gateway(config) as gateway:
        for envelope in ({"a": "b"}, {"args": {"a": "b"}}, {"arguments": [], "a": "b"}):
            assert gateway.call_tool("call_read_tool", id="s.echo", **envelope)["structuredContent"] == {"a": "b"}
        assert gateway.call_tool("call_read_tool", id="s.echo", arguments={"a": float("nan")})["isError"]
