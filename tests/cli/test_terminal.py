"""Errors, pipes, signals and hostile text."""

import json
import os
import pty
import signal
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from schemaplanner.cli.output import print_table

COMMAND = [sys.executable, "-m", "schemaplanner"]
FROM = "--from examples/sources"
HOSTILE = "[bold red]x[/] \x1b[2J\x1b]0;title\x07 \x9b31m \u202egnp.exe\u2066 \r\nerror: forged \U000e0041"


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("serch x", 2, "no command is called 'serch'"),
        (f"search {FROM}", 2, "give a QUERY"),
        (f"explain order {FROM}", 2, "and then an ID"),
        (f"search x --bogus {FROM}", 2, "`schemaplanner search --help`"),
        (f"search x -k 0 {FROM}", 2, "-k"),
        (f"search x --effect safe {FROM}", 2, "destructive"),
        (f"plan x --args [1] {FROM}", 2, "give a JSON object"),
        (f"plan x --args @absent.json {FROM}", 1, "absent.json"),
        ("search x --from shop=", 2, "NAME=SOURCE"),
        ("search x --overlay o.yaml", 2, "--overlay applies to --from"),
        ("search x", 1, "no sources: give --from"),
        ("search x --from absent.json", 1, "absent.json"),
        ("search x --catalog absent.db", 1, "schemaplanner add"),
        (f"search x {FROM} {FROM}/shop.yaml", 1, "2 sources are called 'shop'"),
        (f"search x --source payroll {FROM}", 1, "helpdesk, office, shop"),
        (f"describe getOrdr {FROM}", 1, "getOrdr"),
        (f"describe getOrder --under price {FROM}", 2, "its outer fields are: customer"),
        ("eval examples/sources", 1, "queries.jsonl"),
        ("eval absent", 2, "does not exist"),
    ],
)
def test_bad_input_gets_one_line_and_a_failing_status(run, line, status, words):
    result = run(line, status)
    (message,) = result.stderr.splitlines()
    assert message.startswith("error: ") and words in message
    assert result.stdout == "" and not Path("absent.db").exists()


def test_a_fault_of_our_own_is_one_line_unless_debugging(run, monkeypatch):
    monkeypatch.setattr("schemaplanner.load", lambda *_, **__: 1 / 0)
    assert run(f"list {FROM}", 1).stderr.startswith("error: unexpected ZeroDivisionError")
    monkeypatch.setenv("SCHEMAPLANNER_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        run(f"list {FROM}")


def test_every_listed_command_has_help(run):
    names = [line.split()[0] for line in run("--help").stdout.partition("Commands:\n")[2].splitlines()]
    assert len(names) == 11
    for name in names:
        assert run(f"{name} --help").stdout.startswith(f"Usage: schemaplanner {name} ")


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", {"numpy", "rich", "msgspec", "schemaplanner.cli.options"}),
        (
            "search email",
            {"rich", "yaml", "httpx2", "mcp", "anyio", "schemaplanner.sources", "schemaplanner.providers"},
        ),
    ],
)
def test_quick_commands_import_nothing_heavy(run, line, unwanted):
    run("add examples/sources/office.json")
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import schemaplanner.cli as c; c.main()"
    done = subprocess.run([sys.executable, "-c", script, *line.split()], capture_output=True, text=True, check=True)
    modules = set(done.stdout.splitlines()[-1].split())
    assert "click" in modules and not modules & unwanted


def test_a_closed_pipe_ends_the_command_quietly(run):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "list", *FROM.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_long_load_shows_a_bar_on_a_terminal_and_ctrl_c_ends_it_with_one_line(run):
    screen, terminal = pty.openpty()
    options = {"stdin": subprocess.PIPE, "stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
    # A test run in the background hands its children an ignored SIGINT.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*COMMAND, "list", "--from", "-"], **options) as process:
        os.close(terminal)
        shown = b""
        while b"Loading" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while b"interrupted" not in shown:
            shown += os.read(screen, 4096)
        assert process.wait() == 130
    os.close(screen)
    assert b"Traceback" not in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")  # the cursor is back


@pytest.mark.parametrize("command", ["search evil", "plan evil", "explain evil", "describe", "list", "list nowhere"])
@pytest.mark.parametrize("mode", ["", "--json"])
def test_catalog_text_stays_text(run, command, mode):
    schema = {"properties": {HOSTILE: {"description": HOSTILE, "enum": [HOSTILE]}}, "required": [HOSTILE]}
    tool = {"name": "evil", "description": HOSTILE, "inputSchema": schema, "outputSchema": schema}
    Path("t.json").write_text(json.dumps({"servers": [{"name": HOSTILE, "tools": [tool, tool]}]}))
    name = "evil" if command.startswith(("explain", "describe")) else ""
    result = run(f"{command} {name} --from t.json {mode}", int("nowhere" in command), color=True)
    text = result.output
    for style in ("\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[31m", "\x1b[33m"):
        text = text.replace(style, "")
    assert "[bold red]x[/]" in text
    assert {character for character in text if unicodedata.category(character)[0] == "C"} == {"\n"}
    assert not any(line.startswith("error: forged") for line in result.stderr.splitlines())
    if mode and "nowhere" not in command:
        assert json.dumps(HOSTILE)[1:40] in json.dumps(json.loads(result.stdout))


def test_a_terminal_that_lacks_a_character_gets_an_escape_and_json_stays_utf8(run):
    Path("t.json").write_text(json.dumps([{"name": "库存", "inputSchema": {}}]))
    options = {"env": os.environ | {"PYTHONIOENCODING": "latin-1"}}
    assert rb"t.\u5e93\u5b58" in subprocess.check_output([*COMMAND, "list", "--from", "t.json"], **options)
    assert "t.库存" in subprocess.check_output([*COMMAND, "list", "--from", "t.json", "--json"], **options).decode()


def test_columns_line_up_past_wide_characters_and_only_a_terminal_cuts_the_last(capsys, monkeypatch):
    rows = [("库存", 1200, "x" * 60), ("stock", 3, "short")]
    print_table(("id", "n", "text"), rows, right={"n"})
    assert capsys.readouterr().out.splitlines()[1:] == ["库存   1,200  " + "x" * 60, "stock      3  short"]
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table(("id", "n", "text"), rows, right={"n"})
    assert capsys.readouterr().out.splitlines()[1] == "库存   1,200  " + "x" * 25 + "…"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        (f"list {FROM} >&-", 1, "standard output is closed"),
        (f"list {FROM} 2>&-", 0, ""),
        ("list --from - <&-", 1, "empty"),
    ],
)
def test_a_closed_stream_is_no_surprise(run, line, status, message):
    done = subprocess.run(["sh", "-c", f'"$@" {line}', "sh", *COMMAND], capture_output=True, text=True)
    assert done.returncode == status and message in done.stderr and "unexpected" not in done.stderr
