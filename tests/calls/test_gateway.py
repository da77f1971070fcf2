"""The gateway, driven by the SDK's own client."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from schemaplanner import Router
from schemaplanner.gateway.server import mcp_server
from schemaplanner.gateway.toolbox import Toolbox
from tests.support.gateway import wait_until

pytestmark = pytest.mark.anyio
SERVE = ["-m", "schemaplanner", "serve", "--config"]


@asynccontextmanager
async def gateway(mock_servers, entries, max_bytes=16_000, **options):
    async with (
        Router.from_config(mock_servers.write_config(**entries), **options) as router,
        Client(mcp_server(Toolbox(router, max_bytes))) as client,
    ):
        yield client


@contextmanager
def process(*arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *SERVE, *arguments], text=True, **pipes, **options) as running:
        try:
            yield running
        finally:
            running.terminate()


async def ask(client, tool, *, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == fails, result.content
    return result.content[0].text


async def search(client, query, **options):
    return json.loads(await ask(client, "search_tools", query=query, **options))


def ids(found):
    return [hit["id"] for hit in found["hits"]]


async def test_the_tool_list_is_small_fixed_and_honest_about_effects(mock_servers):
    async with gateway(mock_servers, {"s": mock_servers.build_entry("s")}) as client:
        listed = await client.list_tools()
        assert len(listed.model_dump_json(by_alias=True, exclude_none=True)) < 4000
        hints = {tool.name: tool.annotations for tool in listed.tools}
        assert [name for name, hint in hints.items() if not hint.read_only_hint] == ["call_write_tool"]
        assert (len(hints), hints["call_write_tool"].destructive_hint) == (4, True)
        with pytest.raises(MCPError, match="the tools are"):
            await client.call_tool("s.say_hi")
        assert "--allow s.wipe_all" in await ask(client, "call_write_tool", id="s.wipe_all", fails=True)
        assert "read-only" in await ask(client, "call_read_tool", id="s.wipe_all", fails=True)
        assert "this takes id, arguments, fields" in await ask(client, "call_read_tool", name="s.echo", fails=True)


async def test_search_filters_pages_and_admits_a_miss(mock_servers):
    async with gateway(
        mock_servers, {"east": mock_servers.build_entry("east"), "west": mock_servers.build_entry("west")}
    ) as client:
        hit = {"id": "west.echo", "summary": "echo", "effect": "read", "required": ["text"]}
        assert (await search(client, "echo", source="west", limit=None))["hits"] == [hit]
        first = await search(client, "", source="east")
        second = await search(client, "", source="east", offset=first["next_offset"])
        assert (len({*ids(first), *ids(second)}), first["total"], "next_offset" in second) == (13, 13, False)
        missed = await search(client, "qqqqxx")
        assert (missed["hits"], missed["confident"], missed["sources"]) == ([], False, {"east": 13, "west": 13})
        assert "east" in await ask(client, "search_tools", query="echo", source="payroll", fails=True)
        assert json.loads(await ask(client, "describe_tool", id="east.echo"))["input_schema"]["required"] == ["text"]


async def test_a_model_is_not_asked_for_a_key_that_the_config_holds(api):
    declared = [{"name": name, "in": "header", "required": True} for name in ("X-Key", "X-Area")]
    toolbox = Toolbox(api("GET /x", {"parameters": declared}, connection={"headers": {"x-key": "k"}}))
    assert (await toolbox.dispatch("search_tools", {"source": "api"})).data["hits"][0]["required"] == ["X-Area"]
    assert "X-Key" not in (await toolbox.dispatch("describe_tool", '{"id": "api.op"}')).text


async def test_one_name_on_two_servers_reaches_each(mock_servers):
    async with gateway(
        mock_servers, {"west": mock_servers.build_entry("west"), "east": mock_servers.build_entry("east")}, wait=0
    ) as client:
        for side in ("east", "west"):
            assert f"from {side}" in await ask(client, "call_read_tool", id=f"{side}.lookup")
        assert "ambiguous" in await ask(client, "call_read_tool", id="lookup", fails=True)


async def test_a_bad_server_delays_no_other_and_is_named(mock_servers):
    entries = {
        "mute": mock_servers.build_entry("mute", "silent"),
        "quits": mock_servers.build_entry("quits", "exit"),
        "tides": {"command": "no-such-command"},
        "good": mock_servers.build_entry("good"),
    }
    async with gateway(mock_servers, entries, wait=0) as client:
        await ask(client, "call_read_tool", id="good.say_hi")
        down = (await search(client, "tides table"))["unavailable"]
        assert (down["mute"], "code 1" in down["quits"], "no-such-command" in down["tides"]) == ("starting", True, True)
        for tool in ("call_read_tool", "describe_tool"):
            for name in ("tides.next_high", "tides/next_high", "next_high"):
                assert "tides is unavailable: cannot start" in await ask(client, tool, id=name, fails=True)
        assert "tides is unavailable" in await ask(client, "search_tools", query="x", source="tides", fails=True)


async def test_a_dead_server_is_restarted_without_replay(mock_servers):
    async with gateway(mock_servers, {"s": mock_servers.build_entry("s")}, allow="*") as client:
        assert "outcome unknown" in await ask(client, "call_write_tool", id="s.pull_plug", fails=True)
        answers = {await ask(client, "call_read_tool", id="s.say_hi") for _ in range(2)}
    [_, second] = mock_servers.list_pids()
    assert (answers, mock_servers.list_events().count("call pull_plug")) == ({f"say_hi from s in {second}"}, 1)


async def test_search_follows_changed_tools(mock_servers):
    async with gateway(mock_servers, {"s": mock_servers.build_entry("s")}) as client:
        await ask(client, "call_read_tool", id="s.unlock_more")
        assert ids(await search(client, "brew tea")) == ["s.brew_tea"]
        await ask(client, "call_read_tool", id="s.brew_tea")
        await ask(client, "call_read_tool", id="s.unlock_more", fails=True)


async def test_a_denied_tool_is_hidden_and_refused(mock_servers):
    async with gateway(
        mock_servers, {"vault": mock_servers.build_entry("vault")}, allow="*", deny="vault.wipe_all"
    ) as client:
        assert "vault.wipe_all" not in await ask(client, "search_tools", query="wipe all")
        await ask(client, "describe_tool", id="vault.wipe_all", fails=True)
        await ask(client, "call_write_tool", id="vault.wipe_all", fails=True)
    assert "call wipe_all" not in mock_servers.list_events()


async def test_results_pass_through_small(mock_servers):
    async with gateway(mock_servers, {"s": mock_servers.build_entry("s")}, max_bytes=5000) as client:
        [image] = (await client.call_tool("call_read_tool", {"id": "s.picture"})).content
        assert (image.type, image.mime_type, image.data) == ("image", "image/png", "iVBORw0KGgo=")
        weather = await client.call_tool("call_read_tool", {"id": "s.weather", "fields": '["wind"]'})
        assert weather.structured_content == {"wind": 3}
        assert "quota is used up" in await ask(client, "call_read_tool", id="s.fail", fails=True)
        assert await ask(client, "call_read_tool", id="s.echo", arguments='{"text": "hi"}') == "hi"

        rows, note = (
            await client.call_tool("call_read_tool", {"id": "s.rows", "fields": ["id", "owner.name"]})
        ).content
        assert len(rows.text + note.text) <= 5000
        rest = json.loads(note.text.partition("use call_read_tool with ")[2][:-1])
        more = await ask(client, "call_read_tool", id=rest["id"], arguments=json.dumps(rest["arguments"]))
    assert json.loads(rows.text) + json.loads(more) == [{"id": n, "owner": {"name": f"owner {n}"}} for n in range(200)]
    assert mock_servers.list_events().count("call rows") == 1


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_stdio_passes_cancellation_on_and_logs_no_values(mock_servers, tmp_path, mode):
    own = {"command": sys.executable, "args": [*SERVE, str(tmp_path / "servers.json")]}
    mock_servers.write_config(s=mock_servers.build_entry("s", "stubborn", env={"API_KEY": "hunter22"}), gateway=own)
    with (tmp_path / "stderr").open("w") as stderr:
        async with Client(stdio_client(StdioServerParameters(**own), stderr), mode=mode) as client:
            assert await ask(client, "call_read_tool", id="s.echo", arguments={"text": "private"}) == "private"
            await ask(client, "call_read_tool", id="s.fail", fails=True)
            await ask(client, "call_read_tool", id="s.echo", arguments={"text": ["private"]}, fails=True)
            stalled = asyncio.create_task(client.call_tool("call_read_tool", {"id": "s.stall"}))
            await asyncio.to_thread(wait_until, lambda: "call stall" in mock_servers.list_events())
            stalled.cancel()
            await asyncio.to_thread(wait_until, lambda: "cancelled" in mock_servers.list_events())
    log = (tmp_path / "stderr").read_text()
    calls = [(line["id"], line["outcome"]) for line in map(json.loads, log.splitlines()) if line["event"] == "call"]
    assert calls[:3] == [("s.echo", "ok"), ("s.fail", "UpstreamError"), ("s.echo", "ArgumentError")]
    assert (len(calls), "private" in log, "hunter22" in log) == (4, False, False)
    assert (len(mock_servers.list_pids()), mock_servers.count_running()) == (1, 0)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_no_child_and_prints_nothing(mock_servers, number):
    config = mock_servers.write_config(
        s=mock_servers.build_entry("s", "helper"), mute=mock_servers.build_entry("mute", "silent")
    )
    with process(config) as running:
        wait_until(lambda: len(mock_servers.list_pids()) == 3)
        running.send_signal(number)
        assert (running.wait(20), running.stdout.read(), mock_servers.count_running()) == (128 + number, "", 0)
        assert "Traceback" not in running.stderr.read()


async def test_http_serves_mcp_and_json_behind_its_guards(mock_servers):
    config = mock_servers.write_config(s=mock_servers.build_entry("s"), mute=mock_servers.build_entry("mute", "silent"))
    with process(config, "--http", "0", env=os.environ | {"SCHEMAPLANNER_TOKEN": "sesame"}) as running:
        url = next(line["url"] for line in map(json.loads, running.stderr) if "url" in line)
        headers = {"Authorization": "Bearer sesame"}
        async with httpx2.AsyncClient(base_url=url.removesuffix("mcp"), headers=headers, timeout=30) as http:
            for session in range(20):  # all of them during the handshake of `mute`, which never ends
                async with Client(
                    streamable_http_client(url, http_client=http), mode=["auto", "legacy"][session % 2]
                ) as client:
                    assert await ask(client, "call_read_tool", id="s.echo", arguments={"text": "hi"}) == "hi"
            assert len(mock_servers.list_pids()) == 2

            assert (await http.get("healthz")).json()["unavailable"] == {"mute": "starting"}
            assert ids((await http.post("search", json={"query": "say hi"})).json())[0] == "s.say_hi"
            plan = (await http.post("plan", json={"query": "echo", "arguments": {"text": "x"}})).json()
            assert (plan["calls"][0]["id"], plan["calls"][0]["arguments"]) == ("s.echo", {"text": "x"})
            assert (await http.post("call", json={"id": "s.weather", "fields": ["wind"]})).json()["data"] == {"wind": 3}
            for body, status in [({"id": "s.wipe_all"}, 403), ({"id": "s.fail"}, 502), ({"id": 1}, 400), ([], 400)]:
                assert (await http.post("call", json=body)).status_code == status

            assert (await http.get("healthz", headers={"Authorization": ""})).json() == {"status": "ok"}
            assert (await http.post("call", content='{"id": "s.say_hi"}')).status_code == 415
            for route in ("mcp", "call"):
                for header, value, status in [
                    ("Authorization", "Bearer wrong", 401),
                    ("Origin", "http://localhost.example", 403),
                    ("Origin", "null", 403),
                    ("Host", "rebound.example", 421),
                ]:
                    assert (await http.post(route, json={}, headers={header: value})).status_code == status
                assert (await http.post(route, json="x" * 2**22)).status_code == 413
        running.terminate()
        assert (running.wait(20), mock_servers.count_running()) == (143, 0)
        assert all(line.startswith("{") for line in running.stderr)


def test_under_nohup_a_hangup_is_ignored(mock_servers):
    config = mock_servers.write_config(s=mock_servers.build_entry("s"))
    with process(config, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as running:
        assert "ready" in running.stderr.readline()
        running.send_signal(signal.SIGHUP)
        running.stdin.close()
        assert running.wait(20) == 0
