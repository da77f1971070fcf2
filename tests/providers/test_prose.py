"""HTML in descriptions reaches no model, unless it is their subject."""

import pytest

from schemaplanner import EndpointSpec, SchemaPlanner, ToolRegistry, ToolSpec
from schemaplanner.describe import describe
from schemaplanner.model.prose import strip_html
from schemaplanner.providers import tool_definitions


def test_definitions_and_descriptions_have_no_html():
    fixed = {"description": "<p>data</p>"}
    properties = {"default": {"description": "<p>An <code>id</code></p>"}, "kind": {"const": fixed}}
    text = '<p>Lists <a href="/x">boats</a>.</p>\n<ul><li>One</li><li>Two</li></ul>'
    spec = EndpointSpec("boats", text, input_schema={"type": "object", "properties": properties})
    planner = SchemaPlanner(ToolRegistry([ToolSpec("port", endpoints=[spec])]))
    [definition] = tool_definitions(planner.search("boats"), "anthropic")
    described = describe(planner.entry("port.boats"))
    for shown in (definition, described):
        assert shown["description"] == "Lists boats.\n\nOne\nTwo"
        assert shown["input_schema"]["properties"]["default"] == {"description": "An id"}
    assert described["input_schema"]["properties"]["kind"] == {"const": fixed}


@pytest.mark.parametrize(
    "text", ["Reads the <title> of a page", "Wrap it in `<b>x</b>`", "HTML such as <b>x</b>", "A List<T> of <owner>s"]
)
def test_tags_that_a_text_is_about_stay(text):
    assert strip_html(text) == text
