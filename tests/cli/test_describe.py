import msgspec
import pytest

from schemaplanner import EndpointSpec, FieldSpec, ParameterSpec, ToolSpec
from schemaplanner.describe import describe
from schemaplanner.model.results import iterate_entries
from schemaplanner.model.specs import HttpSpec


def entry(**options):
    return next(iterate_entries(ToolSpec("t", endpoints=[EndpointSpec("e", **options)])))


def test_a_small_endpoint_is_described_whole():
    schema = {"type": "object", "properties": {"id": {"type": "integer"}}}
    fields = [FieldSpec("owner"), FieldSpec("owner.name"), FieldSpec("owners")]
    small = entry(
        summary="Get", description="One.", input_schema=schema, output_fields=fields, http=HttpSpec("GET", "/a")
    )
    assert describe(small) == {
        "id": "t.e",
        "description": "Get\n\nOne.",
        "effect": "unknown",
        "route": "GET /a",
        "input_schema": schema,
        "fields": ["owner", "owner.name", "owners"],
    }
    assert describe(small, under="owner")["fields"] == ["owner", "owner.name"]


@pytest.mark.parametrize("max_bytes", [400, 1000, 8000])
@pytest.mark.parametrize("letter", ["a", "库", "\x01"])
def test_a_huge_endpoint_fits_and_keeps_its_outer_fields(max_bytes, letter):
    huge = entry(
        description=letter * 50_000,
        deprecated=True,
        http=HttpSpec("GET", "/" + letter * 5000),
        parameters=[ParameterSpec(f"p{n}", schema={"type": "string", "description": letter * 99}) for n in range(300)],
        output_fields=[*(FieldSpec(f"deep.f{n}") for n in range(2000)), FieldSpec("id")],
    )
    described = describe(huge, max_bytes)
    assert len(msgspec.json.encode(described)) <= max_bytes
    assert described["description"].endswith(f"{letter}…") and "id" in described["fields"]
    assert len(described["fields"]) + described["omitted_fields"] == 2001


@pytest.mark.parametrize(
    ("description", "headline"),
    [
        ('<p>Lists <a href="/x">your</a> <code>Boat</code>s &amp; oars</p><p>More</p>', "Lists your Boats & oars"),
        ("Lists<br/>boats. And more", "Lists boats."),
        ("Greets <name> if a < b, see ?a=1&copy=2", "Greets <name> if a < b, see ?a=1&copy=2"),
    ],
)
def test_a_headline_has_no_html(description, headline):
    assert EndpointSpec("boats", description).headline == headline
