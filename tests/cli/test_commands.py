import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from schemaplanner import PlanRequest, SchemaPlanner, ToolRegistry, load
from schemaplanner.model.results import to_json_value

FROM = "--from examples/sources"


@pytest.fixture
def planner(run):
    return SchemaPlanner(ToolRegistry(load("examples/sources")))


@pytest.mark.parametrize("mode", ["", "--no-index"])
def test_json_is_the_python_result(data, planner, mode):
    request = PlanRequest("an order", ["total"], {"order_id": 7}, ["shop"], ["shop.getInvoice"], 2, ["shop"], ["read"])
    line = f"""'an order' --concept total --args '{{"order_id": 7}}' --prefer-tool shop {mode} {FROM}"""
    line += " --prefer-endpoint shop.getInvoice --source shop --effect read"
    assert data(f"search {line} -k 3 --offset 1") == to_json_value(planner.search(request, 3, 1))
    assert data(f"plan {line} --max-calls 2") == to_json_value(planner.plan(request))
    assert data(f"explain {line} getOrder") == to_json_value(planner.explain(request, "shop.getOrder"))


def test_plan_reports_unbound_constraints_and_alternatives(data):
    result = data(f"plan 'list the orders of customer 77' {FROM}")
    assert result["calls"][0]["unbound_constraints"] == ["of customer 77"]
    assert (result["ambiguous"], result["alternatives"][0]) == (True, "shop.listCustomerOrders")


def test_no_index_reaches_the_planner(run, monkeypatch):
    modes = []

    class Spy(SchemaPlanner):
        def __init__(self, registry, candidate_index=True, visible=None):
            super().__init__(registry, candidate_index, visible)
            self.mode = candidate_index

        def search(self, *arguments, **options):
            modes.append(self.mode)
            return super().search(*arguments, **options)

    monkeypatch.setattr("schemaplanner.SchemaPlanner", Spy)
    run(f"search order {FROM}")
    run(f"search order {FROM} --no-index")
    assert modes == [True, False]


class Embeddings(BaseHTTPRequestHandler):
    """To this model, `qqqqxx` means `translate`."""

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        vectors = [[1, 0] if "qqqqxx" in text or "translate" in text.lower() else [0, 1] for text in texts]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)]}).encode())


def test_a_model_finds_what_no_word_does_and_the_table_says_so(run):
    with HTTPServer(("127.0.0.1", 0), Embeddings) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            options = f"{FROM} --model http://127.0.0.1:{server.server_port}/v1#toy"
            header, first = run(f"search qqqqxx {options}").stdout.splitlines()[:2]
            assert (header.split()[2], first.split()[2:4]) == ("stage", ["semantic", "office.translate_text"])
            assert "similarity of meaning" in run(f"explain qqqqxx translate_text {options}").stdout
        finally:
            server.shutdown()


def test_a_query_needs_no_quotes(data):
    assert data(f"search cancel order {FROM}") == data(f"search 'cancel order' {FROM}")


def test_pages_are_numbered_on_and_say_how_to_get_the_next(run, planner):
    result = planner.search("order", k=4)
    header, *rows, footer = run(f"search order -k 2 --offset 2 {FROM}").stdout.splitlines()[:4]
    assert header.split() == ["#", "score", "id", "effect", "summary"]
    assert [row.split()[0:3:2] for row in rows] == [["3", result.hits[2].id], ["4", result.hits[3].id]]
    assert footer == f"3-4 of {result.total}; --offset 4 shows more."
    assert f"has {result.total} hits" in run(f"search order --offset 99 {FROM}").stdout


@pytest.mark.parametrize("command", ["search", "plan"])
def test_no_match_is_flagged_with_the_words_and_the_sources(run, command):
    flag = ["Not confident: nothing matches.", "Unmatched words: qqqqxx", "Sources: helpdesk, office, shop"]
    assert run(f"{command} qqqqxx {FROM}").stdout.splitlines() == flag
    result = run(f"{command} qqqqxx {FROM} --json")
    assert json.loads(result.stdout)["confident"] is False
    assert result.stderr.splitlines() == flag


def test_a_plan_shows_arguments_what_is_missing_and_warnings(run):
    result = run(f"""plan shop.adjustStock --args '{{"sku": "MUG-204", "zzz": 1}}' {FROM}""")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[0] == "shop.adjustStock"
    assert {'arguments sku = "MUG-204" (supplied)', "missing warehouse, quantity", "effect write"} <= set(lines)
    assert "zzz" in result.stderr


def test_arguments_can_come_from_a_file_or_standard_input(data):
    Path("args.json").write_text('{"order_id": 9007199254740993}', encoding="utf-8-sig")
    for plan in (
        data(f"plan shop.getOrder --args @args.json {FROM}"),
        data(f"plan shop.getOrder --args @- {FROM}", input=Path("args.json").read_bytes()),
    ):
        assert plan["calls"][0]["arguments"] == {"order_id": 9007199254740993}


def test_a_losers_explanation_adds_up_and_names_the_winner(run, planner):
    explanation = planner.explain("cancel the order", "shop.getOrder")
    head, _, *rows = run(f"explain 'cancel the order' getOrder {FROM}").stdout.splitlines()
    assert head == f"shop.getOrder: score {explanation.score:,}, rank {explanation.rank}"
    assert sum(int(row.split()[0].replace(",", "")) for row in rows[: len(explanation.parts)]) == explanation.score
    assert rows[-1].startswith("First is shop.cancelOrder")


def test_describe_shows_parameters_and_nested_fields(run, data):
    lines = [" ".join(line.split()) for line in run(f"describe getOrder {FROM}").stdout.splitlines()]
    assert {"GET /orders/{order_id}, effect: read", "order_id integer yes path The order's number."} <= set(lines)
    assert "customer.email string" in lines
    described = data(f"describe getOrder --under total {FROM}")
    assert [field["name"] for field in described["output_fields"]] == ["total", "total.amount", "total.currency"]
    assert described["input_schema"]["required"] == ["order_id"] == [p["name"] for p in described["parameters"]]


def test_describe_cuts_a_long_list_of_fields_and_says_so(run):
    fields = {f"f{number}": {"type": "string"} for number in range(50)}
    Path("wide.json").write_text(
        json.dumps([{"name": "get", "inputSchema": {}, "outputSchema": {"properties": fields}}])
    )
    short, full = run("describe get --from wide.json").stdout, run("describe get --from wide.json --all").stdout
    assert "40 of 50 fields" in short and "f49" not in short and "f49" in full


def test_list_filters_and_counts(run, data, planner):
    assert [row["id"] for row in data(f"list {FROM}")] == [entry.id for entry in planner.entries()]
    destructive = data(f"list helpdesk --effect destructive {FROM}")
    assert [row["endpoint"] for row in destructive] == ["delete_ticket", "merge_tickets"]
    assert data(f"list --summary {FROM}")[0] == {"tool": "helpdesk", "endpoints": 14}
    assert run(f"list {FROM}").stdout.endswith("\n48 endpoints in 3 sources\n")


def test_eval_measures_a_set_on_its_own_sources_whatever_the_environment_says(run, data, monkeypatch):
    rows = [("shop.getOrder", "getOrder"), ("shop.getOrder", "deleteProduct")]
    lines = [json.dumps({"query": query, "relevant": [["shop", name]]}) for query, name in rows]
    Path("examples/queries.jsonl").write_text("\n".join(lines))
    run("add other=examples/sources/office.json --catalog c.db")
    monkeypatch.setenv("SCHEMAPLANNER_CATALOG", "c.db")
    report = data("eval examples")
    assert (report["answerable"], report["first_hit"], report["misses"][0]["id"]) == (2, 0.5, "line 2")
    text = run("eval examples").stdout
    assert "2 requests (0 unanswerable) on 48 endpoints" in text and "wanted  shop.deleteProduct" in text


def test_eval_without_a_sources_folder_measures_the_users_catalog(run, data):
    Path("mine").mkdir()
    Path("mine/queries.jsonl").write_text('{"query": "send an email", "relevant": [["office", "send_email"]]}')
    run("add examples/sources/office.json")
    assert data("eval mine")["first_hit"] == 1


def test_the_examples_load_cleanly_and_every_label_is_right(run):
    assert run("eval examples").stderr == ""
