"""`call`, and what `serve` refuses before it starts."""

import json

import pytest
from click.testing import CliRunner

from schemaplanner.cli import main


def run(*arguments, **env):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], env=env)


@pytest.fixture
def document(tmp_path, other_origin):
    operations = {"get": {"operationId": "get"}, "delete": {"operationId": "drop"}}
    path = tmp_path / "api.json"
    path.write_text(
        json.dumps({"openapi": "3.1.0", "servers": [{"url": other_origin.url}], "paths": {"/{id}": operations}})
    )
    return path


def test_a_document_is_called_at_the_base_url_with_secrets_from_the_environment(document, mock):
    mock.reply({"a": 1, "b": {"c": 2, "d": 3}, "e": 4})
    access = ["--base-url", mock.url, "--token-env", "api=T", "--header-env", "X-Key:K"]
    done = run("call", "api.get", "--args", '{"id": 7}', "--fields", "a,b.c", "--from", document, *access, T="t", K="k")
    assert json.loads(done.stdout) == {"a": 1, "b": {"c": 2}}
    [seen] = mock.seen
    assert (seen.line, seen.headers["authorization"], seen.headers["x-key"]) == ("GET /7", "Bearer t", "k")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["api.drop"], "--allow api.drop"),
        (["api.drop", "--allow", "*", "--deny", "*drop"], "deny"),
        (["api.get", "--token-env", "T"], "--base-url"),
        (["api.get", "--token-env", "NOT_SET"], "NOT_SET"),
        (["api.get", "--base-url", "other=http://127.0.0.1"], "one of the APIs: api"),
    ],
)
def test_a_refusal_is_one_line_and_sends_nothing(document, other_origin, arguments, message):
    done = run("call", *arguments, "--args", '{"id": 7}', "--from", document, T="t")
    assert (bool(done.exit_code), done.stdout, other_origin.seen) == (True, "", [])
    assert message in done.stderr
    assert done.stderr.count("\n") == 1


def test_another_base_url_does_not_inherit_a_configs_credentials(document, mock_servers, mock, other_origin):
    config = mock_servers.write_config(api={"openapi": str(document), "baseUrl": other_origin.url, "token": "t"})
    run("call", "api.get", "--args", '{"id": 7}', "--config", config, "--base-url", mock.url)
    assert "authorization" not in mock.seen[0].headers


def test_only_the_server_that_is_called_is_started(mock_servers):
    config = mock_servers.write_config(s=mock_servers.build_entry("s"), other=mock_servers.build_entry("other"))
    assert json.loads(run("call", "s.picture", "--config", config, "--json").stdout)["media"] == [
        {"type": "image/png", "base64": "iVBORw0KGgo="}
    ]
    assert run("call", "s.picture", "--config", config).stdout_bytes == b"\x89PNG\r\n\x1a\n"
    cut = run("call", "s.rows", "--config", config, "--fields", "id", "--max-bytes", 500)
    assert f"items 1 to {len(json.loads(cut.stdout))} of 200; raise --max-bytes" in cut.stderr
    assert (mock_servers.list_pids("other"), mock_servers.count_running()) == ([], 0)


def test_another_interface_needs_a_token(mock_servers):
    done = run(
        "serve", "--config", mock_servers.write_config(), "--http", 0, "--host", "0.0.0.0", SCHEMAPLANNER_TOKEN=""
    )
    assert (done.exit_code, "SCHEMAPLANNER_TOKEN" in done.stderr) == (2, True)


def test_a_mistyped_key_does_not_send_the_call_to_the_documents_server(document, mock_servers, mock, other_origin):
    done = run(
        "call",
        "api.get",
        "--args",
        '{"id": 7}',
        "--from",
        document,
        "--config",
        mock_servers.write_config(API={"baseUrl": mock.url}),
    )
    assert "the one for API names no tool" in done.stderr
    assert not other_origin.seen


def test_a_config_that_lists_only_the_gateway_says_so(mock_servers):
    done = run("list", "--config", mock_servers.write_config(tools={"command": "schemaplanner", "args": ["serve"]}))
    assert "no enabled server" in done.stderr
