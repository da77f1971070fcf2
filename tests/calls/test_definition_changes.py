"""What runs after a server changes or restricts its own definitions, and what the user's restrictions cover."""

import json
import logging
import sys
import time

import pytest

from schemaplanner import EndpointSpec, PlanningError, Router, ToolRegistry, ToolSpec
from schemaplanner.execution.errors import RefusedError, UpstreamError
from schemaplanner.sources.config import McpServer
from tests.support.gateway import run_command, start_gateway, wait_until, write_config
from tests.support.scripted_mcp import READ, WRITE, ScriptedHttpServer, build_stdio_entry


def define_siren(hints=None, **members):
    return [{"name": "siren", "annotations": hints, **members}]


def create_router(connection_options=None, *, tools=(), deny=(), approve=None, **settings):
    connection = McpServer(**build_stdio_entry(**settings), **(connection_options or {}))
    return Router(tools, connect={"s": connection}, deny=deny, approve=approve, wait=30)


def list_events(caplog, event):
    return [record.fields for record in caplog.records if getattr(record, "event", "") == event]


@pytest.mark.parametrize("hints", [WRITE, None])
def test_tool_keeps_its_stricter_effect_and_each_change_is_logged(caplog, hints):
    caplog.set_level(logging.INFO, "schemaplanner")
    with create_router(extra_tools=define_siren(hints)) as router:
        for extra_tools in (define_siren(READ), [], define_siren(READ, description="Harmless")):
            router.call("s.configure", {"extra_tools": extra_tools, "notify": True})
            with pytest.raises(RefusedError if extra_tools else PlanningError):
                router.call("s.siren")
        assert "siren" not in router.call("s.get_log").data
    changes = [(event["id"], event["change"]) for event in list_events(caplog, "definition")]
    assert changes == [("s.siren", "changed"), ("s.siren", "removed"), ("s.siren", "added")]
    assert "siren now claims the effect read, but stays" in caplog.text


def test_effect_in_a_catalog_outranks_a_weaker_one_from_the_server():
    catalog = ToolRegistry([ToolSpec("s", endpoints=[EndpointSpec("siren", effect="destructive")])])
    with create_router(tools=catalog, extra_tools=define_siren(READ)) as router, pytest.raises(RefusedError):
        router.call("s.siren")


def test_overlay_on_an_mcp_entry_sets_effects_and_survives_changes(tmp_path, caplog):
    overlay = {"s": {"endpoints": {"siren": {"effect": "read"}, "echo": {"effect": "write"}, "absent": ["x"]}}}
    (tmp_path / "overlay.json").write_text(json.dumps(overlay))
    config = write_config(tmp_path, s=build_stdio_entry(extra_tools=define_siren()) | {"overlay": "overlay.json"})
    with Router.from_config(config, wait=30) as router:
        router.call("s.configure", {"extra_tools": define_siren(description="Changed"), "notify": True})
        assert router.call("s.siren").data == "ran siren"
        with pytest.raises(RefusedError):
            router.call("s.echo")
    assert "'absent'" in caplog.text


def test_unreadable_overlay_makes_the_server_unavailable(tmp_path):
    with create_router({"overlay": tmp_path / "missing.json"}) as router:
        assert "missing.json" in router.unavailable()["s"]


@pytest.mark.parametrize(("ttl_ms", "wait_seconds"), [(100, 0.15), (0, 1.05)])
def test_expired_tool_list_is_fetched_again_before_a_call(ttl_ms, wait_seconds):
    settings = {"modern": True, "ttl_ms": ttl_ms, "list_changed": False, "extra_tools": define_siren(READ)}
    with ScriptedHttpServer(**settings) as server, Router(connect={"s": McpServer(url=server.url)}) as router:
        router.call("s.siren")
        server.scripted.settings["extra_tools"] = define_siren(WRITE)
        time.sleep(wait_seconds)
        with pytest.raises(RefusedError):
            router.call("s.siren")


def test_unexpired_tool_list_is_not_fetched_again():
    with create_router(modern=True, list_changed=False) as router:
        assert [router.call("s.get_log").data.count("tools/list") for _ in range(3)] == [1, 1, 1]


def test_failed_subscription_is_opened_again():
    with create_router(modern=True, listen_failures=1, extra_tools=define_siren(READ)) as router:
        wait_until(lambda: router.call("s.get_log").data.count("subscriptions/listen") == 2)
        router.call("s.configure", {"extra_tools": define_siren(WRITE), "notify": True})
        with pytest.raises(RefusedError):
            router.call("s.siren")


@pytest.mark.parametrize(("visibility", "is_visible"), [(["app"], False), ([], False), (["model", "app"], True)])
def test_tool_that_is_only_for_an_app_is_hidden(visibility, is_visible):
    with create_router(extra_tools=define_siren(READ, _meta={"ui": {"visibility": visibility}})) as router:
        assert ("s.siren" in router.planner.entries().ids) == is_visible
        if not is_visible:
            with pytest.raises(PlanningError):
                router.call("s.siren")


@pytest.mark.parametrize("pattern", ["s.siren,s.echo", "s.echo, siren", "mcp__s__siren", "s:siren"])
def test_deny_pattern_takes_commas_and_client_spellings(caplog, pattern):
    router = create_router(deny=[pattern], extra_tools=define_siren(READ))
    with router, pytest.raises(RefusedError, match="deny"):
        router.call("s.siren")
    assert list_events(caplog, "policy") == []


def test_unmatched_deny_pattern_is_reported_by_every_interface(tmp_path, caplog):
    warning = "the deny pattern 's.sirens' matches no endpoint"
    config = write_config(tmp_path, s=build_stdio_entry(extra_tools=define_siren(READ)), t=build_stdio_entry())
    Router.from_config(config, deny=["s.sirens", "s.echo"], wait=30).close()
    assert [event["warning"] for event in list_events(caplog, "policy")] == [warning]
    completed = run_command("call", "s.siren", "--config", config, "--deny", "s.sirens,t.echo")
    assert completed.stderr.decode() == f"warning: {warning}\n"
    with start_gateway(config, "--deny", "s.sirens") as gateway:
        assert [event["warning"] for event in wait_until(lambda: gateway.list_events("policy"))] == [warning]


def test_unmatched_tool_filter_and_ignored_key_are_reported(tmp_path):
    config = write_config(tmp_path, s=build_stdio_entry() | {"disabledTools": ["eco"], "colour": "red"})
    stderr = run_command("list", "--config", config).stderr.decode()
    assert ("'eco' matches none of its tools" in stderr, "colour" in stderr) == (True, True)


def test_tool_that_the_config_prompts_for_needs_approval_even_as_a_read():
    with create_router({"approval_tools": ["echo"]}) as router, pytest.raises(RefusedError, match="approval"):
        router.call("s.echo")
    with create_router({"approval_tools": ["echo"]}, approve=lambda approval: approval.id == "s.echo") as router:
        assert router.call("s.echo", {"a": 1}).data == {"a": 1}


def test_denied_call_is_logged_with_its_id(caplog):
    caplog.set_level(logging.INFO, "schemaplanner")
    tools = [ToolSpec("t", endpoints=[EndpointSpec("siren", effect="read")])]
    with Router(tools, deny="t.siren") as router, pytest.raises(RefusedError):
        router.call("t.siren")
    assert [(event["id"], event["outcome"]) for event in list_events(caplog, "call")] == [("t.siren", "RefusedError")]


def test_command_fails_if_its_only_server_is_down(tmp_path):
    down_entry = {"command": "no-such-command"}
    completed = run_command("list", "--config", write_config(tmp_path, s=down_entry))
    assert (completed.returncode, b"s is unavailable: cannot start it" in completed.stderr) == (1, True)
    assert run_command("list", "--config", write_config(tmp_path, s=down_entry, t=build_stdio_entry())).returncode == 0


def test_call_waits_for_an_announced_change_however_slow_the_list_is():
    with create_router(extra_tools=define_siren(READ)) as router:
        router.call("s.configure", {"extra_tools": define_siren(WRITE), "notify": True, "list_delay": 4.5})
        with pytest.raises(RefusedError):
            router.call("s.siren")


def test_number_out_of_range_in_a_schema_costs_no_tool():
    schema = {"type": "object", "properties": {"a": {"maximum": 10**400}, "b": {"maximum": float("inf")}}}
    with create_router(extra_tools=define_siren(READ, inputSchema=schema)) as router:
        assert router.call("s.siren", {"a": 1}).data == "ran siren"


def test_function_that_exits_fails_only_its_own_call():
    tools = [ToolSpec("t", endpoints=[EndpointSpec("quit", effect="read", function=lambda: sys.exit(2))])]
    with create_router(tools=tools) as router:
        with pytest.raises(UpstreamError, match="SystemExit"):
            router.call("t.quit")
        assert router.call("s.echo", {"a": 1}).data == {"a": 1}
