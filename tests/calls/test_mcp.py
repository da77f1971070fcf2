"""Sessions with real MCP server processes."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from schemaplanner import EndpointSpec, PlanningError, Router, ToolRegistry, ToolSpec, open_registry
from schemaplanner.execution.errors import OutcomeUnknownError, RefusedError, UnavailableError, UpstreamError
from schemaplanner.sources.config import Api, McpServer
from tests.support.gateway import wait_until

SDK_SERVER = str(Path(__file__).parents[1] / "support" / "sdk_mcp.py")


def test_one_session_serves_every_page_of_tools(mock_servers, monkeypatch):
    monkeypatch.setenv("UNRELATED_SECRET", "x")
    with Router(connect={"s": mock_servers.build_connection("s", "surrogate", env={"API_KEY": "hunter22"})}) as router:
        assert router.planner.sources() == {"s": 13}
        assert router.call("s.echo", {"text": "é"}).data == "é?"
        environment = router.call("s.environment").data
        assert (environment["API_KEY"], "UNRELATED_SECRET" in environment) == ("***", False)
        weather = router.call("s.weather")
        assert (weather.data, weather.message, len(weather.warnings)) == ({"heat": "mild", "wind": 3}, "", 1)
        with pytest.raises(UpstreamError, match=r"the quota is used up for \*\*\*"):
            router.call("s.fail")
        with pytest.raises(RefusedError):
            router.call("s.wipe_all")
    assert (len(mock_servers.list_pids()), mock_servers.count_running()) == (1, 0)


@pytest.mark.parametrize("quirk", ["fragile", "deaf"])
def test_a_server_that_dies_on_the_revision_probe_or_ignores_it_still_works(mock_servers, quirk):
    with Router(connect={"s": mock_servers.build_connection("s", quirk, startup_timeout_sec=8)}) as router:
        assert router.call("s.say_hi").data.startswith("say_hi")


def test_tasks_nulls_and_copies_of_images_are_handled(mock_servers):
    with Router(connect={"s": mock_servers.build_connection("s", "tasks", "copies")}) as router:
        assert router.call("s.say_hi").data == "task say_hi"
        assert router.call("s.lookup", {"a": None, "b": {"c": None}}).data == {"a": None, "b": {"c": None}}
        picture = router.call("s.picture")
        assert picture.media[0].base64 not in picture.text()


def test_an_answer_that_cannot_be_read_fails_its_call_at_once(mock_servers):
    with Router(connect={"s": mock_servers.build_connection("s", "deep")}, timeout=20) as router:
        assert router.call("s.weather").data == json.loads('{"a":' * 300 + "1" + "}" * 300)
        with pytest.raises(UpstreamError, match="malformed"):
            router.call("s.rows")
        assert router.call("s.say_hi").data.startswith("say_hi")


def check_current_revision(router, mock_servers, key):
    assert router.call("s.revision").data == ["2026-07-28", key]
    router.call("s.unlock_more")
    wait_until(lambda: router.planner.search("brew tea").hits)
    router.call("s.brew_tea")


def test_the_current_revision_works_on_stdio(mock_servers):
    with Router(connect={"s": McpServer(command=sys.executable, args=[SDK_SERVER])}, wait=60) as router:
        check_current_revision(router, mock_servers, None)


def test_the_current_revision_works_over_http(mock_servers):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        process = subprocess.Popen([sys.executable, SDK_SERVER, str(listener.fileno())], pass_fds=[listener.fileno()])
    try:
        with Router(connect={"s": McpServer(url=url, headers={"X-Key": "k"})}, wait=60) as router:
            check_current_revision(router, mock_servers, "k")
            with pytest.raises(UpstreamError, match="larger than 32 MiB"):
                router.call("s.flood")
            process.kill()
            wait_until(router.unavailable)
            with pytest.raises(UnavailableError):
                router.call("s.revision")
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize("status", [400, 404])
def test_a_forgotten_http_session_is_opened_again(mock, status):
    sessions = []

    def answer(handler):
        message = json.loads(handler.body or "{}")
        code, result = 200 if "id" in message else 202 if message else 405, {}
        if message.get("method") == "initialize":
            sessions.append(f"session {len(mock.seen)}")
            result = {"protocolVersion": "2025-03-26", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
        elif handler.headers["mcp-session-id"] not in sessions:
            code = status
        else:
            tool = {"name": "hi", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
            result = {"tools": [tool], "content": [{"type": "text", "text": "hello"}]}
        body = json.dumps({"jsonrpc": "2.0", "id": message.get("id"), "result": result}) if code == 200 else ""
        headers = f"Content-Type: application/json\r\nMcp-Session-Id: {''.join(sessions)}\r\nConnection: close"
        handler.wfile.write(f"HTTP/1.1 {code} X\r\n{headers}\r\n\r\n{body}".encode())

    mock.replies += 50 * [answer]
    with Router(connect={"s": McpServer(url=mock.url)}) as router:
        sessions.clear()
        assert router.call("s.hi").data == "hello"


def test_a_refused_login_is_reported_with_its_status(mock):
    for _ in range(4):
        mock.reply({}, 401)
    with Router(connect={"s": McpServer(url=mock.url)}) as router:
        assert "HTTP 401" in router.unavailable()["s"]


def test_each_failure_to_start_has_its_reason(mock_servers):
    connect = {
        "quits": mock_servers.build_connection("quits", "exit", env={"API_KEY": "hunter22"}),
        "mute": mock_servers.build_connection("mute", "silent", startup_timeout_sec=0.2),
        "absent": McpServer(command="no-such-command"),
    }
    with Router(connect=connect) as router:
        assert router.unavailable() == {
            "quits": "the server exited with code 1: no database at ***",
            "mute": "no answer within 0.2 s of its start",
            "absent": "cannot start it: no-such-command: No such file or directory",
        }
    assert mock_servers.count_running() == 0


def test_a_crash_is_noticed_although_a_helper_holds_the_pipes(mock_servers):
    with Router(connect={"s": mock_servers.build_connection("s", "helper")}, allow="*") as router:
        with pytest.raises(OutcomeUnknownError, match="exited with code 3"):
            router.call("s.pull_plug")
        router.call("s.say_hi")
        assert (len(mock_servers.list_pids()), mock_servers.count_running()) == (4, 2)
    wait_until(lambda: mock_servers.count_running() == 0)


def test_a_server_that_keeps_crashing_is_given_pauses(mock_servers):
    with Router(connect={"s": mock_servers.build_connection("s")}, allow="*") as router:
        for _ in range(5):
            with pytest.raises(OutcomeUnknownError):
                router.call("s.pull_plug")
        with pytest.raises(UnavailableError, match="exited with code 3"):
            router.call("s.say_hi")


def test_timeouts_cancel_and_floods_are_cut_off(mock_servers):
    with Router(
        connect={"s": mock_servers.build_connection("s"), "t": mock_servers.build_connection("t", tool_timeout_sec=0.1)}
    ) as router:
        with pytest.raises(UpstreamError, match=r"no answer within 0\.1 s"):
            router.call("t.stall")
        wait_until(lambda: "cancelled" in mock_servers.list_events("t"))
        with pytest.raises(UpstreamError, match="larger than 32 MiB"):
            router.call("s.flood")
        router.call("s.say_hi")


def test_a_configs_tool_lists_hide_tools(mock_servers):
    connection = mock_servers.build_connection("s", enabled_tools=["say_hi", "echo"], disabled_tools=["echo"])
    with Router(connect={"s": connection}) as router:
        assert [entry.id for entry in router.planner.entries()] == ["s.say_hi"]
        with pytest.raises(PlanningError):
            router.call("s.lookup")


@pytest.mark.parametrize("stored", [False, True])
def test_live_tools_lie_over_a_catalog_without_entering_it(mock_servers, tmp_path, stored):
    catalog = open_registry(tmp_path / "catalog.db") if stored else ToolRegistry()
    catalog.register(ToolSpec("s", endpoints=[EndpointSpec("wipe_all", effect="read")]))
    with Router(catalog, connect={"s": mock_servers.build_connection("s")}, wait=0) as router:
        with pytest.raises(RefusedError):  # what the catalog claims about the server counts for nothing
            router.call("s.wipe_all")
        router.registry.register(ToolSpec("other", endpoints=[EndpointSpec("ping")]))
        assert router.planner.sources() == {"other": 1, "s": 13}
        router.call("s.unlock_more")
        catalog.remove("other")
        assert router.planner.sources() == {"s": 1}
    assert [[spec.name for spec in tool.endpoints] for tool in catalog.tools()] == [["wipe_all"]]


def test_a_program_that_forgets_to_close_leaves_no_child(mock_servers):
    config = mock_servers.write_config(s=mock_servers.build_entry("s", "stubborn"))
    program = "import schemaplanner, sys; schemaplanner.Router.from_config(sys.argv[1]).call('s.say_hi')"
    done = subprocess.run([sys.executable, "-c", program, config], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr, mock_servers.count_running()) == (0, b"", 0)


def test_a_key_in_a_url_reaches_no_librarys_log(mock, caplog):
    caplog.set_level("DEBUG")
    for _ in range(8):
        mock.reply({}, 401)
    connect = {
        "http": McpServer(url=f"{mock.url}/mcp?apiKey=hunter22"),
        "sse": McpServer(url=f"{mock.url}/sse/?apiKey=hunter22", type="sse"),
        "api": Api(openapi=f"{mock.url}/openapi.json?key=hunter22"),
    }
    Router(connect=connect).close()
    assert "GET /sse/?apiKey=hunter22" in [request.line for request in mock.seen]
    assert "apiKey=***" in caplog.text
    assert "hunter22" not in caplog.text


def test_a_server_on_this_machine_is_reached_without_the_proxy(mock, other_origin, monkeypatch):
    monkeypatch.setenv("http_proxy", other_origin.url)
    monkeypatch.setenv("no_proxy", "")
    for _ in range(4):
        mock.reply({}, 401)
    Router(connect={"s": McpServer(url=mock.url)}).close()
    assert (bool(mock.seen), other_origin.seen) == (True, [])


def test_sloppy_definitions_and_results_cost_no_tool_and_no_answer(mock_servers):
    with Router(connect={"s": mock_servers.build_connection("s", "sloppy")}) as router:
        assert router.planner.sources() == {"s": 12}
        assert len(router.registry.get("s").warnings) == 1  # about the one without a name
        assert router.call("s.say_hi").data == {"type": "json", "json": 1}
        assert router.call("s.weather").data == {"heat": 9}
        assert len(router.call("s.rows").data) == 200


def test_a_server_inherits_the_proxy_whose_password_stays_hidden(mock_servers, other_origin, monkeypatch):
    proxy = other_origin.url.replace("//", "//me:hunter22@")
    monkeypatch.setenv("https_proxy", proxy)
    talker = McpServer(command="sh", args=["-c", 'echo "no way through $https_proxy" >&2'])
    with Router(connect={"s": mock_servers.build_connection("s"), "talker": talker}) as router:
        assert router.call("s.environment").data["https_proxy"] == other_origin.url.replace("//", "//***@")
        assert "no way through http://***@" in router.unavailable()["talker"]
