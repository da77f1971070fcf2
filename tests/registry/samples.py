"""Tools for the registry tests."""

import json
import time
from pathlib import Path

from click.testing import CliRunner

from schemaplanner import EndpointSpec, FieldSpec, ParameterSpec, ToolSpec
from schemaplanner.cli import main
from schemaplanner.json_schema.schema import Definitions, Schema
from schemaplanner.model.specs import HttpSpec, SecurityScheme


def tool(name, *endpoints, text=""):
    return ToolSpec(name, endpoints=[EndpointSpec(endpoint, text) for endpoint in endpoints or ["run"]])


def keys(registry):
    return [each.key for each in registry.tools()]


def wait_until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)


def run_command(*arguments, status=0):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def write_api(path, *names, depth="number", **extra):
    """Only `getBoat` reaches the schema that holds `depth`."""

    def operation(name):
        schema = {"$ref": "#/components/schemas/Boat"} if name == "getBoat" else {"type": "string"}
        response = {"description": "", "content": {"application/json": {"schema": schema}}}
        return {"get": {"operationId": name, "responses": {"200": response}}}

    schemas = {
        "Boat": {"properties": {"hull": {"$ref": "#/components/schemas/Hull"}}},
        "Hull": {"properties": {"depth": {"type": "number", "format": depth}}},
    }
    paths = {f"/{name}": operation(name) for name in names}
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps({"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}, **extra}))


def format_1_tools():
    """What format-1.db holds: every attribute and kind of value of that format. Neither may ever change."""
    definitions = Definitions(
        {"#/Boat": Schema({"properties": {"tender": {"$ref": "#/Boat"}}}), "#/Id": Schema({"type": "integer"})},
        "openapi-3.0",
    )
    fields = (FieldSpec("hull.length", "Länge über alles", ["loa"], "number", "m"), FieldSpec("name"))
    berth = ParameterSpec(
        "berth",
        "Where she lies",
        required=True,
        aliases=["slip"],
        type="array",
        format="int64",
        enum=["a", 1, 1.0, True, None, -2.5, 2**70],
        unit="m",
        schema=Schema({"$ref": "#/Id"}),
        location="query",
        wire_name="berth[]",
        style="form",
        explode=False,
        allow_reserved=True,
        media_type="text/plain",
    )
    security = ((SecurityScheme("key", "api_key", "query", "api_key"), SecurityScheme("oauth", "bearer")), ())
    http = HttpSpec(
        "POST",
        "/boats/{id}#moor",
        ("https://harbour.example/v1",),
        "application/json",
        True,
        Schema({"$ref": "#/Boat"}),
        ("application/json",),
        security,
    )
    moor = EndpointSpec(
        "boats/moor a.boat",
        "Moor a boat.",
        [berth],
        fields,
        "Moor",
        ["tie up"],
        ["boats"],
        "write",
        deprecated=True,
        returns_list=True,
        http=http,
        output_schema={"$ref": "#/Boat"},
        definitions=definitions,
    )
    buoys = [
        EndpointSpec(f"buoy{n}", f"Ring buoy {n}. " * 20, [berth], fields, definitions=definitions) for n in range(99)
    ]
    odd = ParameterSpec("mode", enum=[[1, "x"], {"deep": {"n": 2}}, {}])
    tide = EndpointSpec("潮汐", "查询\0潮汐", [odd], effect="read", input_schema={"type": "object"})
    return (
        ToolSpec("empty"),
        ToolSpec("harbour", "A harbour.", [moor, *buoys], "north", "Harbour", ["port"], ["/x: skipped"]),
        ToolSpec("tides", endpoints=[tide]),
    )
