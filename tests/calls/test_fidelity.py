"""Seeded properties over every transport and interface: data arrives as it was sent, and secrets never arrive."""

import base64
import html
import json
import logging
import random
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import quote, quote_plus

import pytest

from schemaplanner import CallError, Router, load
from schemaplanner.auth.secrets import list_secrets
from schemaplanner.json_codec import decode_json, encode_json
from schemaplanner.sources.config import Api, McpServer
from tests.support.gateway import (
    Number,
    format_exact,
    parse_exact,
    run_command,
    start_gateway,
    wait_until,
    write_config,
)
from tests.support.http_mock import EchoServer
from tests.support.scripted_mcp import ScriptedHttpServer, build_output, build_stdio_entry, build_text_output

MCP_KEYS = ["stdio", "json", "stream", "sse"]
INTERFACES = ["python", "command", "mcp_stdio", "mcp_http", "rest"]
SECRET = "zq9X/7Lm+K2 w&Vr8="
TEXT_PIECES = [
    *[
        "a",
        "é",
        "😀",
        "中",
        '"',
        "\\",
        "/",
        "%",
        "+",
        "&",
        "<",
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "1.10",
        "null",
        "NaN",
        "data:",
    ],
    *" \n\r\t\0\x1b\x7f\x85\u2028\ufeff",
]
JSON_FILES = ['{\n  "version": 1.10, "a": 1, "a": 2\n}', '[1, 2.50,\r\n "\\u00e9"]\n', "{}", "\ufeff[1e5]"]


def generate_text(generator):
    if generator.random() < 0.3:
        return generator.choice(JSON_FILES)
    return "".join(generator.choices(TEXT_PIECES, k=generator.randint(1, 30)))


def generate_number(generator):
    def generate_digits(max_count):
        return "".join(generator.choices("0123456789", k=generator.randint(1, max_count)))

    fraction = generator.choice(["", f".{generate_digits(3)}", f".{generate_digits(25)}"])
    exponent = generator.choice(["", "", f"e{generate_digits(2)}", f"E-{generate_digits(3)}", "e+400"])
    return Number(
        f"{generator.choice(['', '-'])}{int(generate_digits(generator.choice([2, 30]))) + 1}{fraction}{exponent}"
    )


def build_document():
    def declare_body(media_type):
        return {"requestBody": {"content": {media_type: {}}}}

    parameters = [{"name": name, "in": "query"} for name in ("status", "link", "type")]
    paths = {
        "/json": {"post": {"operationId": "echo", **declare_body("application/json")}},
        "/bytes": {
            "post": {"operationId": "emit", "parameters": parameters, **declare_body("application/octet-stream")}
        },
    }
    return {"openapi": "3.1.0", "paths": paths}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fidelity")
    (directory / "api.json").write_text(json.dumps(build_document()))
    with ExitStack() as stack:
        entries = {"stdio": build_stdio_entry() | {"env": {"SERVICE_TOKEN": SECRET, "MODE": "production"}}}
        for mode in MCP_KEYS[1:]:
            entries[mode] = {"url": stack.enter_context(ScriptedHttpServer(mode)).url, "headers": {"X-Api-Key": SECRET}}
        entries["api"] = {"openapi": "api.json", "baseUrl": stack.enter_context(EchoServer()).url, "token": SECRET}
        yield write_config(directory, **entries)


def create_outcome(text=None, data=None, media=(), output=""):
    """What one interface gave: the data as text and as JSON, the bytes of the media, and all that it printed."""
    return SimpleNamespace(text=text, data=data, media=list(media), output=output)


def convert_result_json(result, output):
    """Return the outcome for the JSON form of a result, or of an error."""
    media = [base64.b64decode(item["base64"]) for item in result.get("media", ())]
    data = result.get("data")
    text = result.get("source_text") or (data if type(data) is str else format_exact(data))
    return create_outcome(text, data, media, output)


@pytest.fixture(params=INTERFACES)
def interface(request, config, caplog):
    """`call(id, arguments)` returns an outcome, and `read_log()` ends the interface and returns what it logged."""
    caplog.set_level(logging.DEBUG)
    with ExitStack() as stack:
        if request.param == "python":
            router = stack.enter_context(Router.from_config(config, allow="*", wait=60))
        elif request.param != "command":
            over_http = request.param != "mcp_stdio"
            gateway = stack.enter_context(start_gateway(config, "--allow", "*", over_http=over_http))

        def call(endpoint_id, arguments):
            if request.param == "python":
                try:
                    result = router.call(endpoint_id, decode_json(format_exact(arguments)))
                except CallError as error:
                    return create_outcome(output=f"{error} {error.result!r}")
                data, media = parse_exact(encode_json(result.data)), (item.data for item in result.media)
                return create_outcome(result.format_data(), data, media, f"{result!r} {result.text()}")
            if request.param == "command":
                options = ["--args", "@-", "--config", config, "--allow", "*"]
                completed = run_command("call", endpoint_id, *options, input=format_exact(arguments).encode())
                text = completed.stdout.decode(errors="replace")
                data = parse_exact(text) if endpoint_id.endswith("echo") else None
                return create_outcome(text, data, [completed.stdout], text + completed.stderr.decode())
            if request.param == "rest":
                result = gateway.post_json("call", id=endpoint_id, arguments=arguments)
                return convert_result_json(result, str(result))
            result = gateway.call_tool("call_write_tool", id=endpoint_id, arguments=arguments)
            block = result["content"][0]
            blocks = [item.get("resource", item) for item in result["content"]]
            media = [base64.b64decode(item.get("blob") or item["data"]) for item in blocks if "text" not in item]
            data = parse_exact(block["text"]) if endpoint_id.endswith("echo") else None
            assert data is None or result.get("structuredContent", data) == data
            return create_outcome(block.get("text"), data, media, str(result))

        def read_log():
            stack.close()
            return caplog.text if request.param in ("python", "command") else b"".join(gateway.log_lines).decode()

        # Starting a process for each sample is slow, so the command line gets fewer transports and samples.
        is_command = request.param == "command"
        keys, sample_count = (["stdio", "api"], 1) if is_command else ([*MCP_KEYS, "api"], 12)
        if request.param not in ("python", "command"):
            wait_until(lambda: len(gateway.list_events("source")) == len(keys))
        yield SimpleNamespace(call=call, read_log=read_log, keys=keys, sample_count=sample_count)


def emit_bytes(interface, key, data, media_type, **arguments):
    encoded = base64.b64encode(data).decode()
    if key == "api":
        return interface.call("api.emit", {"body": f"data:;base64,{encoded}", "type": media_type, **arguments})
    block = {"type": "resource", "resource": {"uri": "file:///a", "mimeType": media_type, "blob": encoded}}
    return interface.call(f"{key}.emit", build_output(result={"content": [block]}))


def emit_text(interface, key, text):
    if key == "api":
        return emit_bytes(interface, key, text.encode(), "text/plain")
    return interface.call(f"{key}.emit", build_text_output(text))


def test_text_bytes_and_numbers_arrive_unchanged(interface):
    generator = random.Random(14)
    for key in interface.keys:
        for _ in range(interface.sample_count):
            value = {
                "texts": {generate_text(generator): generate_text(generator) for _ in range(8)},
                "numbers": [generate_number(generator) for _ in range(30)],
            }
            assert interface.call(f"{key}.echo", {"body": value} if key == "api" else value).data == value
            text = generate_text(generator)
            assert emit_text(interface, key, text).text == text
            data = b"\xff" + generator.randbytes(generator.randint(0, 200))
            assert emit_bytes(interface, key, data, "application/octet-stream").media == [data]


def test_values_pass_through_a_python_function_unchanged():
    def echo(value):
        return value

    def get_bytes() -> bytes:
        return data

    generator = random.Random(14)
    with Router(load([echo, get_bytes]), allow="*") as router:
        for _ in range(50):
            value, data = [generate_text(generator), generate_number(generator)], generator.randbytes(20)
            assert parse_exact(router.call("echo", {"value": decode_json(format_exact(value))}).text()) == value
            assert router.call("get_bytes").media[0].data == data


SECRET_SPELLINGS = [
    SECRET,
    quote(SECRET),
    quote_plus(SECRET),
    quote(quote(SECRET, safe="")),
    quote(SECRET, safe="").replace("%2F", "%2f"),
    html.escape(SECRET),
    json.dumps(SECRET).replace("/", "\\/"),
    base64.b64encode(SECRET.encode()).decode(),
    base64.b64encode(f"user:{SECRET}".encode()).decode(),
]


def test_planted_secrets_appear_in_no_result_link_error_or_log(interface):
    generator = random.Random(14)
    outputs = []
    for key in interface.keys:
        for spelling in generator.sample(SECRET_SPELLINGS, min(interface.sample_count, len(SECRET_SPELLINGS))):
            text = f"{'x' * generator.randint(0, 1500)} production {spelling} end"
            outcomes = [emit_text(interface, key, text)]
            assert " production " in outcomes[0].text
            assert "do not write it back" in outcomes[0].output
            file_outcome = emit_bytes(interface, key, b"\xff" + text.encode(), "application/octet-stream")
            assert spelling.encode() not in file_outcome.media[0]
            if key == "api":
                link = f'</x?page=2&api_key={quote(SECRET, safe="")}>; rel="next"'
                outcomes += [
                    emit_bytes(interface, key, json.dumps({text: [text]}).encode(), "application/json", link=link),
                    emit_bytes(interface, key, text.encode(), "text/html", status=Number(401)),
                ]
            else:
                outputs_to_emit = [
                    build_output(result={"content": [], "structuredContent": {text: [text]}, "_meta": {"a": text}}),
                    build_text_output(text, isError=True),
                    build_output(error={"code": 1, "message": text, "data": [text]}),
                ]
                outcomes += [interface.call(f"{key}.emit", output) for output in outputs_to_emit]
            outputs += [outcome.output for outcome in outcomes]
            assert [outcome.output for outcome in outcomes if spelling in outcome.output] == []
    assert not any("zq9X" in output for output in (*outputs, interface.read_log()))


@pytest.mark.parametrize(
    ("connection", "expected"),
    [
        (
            McpServer(env={"GITHUB_PERSONAL_ACCESS_TOKEN": "abcd", "PGPASSWORD": "hunter", "dbPass": "sesame"}),
            "abcd hunter sesame",
        ),
        (McpServer(env={"DATABASE_URL": "postgres://app:p%40ss@db/app"}), "app:p%40ss p%40ss app:p@ss p@ss"),
        (McpServer(env={"CONN": "Server=db;Password=hunter22;"}), "hunter22"),
        (McpServer(env={"HEADERS": '{"Authorization": "Bearer abcd", "Version": "2022-06-28"}'}), "abcd"),
        (
            McpServer(env={"ANYTHING": "f3a9c1d07b5e42aa", "NAME": "ghp_a1b2c3d4e5f6g7h8"}),
            "f3a9c1d07b5e42aa ghp_a1b2c3d4e5f6g7h8",
        ),
        (
            McpServer(args=["--api-key", "abcd", "--token=efgh", "-e", "MY_SECRET=ijkl", "--port", "8080"]),
            "abcd efgh ijkl",
        ),
        (McpServer(args=["--header", "Authorization: Bearer abcd", "-c", "run --password sesame"]), "abcd sesame"),
        (
            McpServer(url="https://h.example/s/a1B2c3D4e5F6g7H8i9J0k1/mcp?apiKey=abcd&profile=work"),
            "a1B2c3D4e5F6g7H8i9J0k1 abcd",
        ),
        (Api(headers={"Cookie": "theme=dark; sid=abcdefgh", "X-Tenant": "acme-corporation"}), "abcdefgh"),
        (McpServer(env={"COSMOS_PRIMARY_KEY": "/kq/3JalrXUtnFEMI7K7MDENG=="}), "/kq/3JalrXUtnFEMI7K7MDENG"),
        (
            McpServer(env={"DBPASS": "hunter", "PASSWORD_DB": "sesame", "DSN": "u:abcd@tcp(db:3306)/x"}),
            "hunter sesame abcd",
        ),
        (McpServer(env={"GITHUB_TOKEN_ORG": "f3a9c1d07b5e42aa"}, args=["-u", "ann:sesame"]), "f3a9c1d07b5e42aa sesame"),
        (Api(token="Basic YW5uOnNlc2FtZQ=="), "YW5uOnNlc2FtZQ== ann:sesame sesame"),
    ],
)
def test_secrets_are_found_in_each_kind_of_setting(connection, expected):
    assert list_secrets(connection) >= set(expected.split())
    assert not list_secrets(connection) & {"2022-06-28", "8080", "work", "dark", "acme-corporation", "app", "ann"}


def test_ordinary_settings_are_not_secrets(monkeypatch):
    monkeypatch.setattr("os.environ", {})
    env = {
        "NODE_ENV": "production",
        "DATA_DIR": "/var/lib/data",
        "TOKEN_FILE": "token.json",
        "GOOGLE_APPLICATION_CREDENTIALS": "/home/me/key.json",
        "AUTH_MODE": "interactive",
        "USE_AUTH": "true",
        "MAX_TOKENS": "4096",
        "JIRA_PROJECT_KEY": "ACME",
        "GIT_AUTHOR_NAME": "Ann Lee",
        "LLM": "claude-3-5-sonnet-20241022",
        "AZURE_TENANT_ID": "0b1c2d3e-4f5a-6b7c-8d9e-0f1a2b3c4d5e",
        "API_URL": "https://api.example.com/v2/items?format=json",
        "AWS_REGION": "eu-west-1",
        "KEYBOARD": "dvorak",
        "PWD": "/data1/project",
        "MONGODB_URI": "mongodb://db/app?authSource=admin",
        "SESSION_STORE": "redis",
        "TOKEN_EXPIRY": "3600",
        "KEY_VAULT": "production",
        "JIRA_KEY": "PROJ",
        "CREDENTIALS": "credentials.json",
        "SLACK_CHANNEL": "C04AB12CD3E",
        "AZURE_SUBSCRIPTION": "0b1c2d3e-4f5a-6b7c-8d9e-0f1a2b3c4d5e",
        "BASE": "https://api.example.com/accounts/f3a9c1d07b5e42aaf3a9c1d07b5e42aa",
    }
    args = ["-y", "@scope/server-filesystem@2026.1.14", "/tmp/tmpa1b2c3d4/notes", "--key-file", "my.pem"]
    args += ["--save-session", "--headless"]
    assert list_secrets(McpServer(command="npx", args=args, env=env)) == set()


def test_short_secret_is_redacted_only_as_a_whole_word(api, mock):
    mock.reply({"a": "a demo key", "b": "demonstration", "c": "x%3Ddemo"})
    assert api("GET /x", connection={"token": "demo"}).call("api.op").data == {
        "a": "a *** key",
        "b": "demonstration",
        "c": "x%3D***",
    }
