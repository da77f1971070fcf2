import io
import json
import sys

import pytest

from schemaplanner import LoadError, load
from schemaplanner.documents import reading
from schemaplanner.documents.reading import parse_document
from schemaplanner.model.bundle import input_schema, output_schema

YAML = """\
openapi: 3.0.3
x-query: &query {in: query, schema: {type: string}}
paths:
  /a:
    get:
      summary: Café
      parameters:
        - {name: on, <<: *query}
        - <<: *query
          name: since
          schema: {type: string, example: 2031-03-09T08:00:00Z, enum: [NO, 1:30, =]}
      responses:
        201: {content: {application/json: {schema: {properties: {yes: {}}}}}}
"""
SINCE = {"type": "string", "example": "2031-03-09T08:00:00Z", "enum": ["NO", "1:30", "="]}
OPERATION = {
    "summary": "Café",
    "parameters": [
        {"name": "on", "in": "query", "schema": {"type": "string"}},
        {"name": "since", "in": "query", "schema": SINCE},
    ],
    "responses": {"201": {"content": {"application/json": {"schema": {"properties": {"yes": {}}}}}}},
}
DOCUMENT = {"openapi": "3.0.3", "paths": {"/a": {"get": OPERATION}}}
JSON = json.dumps(DOCUMENT, indent=1, ensure_ascii=False)


def returning(target):
    response = {"content": {"application/json": {"schema": {"$ref": target}}}}
    return {"openapi": "3.1.0", "paths": {"/a": {"get": {"responses": {"200": response}}}}}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def fields(tool):
    return [each.name for each in tool.endpoints[0].output_fields]


@pytest.mark.parametrize("text", [YAML, JSON, f"// note\n{JSON[:-2]},\n}}"], ids=["yaml", "json", "jsonc"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_loads_the_same_however_it_was_saved(tmp_path, text, encoding, newline):
    (tmp_path / "api.txt").write_bytes(text.replace("\n", newline).encode(encoding))
    assert load(tmp_path / "api.txt") == load(DOCUMENT, name="api")


def test_yaml_scalars_follow_version_1_2():
    text = b"[a: 1, 010, 0o10, 0x1F, 1e3, -.5, ~, True, '1', !!str 2, 1_000, 2031-03-09, off]"
    assert parse_document(b"--- " + text, "x") == [
        *({"a": 1}, 10, 8, 31, 1000.0, -0.5, None, True),
        *("1", "2", "1_000", "2031-03-09", "off"),
    ]
    assert parse_document(b"{a: 1, b: [x]}", "x") == {"a": 1, "b": ["x"]}


def test_comments_and_trailing_commas_leave_strings_alone():
    text = b'// a\n{"a": ["/* , ]", "\\"//",], /* b */}\n{"c": 1, // d\n}'
    assert parse_document(text, "x") == [{"a": ["/* , ]", '"//']}, {"c": 1}]


def test_half_a_surrogate_pair_does_not_cost_the_document():
    (tool,) = load(b'[{"name": "a", "description": "cut \\ud83d", "parameters": {"default": NaN}}]')
    assert tool.endpoints[0].description == "cut ?"


BOMB = "a0: &a0 [x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "line 1: the document is empty"),
        (b"# nothing\n", "line 1: the document is empty"),
        (b'{"openapi": "3.0.0",\n "paths": {', "line 2, column 12: the JSON ends too early"),
        (b'{"a": 1,\n "b" 2}', "line 2, column 6: not valid JSON"),
        (b"\n<!DOCTYPE html><html>", "line 2: this is HTML"),
        (b"a: 1\n b: [2\n", "line 2, column 3: cannot read the YAML"),
        (b"a: 1\nb: \x01", "line 2: cannot read the YAML"),
        (b'{\n"a": "caf\xe9"}', "line 2: not UTF-8"),
        (b"a:\n\tb: 1", "line 2, column 1: .* with a tab"),
        (b"a:\xc2\xa01\nb: 2", "no-break space"),
        (b"```json\n{}\n```", "Markdown code fence"),
        (b'{"a": 1, /* x\n */ "b": "//,]" 2}', "line 2, column 17: not valid JSON"),
        (b'{"a": 1, // x\n"b": "' + b'\\"' * 100_000, "ends too early"),
        (b"[" + b"[]," * reading.MAX_CONTAINERS, "more than 5,000,000 objects"),
        (b"a: &a [*a]", "no finished anchor"),
        (BOMB.encode(), "aliases expand to over 20 MB"),
        (b"[" * 200_000, "nested too deeply"),
        (b"a: " + b"[" * 200_000, "nested more than 300|nesting depth"),
        (b"- " * 200_000, "nested more than 300 levels"),
        (b"openapi: 3.0.0\ninfo: {}", "has no `paths`"),
        (b'{"name": "app", "version": "1"}', "neither an OpenAPI description nor a list of tools"),
        (b'[{"name": "Ada", "age": 36}]', "neither an OpenAPI description nor a list of tools"),
        (b'{"mcpServers": {"a": {"command": "a"}}}', "use --config"),
        (b'{"jsonrpc": "2.0", "error": {"message": "no\\nway"}}', "error reply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_with_its_position(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(LoadError, match=message) as caught:
        load(tmp_path / "bad.json")
    assert "bad.json" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    with pytest.raises(LoadError, match="No such file"):
        load(tmp_path / "big.json")
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(reading.MAX_BYTES + 1)
    with pytest.raises(LoadError, match="limit of 128 MB"):
        load(tmp_path / "big.json")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(YAML.encode("utf-16"))))
    assert load("-", namespace="mine")[0].key == "mine.stdin"


def test_a_parsed_document_may_have_numbers_as_keys_but_not_contain_itself():
    operation = OPERATION | {"responses": {201: OPERATION["responses"]["201"]}}
    assert load({"openapi": "3.0.3", "paths": {"/a": {"get": operation}}}) == load(DOCUMENT)
    operation["again"] = operation
    with pytest.raises(LoadError, match="contains itself"):
        load({"paths": operation})


SPLIT = {
    "api.yaml": "openapi: 3.0.3\npaths: {$ref: paths/all.yaml}\ncomponents: {schemas: {$ref: 'my models/all.json'}}",
    "paths/all.yaml": "/pets: {$ref: pets.yaml}",
    "paths/pets.yaml": """
        post:
          parameters: [{$ref: "shared.json#/0"}]
          requestBody: {content: {application/json: {schema: {$ref: "../api.yaml#/components/schemas/Pet"}}}}
          responses: {200: {content: {application/json: {schema: {$ref: "../my%20models/pet.json"}}}}}""",
    "paths/shared.json": [{"name": "dry", "in": "query", "parameters": {}}],
    "my models/all.json": {"Pet": {"$ref": "pet.json"}},
    "my models/pet.json": {
        "properties": {"owner": {"$ref": "#/definitions/Owner"}},
        "definitions": {"Owner": {"properties": {"name": {"type": "string"}, "pet": {"$ref": "pet.json"}}}},
    },
}


def test_a_description_in_several_files_is_independent_of_its_folder(tmp_path):
    write(tmp_path / "one", SPLIT)
    write(tmp_path / "two", SPLIT)
    (tool,) = load(tmp_path / "one/api.yaml")
    assert not tool.warnings
    assert list(input_schema(tool.endpoints[0])["properties"]) == ["dry", "owner"]
    assert fields(tool)[:3] == ["owner", "owner.name", "owner.pet"]
    assert set(output_schema(tool.endpoints[0])["$defs"]) == {"Owner", "pet.json"}
    assert load(tmp_path / "two") == [tool]


def test_a_folder_gives_a_tool_for_each_document_and_reports_the_rest(tmp_path):
    write(tmp_path, {"a.json": DOCUMENT, "a.yaml": YAML, "sub/b.yml": YAML, "c.json": "{", ".git/d.json": DOCUMENT})
    steps = []
    tools = load(tmp_path, name="all", progress=lambda *step: steps.append(step))
    assert [tool.key for tool in tools] == ["all.a", "all.a.yaml/a", "all.sub/b"]
    assert ["c.json, line 1" in warning for tool in tools for warning in tool.warnings] == [True]
    assert steps == [(1, 4), (2, 4), (3, 4), (4, 4)]


@pytest.mark.parametrize("target", ["../private.json", "%2e%2e/private.json", "link.json", "{uri}", "{path}"])
def test_a_ref_stays_inside_the_folder_unless_more_is_allowed(tmp_path, target):
    private = tmp_path / "private.json"
    document = returning(target.format(uri=private.as_uri(), path=private))
    write(tmp_path, {"private.json": {"properties": {"secret": {}}}, "spec/api.json": document})
    (tmp_path / "spec/link.json").symlink_to(private)
    (tool,) = load(tmp_path / "spec/api.json")
    assert (fields(tool), "allow_refs" in tool.warnings[0]) == ([], True)
    assert fields(load(tmp_path / "spec/api.json", allow_refs=[tmp_path])[0]) == ["secret"]


def test_a_parsed_document_reads_no_file_by_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"pet.json": {"properties": {"name": {}}}})
    assert fields(load(returning("pet.json"))[0]) == []
    assert fields(load(returning("pet.json"), allow_refs=".")[0]) == ["name"]


PET = b'{"properties": {"name": {}}}'


def test_a_url_resolves_refs_and_servers_against_its_final_place(website):
    document = json.dumps(returning("pet.json") | {"servers": [{"url": "../v1"}]}).encode()
    site = website({"/shop.json": "/docs/api.json", "/docs/api.json": document, "/docs/pet.json": PET})
    (tool,) = load(f"{site.url}/shop.json", headers={"X-Key": "k"})
    assert (tool.name, fields(tool), tool.endpoints[0].http.servers) == ("shop", ["name"], (f"{site.url}/v1",))
    assert {key for _, key in site.requests} == {"k"}


def test_a_ref_reaches_no_other_origin_and_no_file(website, tmp_path):
    write(tmp_path, {"pet.json": PET.decode()})
    other = website({"/open/pet.json": PET})
    targets = [f"{other.url}/open/pet.json", "hop.json", (tmp_path / "pet.json").as_uri()]
    pages = {f"/{n}.json": json.dumps(returning(target)).encode() for n, target in enumerate(targets)}
    site = website(pages | {"/hop.json": targets[0]})
    for page in pages:
        (tool,) = load(site.url + page, allow_refs=[f"{other.url}/op"])
        assert (fields(tool), len(tool.warnings)) == ([], 1)
    assert other.requests == []
    assert fields(load(f"{site.url}/0.json", allow_refs=[f"{other.url}/open"], headers={"X-Key": "k"})[0]) == ["name"]
    assert other.requests == [("/open/pet.json", None)]


def test_headers_do_not_follow_a_redirect_to_another_origin(website):
    other = website({"/api.json": json.dumps(returning("pet.json")).encode(), "/pet.json": PET})
    site = website({"/api.json": f"{other.url}/api.json"})
    assert fields(load(f"{site.url}/api.json", headers={"X-Key": "k"})[0]) == ["name"]
    assert other.requests == [("/api.json", None), ("/pet.json", None)]


def test_a_failed_download_names_the_status_and_no_secret(website):
    site = website({"/loop": "/loop"})
    with pytest.raises(LoadError, match=r"/gone answered 404") as caught:
        load(site.url.replace("//", "//me:hush@") + "/gone?key=hush")
    assert "hush" not in str(caught.value)
    with pytest.raises(LoadError, match="redirects more than"):
        load(f"{site.url}/loop")
