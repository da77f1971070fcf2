import copy
import enum
import gc
import weakref
import zlib
from typing import get_args, get_type_hints

import pytest
from msgspec import Struct

from schemaplanner import EndpointSpec, FieldSpec, ParameterSpec, RegistryError, ToolSpec, load
from schemaplanner.json_schema.schema import Definitions, Schema
from schemaplanner.model.bundle import input_schema
from schemaplanner.model.results import iterate_entries, to_json_value
from schemaplanner.model.specs import HttpSpec
from schemaplanner.storage import codec
from schemaplanner.storage.codec import PackedTool
from schemaplanner.storage.stored_names import STORED_SPECS
from tests.registry.samples import format_1_tools


def wide_tool(endpoints):
    definitions = Definitions({f"#/{n}": Schema({"title": f"schema {n}" * 9}) for n in range(endpoints)})
    fields = tuple(FieldSpec(f"field{n}") for n in range(50))
    specs = [EndpointSpec(f"e{n}", f"text {n}" * 9, (), fields, definitions=definitions) for n in range(endpoints)]
    return ToolSpec("wide", endpoints=specs)


@pytest.mark.parametrize("tool", format_1_tools(), ids=lambda tool: tool.key)
def test_a_tool_comes_back_exactly_whole_or_by_entry(tool):
    packed = PackedTool.of(tool)
    assert [packed.entry(name) for name in packed.endpoint_names()] == list(iterate_entries(tool))
    assert repr(to_json_value(packed.tool)) == repr(to_json_value(tool))  # unlike ==, this tells 1 from 1.0 and True


def test_a_loaded_document_keeps_its_schemas():
    [shop] = load("examples/sources/shop.yaml")
    stored = PackedTool.of(shop).tool
    assert copy.deepcopy(stored) == shop
    assert list(map(input_schema, stored.endpoints)) == list(map(input_schema, shop.endpoints))


def test_what_endpoints_share_is_stored_and_decoded_once():
    packed = PackedTool.of(wide_tool(2000))
    first, *_, last = packed.tool.endpoints
    assert first.output_fields is last.output_fields and first.definitions is last.definitions
    assert len(packed.data) < 2000 * 100


def test_equal_tools_have_equal_bytes_however_they_share():
    shared = FieldSpec("id")
    one = ToolSpec("t", endpoints=[EndpointSpec(name, output_fields=[shared]) for name in "ab"])
    other = ToolSpec("t", endpoints=[EndpointSpec(name, output_fields=[FieldSpec("id")]) for name in "ab"])
    assert PackedTool.of(one).data == PackedTool.of(other).data


def test_one_entry_is_read_without_the_rest(monkeypatch):
    packed, pages, decompress = PackedTool.of(wide_tool(4000)), [], zlib.decompress
    monkeypatch.setattr(zlib, "decompress", lambda page: pages.append(page) or decompress(page))
    assert packed.entry("e2000").spec.description == "text 2000" * 9
    assert 0 < sum(map(len, pages)) < len(packed.data) / 2


def test_a_replaced_tool_is_freed():
    packed = PackedTool.of(wide_tool(10))
    pages = weakref.ref(packed.entry("e1").spec.definitions.schemas._pages)
    del packed
    codec._page.cache_clear()
    gc.collect()
    assert pages() is None


def test_functions_and_secrets_in_server_urls_are_left_out():
    servers = ("https://me:p@ss@api.example/v1?token=hush", "//hush@api.example", "https://api.example/@me", "/v2")
    tool = ToolSpec("t", endpoints=[EndpointSpec("e", http=HttpSpec("GET", "/", servers), function=print)])
    [stored] = PackedTool.of(tool).tool.endpoints
    assert stored.function is None
    assert stored.http.servers == ("https://api.example/v1", "//api.example", "https://api.example/@me", "/v2")


def test_enum_members_are_stored_as_their_values():
    size = enum.Enum("Size", {"SMALL": "s", "LARGE": 2})
    tool = ToolSpec("t", endpoints=[EndpointSpec("e", parameters=[ParameterSpec("size", enum=list(size))])])
    assert PackedTool.of(tool).tool.endpoints[0].parameters[0].enum == ("s", 2)


@pytest.mark.parametrize("value", [object(), "lone \ud800"])
def test_what_cannot_be_stored_is_refused(value):
    with pytest.raises(RegistryError, match="'t' cannot be stored"):
        PackedTool.of(ToolSpec("t", aliases=[value]))


def iterate_struct_types(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        yield annotation
        arguments = get_type_hints(annotation).values()
    else:
        arguments = get_args(annotation)
    for argument in arguments:
        yield from iterate_struct_types(argument)


def test_stored_names_cover_every_spec_attribute():
    expected = {spec: sorted(spec.__struct_fields__) for spec in iterate_struct_types(ToolSpec)}
    assert {spec: sorted(attributes.values()) for spec, attributes in STORED_SPECS.values()} == expected


class RenamedField(Struct):
    unit_symbol: str
    path: str
    color: str = "red"


def pack_renamed_field(monkeypatch, class_name, attributes):
    with monkeypatch.context() as other_release:
        other_release.setitem(STORED_SPECS, class_name, (RenamedField, attributes))
        return PackedTool.of(ToolSpec("t", endpoints=[EndpointSpec("e", "", (), [RenamedField("m", "depth")])]))


def test_stored_names_are_independent_of_python_names_and_order(monkeypatch):
    attributes = {"unit": "unit_symbol", "name": "path"}
    packed = pack_renamed_field(monkeypatch, "FieldSpec", attributes)
    assert packed.tool.endpoints[0].output_fields == (FieldSpec("depth", unit="m"),)
    monkeypatch.setitem(STORED_SPECS, "FieldSpec", (RenamedField, attributes))
    assert PackedTool("t", packed.digest, packed.data).tool.endpoints[0].output_fields == (RenamedField("m", "depth"),)


@pytest.mark.parametrize(
    ("class_name", "message"), [("FieldSpec", "the attribute FieldSpec.color"), ("os.popen", "the class 'os.popen'")]
)
def test_unknown_stored_name_raises_newer_release_error(monkeypatch, class_name, message):
    packed = pack_renamed_field(monkeypatch, class_name, {"name": "path", "color": "color"})
    with pytest.raises(RegistryError, match=rf"'t' was written by a newer release \({message} is unknown\); upgrade"):
        packed.endpoint_names()
