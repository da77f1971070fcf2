import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

from schemaplanner import SchemaPlanner, ToolRegistry, load
from schemaplanner.cli import main

SOURCES = Path(__file__).parents[2] / "examples" / "sources"
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
SCHEMA = {"properties": {MARKUP: {}}, "required": [MARKUP]}
HOSTILE = {"servers": [{"name": MARKUP, "tools": [{"name": "zebra\u202e", "title": MARKUP, "inputSchema": SCHEMA}]}]}


@pytest.fixture(scope="module")
def planner():
    return SchemaPlanner(ToolRegistry(load(SOURCES) + load(HOSTILE)))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    hostile = tmp_path_factory.mktemp("explore") / "hostile.json"
    hostile.write_text(json.dumps(HOSTILE))
    command = [sys.executable, "-m", "schemaplanner", "explore", "--from", SOURCES, "--from", hostile]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A test run in the background hands its children an ignored SIGINT.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, env=os.environ | {"SCHEMAPLANNER_CATALOG": ""}, **options) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.communicate(timeout=20)[1], server.returncode) == ("", 0)


@pytest.fixture(scope="module")
def client(url):
    with httpx2.Client(base_url=url, trust_env=False, timeout=30) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("SCHEMAPLANNER_REQUIRE_BROWSER") else pytest.skip)("no chromium on PATH")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser, url):
    """The page, which must raise no error, break no policy and load nothing from elsewhere."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
    page.goto(url)
    yield page
    page.close()
    assert faults == []


def test_a_request_shows_the_planners_hits_their_parts_and_the_plan(page, planner):
    query = "get the status and total of order 1042"
    hits, call = planner.search(query, k=16).hits, planner.plan(query).calls[0]
    page.fill("#query", query)
    expect(page.locator("#hits code")).to_have_text([hit.id for hit in hits[:8]])
    expect(page.locator("#detail h2")).to_have_text(call.id)
    expect(page.locator("#detail .chips code")).to_have_text(list(call.fields))
    expect(page.locator("#detail")).to_contain_text("order_id1042")
    points = [abs(part.points) for part in planner.explain(query, call.id).parts if part.points]
    widths = page.locator("#hits li:first-child .bar span").evaluate_all(
        "all => all.map(s => parseFloat(s.style.width))"
    )
    assert [width / sum(widths) for width in widths] == pytest.approx([p / sum(points) for p in points], abs=0.001)

    page.click("#next")
    expect(page.locator("#hits code")).to_have_text([hit.id for hit in hits[8:]])
    page.reload()
    expect(page.locator("#detail h2")).to_have_text(call.id)


def test_detail_shows_unbound_constraints_and_alternatives(page, planner):
    query = "list the orders of customer 77"
    page.fill("#query", query)
    expect(page.locator("#detail")).to_contain_text("No argument or field expresses “of customer 77”")
    expect(page.locator("#detail")).to_contain_text(f"nearly as likely: {planner.plan(query).alternatives[0]}")


def test_any_endpoint_can_be_asked_why_it_lost(page, planner):
    query = "cancel my late order"
    first, second = planner.search(query, k=2).hits
    page.fill("#query", query)
    page.locator("#hits button").nth(1).click()
    expect(page.locator("#detail")).to_contain_text(f"{first.score - second.score:,} points behind {first.id}")
    page.fill("#expected", "translate_text")
    page.press("#expected", "Enter")
    expect(page.locator("#detail")).to_contain_text("Nothing in the request matches it")
    expect(page.locator("#detail .missing")).to_have_count(2)
    page.fill("#expected", "nonesuch")
    page.press("#expected", "Enter")
    expect(page.locator("#error")).to_contain_text("nonesuch")


def test_filters_arguments_and_doubts_reach_the_page(page):
    page.fill("#query", "qqqqxx")
    expect(page.locator("#verdict")).to_contain_text(re.compile("not confident.*qqqqxx.*helpdesk, office, shop"))
    page.fill("#query", "ticket")
    page.select_option("#effect", "destructive")
    page.select_option("#source", "helpdesk")
    expect(page.locator("#hits .badge")).to_have_text(["destructive"] * 2)
    page.fill("#arguments", "{")
    expect(page.locator("#error")).to_contain_text("must be a JSON object")
    page.fill("#arguments", '{"ticket_id": 9007199254740993}')
    expect(page.locator("#detail")).to_contain_text("9007199254740993")
    expect(page.locator("#error")).to_be_hidden()


def test_catalog_text_stays_text(page):
    page.fill("#query", "zebra")
    expect(page.locator("#detail h2")).to_have_text(f"{MARKUP}.zebra\\u202e")
    expect(page.locator("#detail td code")).to_have_text(MARKUP)
    assert page.locator("main img, main b, select b").count() == 0
    assert page.title() == "schemaplanner explore"


def test_other_sites_are_refused(client):
    assert "default-src 'none'" in client.get("/").headers["content-security-policy"]
    assert client.post("/api/catalog", json={}).status_code == 200
    assert client.post("/api/catalog", json={}, headers={"Host": "rebound.example.com"}).status_code == 400
    assert client.post("/api/catalog", json={}, headers={"Origin": "https://example.com"}).status_code == 403


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/api/hits", b"{", 400),
        ("/api/hits", b'{"query": "\xff"}', 400),
        ("/api/hits", b'{"offset": -1}', 400),
        ("/api/hits", b'{"sources": ["payroll"]}', 400),
        ("/api/hits", b" " * (2**20 + 1), 413),
        ("/api/call", b"{}", 404),
    ],
    ids=range(6),
)
def test_a_bad_question_gets_a_message(client, path, body, status):
    response = client.post(path, content=body)
    assert (response.status_code, list(response.json())) == (status, ["error"])


def test_only_the_pages_own_files_are_served(client):
    assert [client.get(path).status_code for path in ("/page.js", "/%2e%2e/server.py")] == [200, 404]


def test_a_taken_port_is_one_line(url):
    result = CliRunner().invoke(main, ["explore", "--port", url.rpartition(":")[2].strip("/"), "--from", str(SOURCES)])
    assert result.exit_code == 1 and "is taken" in result.stderr
