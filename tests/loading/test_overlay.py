import pytest

from schemaplanner import LoadError, SchemaPlanner, ToolRegistry, load
from schemaplanner.sources.overlay import apply_overlay

OUTPUT = {"properties": {"main": {"properties": {"t": {}}}}}
TOOLS = [{"name": name, "parameters": {"q": {}}, "outputSchema": OUTPUT} for name in ("now", "later")]
OVERLAY = """
sky:
  aliases: weather
  endpoints:
    "*":
      fields: {main.t: {aliases: [temperature], unit: K}}
      parameters: {q: [city]}
    now:
      aliases: [current conditions]
      effect: read
      fields: {deep.er: damp}
"""


def test_an_overlay_file_adds_aliases_units_and_effects(tmp_path):
    (tmp_path / "overlay.yaml").write_text(OVERLAY)
    (tool,) = load(TOOLS, name="sky", overlay=tmp_path / "overlay.yaml")
    now, later = tool.endpoints
    assert (tool.aliases, now.aliases, now.effect, later.effect) == (
        ("weather",),
        ("current conditions",),
        "read",
        "unknown",
    )
    assert [(each.name, each.aliases, each.unit) for each in now.output_fields] == [
        ("main", (), ""),
        ("main.t", ("temperature",), "K"),
        ("deep.er", ("damp",), ""),
    ]
    assert (later.parameters[0].aliases, len(later.output_fields)) == (("city",), 2)


def test_tools_that_are_already_loaded_can_be_overlaid():
    tools = load(load(TOOLS, name="sky"), overlay={"sky": {"endpoints": {"later": ["forecast"]}}})
    assert SchemaPlanner(ToolRegistry(tools)).search("forecast").hits[0].id == "sky.later"


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ({"skyy": {}}, "no tool is named 'skyy'; did you mean sky"),
        ({"sky": {"endpoints": {"noww": []}}}, "did you mean now"),
        ({"sky": {"endpoints": {"now": {"parameters": {"zip": "z"}}}}}, "no parameter is named 'zip'; there are: q"),
        ({"sky": {"alias": []}}, "unknown field `alias`"),
        ({"sky": {"endpoints": {"now": {"effect": "safe"}}}}, "Invalid enum value 'safe'"),
    ],
)
def test_a_mistake_in_an_overlay_is_named(overlay, message):
    with pytest.raises(LoadError, match=message):
        load(TOOLS, name="sky", overlay=overlay)


def test_on_unmatched_reports_and_skips_unmatched_keys():
    endpoints = {"gone": {"parameters": {"q": "x"}}, "now": {"effect": "read", "parameters": {"zip": "z", "q": "city"}}}
    overlay = {"other": {"endpoints": {"now": []}}, "sky": {"endpoints": endpoints}}
    messages = []
    (tool,) = apply_overlay(load(TOOLS, name="sky"), overlay, on_unmatched=messages.append)
    assert [message.partition(";")[0] for message in messages] == [
        "the overlay: no tool is named 'other'",
        "the overlay: no endpoint is named 'gone'",
        "the overlay: no parameter is named 'zip'",
    ]
    assert (tool.endpoints[0].effect, tool.endpoints[0].parameters[0].aliases) == ("read", ("city",))


def test_on_unmatched_does_not_suppress_malformed_overlay_error():
    with pytest.raises(LoadError, match="unknown field `alias`"):
        apply_overlay(load(TOOLS, name="sky"), {"sky": {"alias": []}}, on_unmatched=print)
