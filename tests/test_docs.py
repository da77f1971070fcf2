"""The README and the manual are run, page by page, in a folder that holds a copy of examples/.

- ```python blocks run top to bottom in one namespace.
- In ```console blocks, each `$ schemaplanner ...` line runs, and must print the lines below it, where `...` stands for
  any lines. With no lines below it, it need only succeed. `UPDATE_DOCS=1 pytest tests/test_docs.py` rewrites them.
- On the line before a block, `<!-- not run -->` skips it, and `<!-- file: NAME -->` saves it as a file.
"""

import ast
import asyncio
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import textwrap
import types
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?: *<!-- (?P<mark>[^\n]*?) -->\n+)?( *)```(?P<language>\w*).*\n(?P<body>(?:.*\n)*?)\2```$", re.M)
COMMAND = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<output>(?:(?!\$ ).*\n)*)", re.M)
LINK = re.compile(r'\]\(([^)\s]+)[^)]*\)|(?:src|href)="([^"]+)"')


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SCHEMAPLANNER_CATALOG", raising=False)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    for name in ("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    with socket.socket() as deaf:  # a proxy that refuses everything stands for having no network
        deaf.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        for name, value in {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1,localhost"}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        yield tmp_path


def run_python(code, page, line, module):
    compiled = compile("\n" * line + code, str(page), "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if coroutine := eval(compiled, vars(module)):
        asyncio.run(coroutine)


def shows(shown, printed):
    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown)
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in printed)) is not None


def refreshed(shown, printed):
    """The new output, cut where the old one was."""
    if "..." not in shown:
        return printed
    head, tail = shown.index("..."), shown[::-1].index("...")
    return [*printed[:head], "...", *printed[max(head, len(printed) - tail) :]]


def run_command(match):
    """The command with its output: as on the page if that is still true, or else as it is now."""
    command, shown = match["command"], match["output"].rstrip("\n").splitlines()
    if not re.match(r"(\w+=\S+ )*schemaplanner\b", command):
        return match[0]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, shell=True, encoding="utf-8", timeout=120, **streams)
    fails = any(line.startswith("error:") for line in shown)
    assert bool(done.returncode) == fails, f"$ {command}\n{done.stdout}"
    printed = [line.rstrip() for line in done.stdout.replace(os.getcwd() + os.sep, "").rstrip("\n").splitlines()]
    if not shown or shows(shown, printed):
        return match[0]
    gap = "\n" * match["output"].endswith("\n\n")
    return "".join(f"{line}\n" for line in (f"$ {command}", *refreshed(shown, printed))) + gap


def run_page(page, module):
    """The page's text, with the outputs that its commands give now."""
    text = page.read_text(encoding="utf-8")

    def run(block):
        mark, body = block["mark"] or "", textwrap.dedent(block["body"])
        if mark.startswith("file: "):
            path = Path(mark.removeprefix("file: "))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(body, encoding="utf-8")
        elif mark != "not run" and block["language"] == "python":
            run_python(body, page, text.count("\n", 0, block.start("body")), module)
        elif mark != "not run" and block["language"] == "console":
            body = textwrap.indent(COMMAND.sub(run_command, body), block[2])
            return text[block.start() : block.start("body")] + body + text[block.end("body") : block.end()]
        return block[0]

    return BLOCK.sub(run, text)


@pytest.fixture
def module(monkeypatch):
    monkeypatch.setitem(sys.modules, "page", types.ModuleType("page"))  # type hints are looked up through here
    return sys.modules["page"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_run_and_print_what_the_page_shows(page, folder, module):
    before, now = page.read_text(encoding="utf-8"), run_page(page, module)
    if not os.environ.get("UPDATE_DOCS"):
        assert now == before, "if the new output is right, run UPDATE_DOCS=1 pytest tests/test_docs.py"
    elif now != before:
        page.write_text(now, encoding="utf-8")


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in map("".join, LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page)))):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
                yield link


@pytest.mark.parametrize("page", [*PAGES, ROOT / "examples" / "README.md"], ids=lambda page: page.stem)
def test_relative_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_a_stale_output_a_failing_block_and_a_broken_link_are_noticed(folder, module):
    page = folder / "page.md"
    page.write_text("```console\n$ schemaplanner --help\nUsage: old\n...\n```\n")
    assert "Usage: schemaplanner [OPTIONS] COMMAND [ARGS]...\n...\n```" in run_page(page, module)
    page.write_text("<!-- not run -->\n```python\nskipped\n```\n```python\nx = 0\n```\n```python\n1 / x\n```\n")
    with pytest.raises(ZeroDivisionError):
        run_page(page, module)
    page.write_text("# A `b`\n[ok](#a-b) [ok](examples) [no](#c) ![no](gone.png) [far](https://example.com)")
    assert list(broken_links(page)) == ["#c", "gone.png"]
