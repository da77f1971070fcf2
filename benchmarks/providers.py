"""Export real operations to every provider, check each definition, and call it back.

The rules here come from the providers' documentation, error messages and SDKs, and share no code with the export.
No provider is called. Needs the `openai`, `anthropic`, `google-genai` and `botocore` packages.
"""

import json
import random
import re
import sys
import time
from collections import Counter, defaultdict
from functools import cache
from itertools import count
from urllib.parse import unquote

import anthropic.types
import botocore.session
import botocore.validate
import google.genai.types
import jsonschema_rs
import mcp.types
import msgspec
import openai.types.chat
import openai.types.responses
from pydantic import TypeAdapter

from benchmarks import common
from schemaplanner import SchemaPlanner, ToolRegistry, load
from schemaplanner.model.bundle import input_schema
from schemaplanner.providers import portable_name, resolve_call, tool_definitions
from schemaplanner.providers.names import _recent_ids

MAX_BYTES = 8_000
NAME = r"[A-Za-z_][A-Za-z0-9_-]{0,63}"  # what all the providers' rules for names have in common
CLAUDE_KEY = r"[A-Za-z0-9_.-]{1,64}"
KEYS = {
    "openai": r"(?s).*",
    "openai-responses": r"(?s).*",
    "anthropic": CLAUDE_KEY,
    "gemini": r"[A-Za-z_][A-Za-z0-9_]{0,63}",
    "bedrock": CLAUDE_KEY,
    "mcp": CLAUDE_KEY,
}
# The fields of the SDK's `Schema`, and the JSON Schema keywords that its documentation lists as supported.
GEMINI_KEYWORDS = {field.alias for field in google.genai.types.Schema.model_fields.values()} | {"prefixItems"}
METHODS = {"get", "put", "post", "delete", "options", "head", "patch", "trace"}


def accepted_by_sdk(definition, provider):
    """The name, description and schema as the provider's SDK reads them. Raises if it refuses or drops anything."""
    if provider == "gemini":
        tool = google.genai.types.FunctionDeclaration.model_validate(definition)
        return tool.name, tool.description, tool.parameters_json_schema
    if provider == "mcp":
        tool = mcp.types.Tool.model_validate(definition)
        assert tool.model_dump(by_alias=True, exclude_unset=True) == definition
        return tool.name, tool.description, tool.input_schema
    if provider == "bedrock":
        botocore.validate.validate_parameters(definition, bedrock_tool())
        tool = definition["toolSpec"]
        return tool["name"], tool["description"], tool["inputSchema"]["json"]
    assert typed_dict(provider).validate_python(definition, strict=True) == definition
    tool = definition.get("function", definition)
    return tool["name"], tool["description"], tool["input_schema" if provider == "anthropic" else "parameters"]


@cache
def bedrock_tool():
    return botocore.session.Session().get_service_model("bedrock-runtime").shape_for("Tool")


@cache
def typed_dict(provider):
    kinds = {
        "openai": openai.types.chat.ChatCompletionFunctionToolParam,
        "openai-responses": openai.types.responses.FunctionToolParam,
        "anthropic": anthropic.types.ToolParam,
    }
    return TypeAdapter(kinds[provider])


def sdk_call(provider, name, arguments):
    """A tool call as the provider's SDK delivers it."""
    text = {"name": name, "arguments": json.dumps(arguments)}
    match provider:
        case "openai":
            return openai.types.chat.ChatCompletionMessageFunctionToolCall(id="1", type="function", function=text)
        case "openai-responses":
            return openai.types.responses.ResponseFunctionToolCall(call_id="1", type="function_call", **text)
        case "anthropic":
            return anthropic.types.ToolUseBlock(id="1", type="tool_use", name=name, input=arguments)
        case "gemini":
            return google.genai.types.Part.from_function_call(name=name, args=arguments)
        case "bedrock":
            return {"toolUse": {"toolUseId": "1", "name": name, "input": arguments}}
    return mcp.types.CallToolRequestParams(name=name, arguments=arguments)


def subschemas(schema):
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *schema.get("prefixItems", ())]
    for child in (*children, schema.get("items"), schema.get("additionalProperties")):
        if isinstance(child, dict):
            yield from subschemas(child)


def size(schema):
    return len(json.dumps(schema, separators=(",", ":"), ensure_ascii=False).encode())


def broken_rules(name, description, schema, provider, max_bytes=MAX_BYTES):
    nodes = list(subschemas(schema))
    keywords = {keyword for node in nodes for keyword in node}
    keys = [key for node in nodes for key in node.get("properties", ())]
    rules = {
        "name": re.fullmatch(NAME, name),
        "description": 0 < len(description) <= 1024,
        "size": size(schema) <= max_bytes,
        "valid 2020-12": jsonschema_rs.meta.is_valid(schema),
        "object at the root": schema.get("type") == "object" and "properties" in schema,
        "plain root": not schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "const", "not"},
        "self-contained": not keywords & {"$ref", "$dynamicRef", "oneOf", "allOf", "not", "if", "patternProperties"},
        "keys": all(re.fullmatch(KEYS[provider], key) for key in keys),
        "arrays have items": all("items" in node for node in nodes if "array" in node.get("type", "")),
        "required is declared": all(
            key in node.get("properties", ()) for node in nodes for key in node.get("required", ())
        ),
    }
    if provider == "gemini":
        rules["keywords"] = keywords <= GEMINI_KEYWORDS
        rules["enums"] = all(type(item) in (str, int, float) for node in nodes for item in node.get("enum", ()))
    return [rule for rule, kept in rules.items() if not kept]


def filled(schema, rng, numbers):
    """A value with every key that a schema shows, down one of its alternatives, and a different number in each leaf."""
    if "anyOf" in schema and not schema.get("properties"):
        return filled(rng.choice(schema["anyOf"]), rng, numbers)
    if "properties" in schema:
        return {key: filled(member, rng, numbers) for key, member in schema["properties"].items()}
    if isinstance(schema.get("additionalProperties"), dict):
        return {"any key": filled(schema["additionalProperties"], rng, numbers)}
    return [filled(schema["items"], rng, numbers)] if "items" in schema else next(numbers)


def applying(schemas, root):
    """These schemas, and those that they refer to or are composed of."""
    pending, found = list(schemas), {}
    while pending:
        schema = pending.pop()
        if isinstance(schema, dict) and found.setdefault(id(schema), None) is None:
            found[id(schema)] = schema
            pending += [*schema.get("allOf", ()), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
            if "$ref" in schema:
                node = root
                for step in unquote(schema["$ref"]).split("/")[1:]:
                    node = node[step.replace("~1", "/").replace("~0", "~")]
                pending.append(node)
    return list(found.values())


def is_original(back, sent, schemas, root, legal):
    """Whether `back` is `sent` with each key as the source spells it."""
    if not isinstance(sent, dict | list) or type(back) is not type(sent) or len(back) != len(sent):
        return back == sent
    schemas = applying(schemas, root)
    if isinstance(sent, list):
        return is_original(back[0], sent[0], [schema.get("items") for schema in schemas], root, legal)
    for key, shown in zip(back, sent, strict=True):
        members = [schema["properties"][key] for schema in schemas if key in schema.get("properties", ())]
        if not (members or key == "any key" or any(key in schema.get("required", ()) for schema in schemas)):
            return False
        # Only an illegal key is renamed, and the new one starts with or holds its first word.
        if key != shown and (re.fullmatch(legal, key) or "".join(re.findall("[A-Za-z]+", key)[:1])[:20] not in shown):
            return False
        members = members or [schema.get("additionalProperties") for schema in schemas]
        if not is_original(back[key], sent[shown], members, root, legal):
            return False
    return True


def faults(entry, provider, planner, rng, seconds):
    """What is wrong with one export and its way back."""
    start = time.process_time()
    (definition,) = tool_definitions([entry], provider)
    seconds["export"].append(time.process_time() - start)
    name, description, schema = accepted_by_sdk(definition, provider)
    found = broken_rules(name, description, schema, provider)

    sent, original = filled(schema, rng, count()), input_schema(entry.spec)
    call = sdk_call(provider, name, sent)
    start = time.process_time()
    endpoint_id, back = resolve_call(call, planner)
    seconds["way back"].append(time.process_time() - start)
    if endpoint_id != entry.id:
        return [*found, "same endpoint"]
    if not is_original(back, sent, [original], original, KEYS[provider]):
        return [*found, "same arguments"]
    required = {key for key, shown in zip(back, sent, strict=True) if shown in schema.get("required", ())}
    if not required >= set(original.get("required", ())):
        found.append("required arguments kept")
    if not back.keys() >= original.get("properties", {}).keys():
        found.append("all arguments shown")
    return found


class Paths(msgspec.Struct):
    paths: dict[str, msgspec.Raw] = {}


def sample(data, wanted, rng, names):
    """Tools cut down to a uniform sample of all operations. `names` counts the names of their whole APIs."""
    documents, places = common.list_documents(data), []
    for key, path in documents.items():
        items = msgspec.json.decode(path.read_bytes(), type=Paths).paths
        routes = (
            msgspec.json.decode(item, type=dict[str, msgspec.Raw]) for at, item in items.items() if at[:2] != "x-"
        )
        places += [key] * sum(len(METHODS & route.keys()) for route in routes)
    for key, share in sorted(Counter(rng.sample(places, min(wanted, len(places)))).items()):
        (tool,) = load(documents[key], name=key)
        names.update(portable_name(f"{tool.key}.{endpoint.name}") for endpoint in tool.endpoints)
        yield msgspec.structs.replace(tool, endpoints=rng.sample(tool.endpoints, min(share, len(tool.endpoints))))


def found_afresh(entry, planner, seconds):
    """Whether a process that never exported an endpoint finds it by its name."""
    call = {"name": portable_name(entry.id)}
    _recent_ids.clear()
    start = time.process_time()
    endpoint_id, _ = resolve_call(call, planner)
    seconds["way back in another process"].append(time.process_time() - start)
    return endpoint_id == entry.id


def main():
    parser = common.create_parser(__doc__)
    parser.add_argument("--operations", type=int, default=5_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, names, seconds, met = random.Random(options.seed), Counter(), defaultdict(list), []
    planner = SchemaPlanner(ToolRegistry(sample(options.data, options.operations, rng, names)))
    entries = planner.entries()
    met.append(common.report_metric("operations", len(entries), at_least=options.operations))
    met.append(common.report_metric(f"clashes among {names.total():,} names", names.total() - len(names), at_most=0))
    lost = sum(not found_afresh(entry, planner, seconds) for entry in entries)
    met.append(common.report_metric("names that do not lead back without a memory of the export", lost, at_most=0))
    for provider in KEYS:
        found = {entry.id: faults(entry, provider, planner, rng, seconds) for entry in entries}
        failed = {key: rules for key, rules in found.items() if set(rules) - {"all arguments shown"}}
        met.append(
            common.report_metric(f"{provider}: exports that break a rule or the way back", len(failed), at_most=0)
        )
        common.report_metric(
            f"{provider}: exports too large to show every argument", sum(map(bool, found.values())) - len(failed)
        )
        for key in list(failed)[:5]:
            print(f"  {key}: {', '.join(failed[key])}")
    for step, times in seconds.items():
        for label, share in (("median", 0.5), ("p99", 0.99), ("slowest", 1)):
            common.report_metric(f"{step}, {label} (ms of CPU)", 1000 * common.compute_percentile(times, share))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
