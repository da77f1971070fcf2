"""An OpenAPI description as a tool, with an endpoint for each operation."""

import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from schemaplanner.documents.values import as_flag, as_list, as_object, as_text, as_texts, describe_value
from schemaplanner.errors import LoadError
from schemaplanner.json_schema.schema import Definitions, Schema
from schemaplanner.json_schema.summary import SchemaSummarizer
from schemaplanner.model.specs import Effect, EndpointSpec, HttpSpec, ParameterSpec, ToolSpec
from schemaplanner.sources.openapi import swagger
from schemaplanner.sources.openapi.access import AccessResolver
from schemaplanner.sources.openapi.effects import Evidence, infer_effect
from schemaplanner.sources.openapi.inputs import (
    LOCATIONS,
    ParameterBuilder,
    RequestBody,
    arrange_parameters,
    normalize_placeholders,
    rank_media_type,
    select_media_type,
)
from schemaplanner.sources.openapi.references import Place, References
from schemaplanner.sources.outputs import Output, Outputs

_METHODS = frozenset(("get", "put", "post", "delete", "options", "head", "patch", "trace", "query"))
_PATH_ITEM_FIELDS = frozenset(("parameters", "servers", "summary", "description", "additionalOperations"))
_ACTION_PARAMETERS = frozenset(("action", "method", "op", "operation", "cmd", "command", "do"))


class _Operation(NamedTuple):
    method: str
    path: str
    declared: dict[str, Any]
    path_item: dict[str, Any]


class _Response(NamedTuple):
    schema: Schema | None = None
    output: Output = Output()
    accept: tuple[str, ...] = ()


def is_openapi(document: Any) -> bool:
    return isinstance(document, dict) and (
        bool(as_text(document.get("openapi")) or as_text(document.get("swagger")))
        or (isinstance(document.get("paths"), dict) and "info" in document)
    )


def tool_from_openapi(name: str, root: dict[str, Any], place: Place) -> ToolSpec:
    parser = _DocumentParser(root, place)
    operations = list(parser.iterate_operations())
    endpoints = tuple(map(parser.build_endpoint, _assign_names(operations), operations, strict=True))
    info = as_object(root.get("info"))
    return ToolSpec(
        name=name,
        title=as_text(info.get("title")),
        description=as_text(info.get("description")) or as_text(info.get("summary")),
        endpoints=endpoints,
        warnings=tuple(dict.fromkeys(parser.warnings)) or (() if endpoints else ("paths: there is no operation",)),
    )


def _assign_names(operations: list[_Operation]) -> list[str]:
    """Return each operationId. Missing and repeated ones get names that do not depend on the document's order."""
    names = [as_text(operation.declared.get("operationId")) for operation in operations]
    if all(names) and len(set(names)) == len(names):
        return names
    order = sorted(range(len(names)), key=lambda index: (len(operations[index].path), operations[index][1::-1]))
    owners = {names[index]: index for index in reversed(order) if names[index]}
    for index in order:
        if owners.get(names[index]) != index:
            method, path = operations[index][:2]
            readable_path = re.sub(r"\{([^{}]*)\}", r"by_\1", path)
            name = "_".join(filter(None, (names[index], method.lower(), *re.findall(r"[^\W_]+", readable_path))))
            while owners.setdefault(name, index) != index:
                name += f"_{zlib.crc32(path.encode()):08x}"
            names[index] = name
    return names


def _infer_operation_effect(
    operation: _Operation, parameters: list[ParameterSpec], summary: str, description: str, response: _Response
) -> Effect:
    method, path, declared, _ = operation
    selectors = (spec for spec in parameters if spec.name.lower() in _ACTION_PARAMETERS)
    requirements = (as_object(each).values() for each in as_list(declared.get("security")))
    evidence = Evidence(
        method=method,
        path=path,
        operation_id=as_text(declared.get("operationId")),
        summary=summary,
        description=description,
        parameter_names=[spec.name for spec in parameters],
        actions=[str(value) for spec in selectors for value in spec.enum],
        scopes=[scope for requirement in requirements for scopes in requirement for scope in as_texts(scopes)],
        statuses=as_object(declared.get("responses")),
        returns_list=response.output.is_list,
    )
    return infer_effect(evidence)


class _DocumentParser:
    def __init__(self, root: dict[str, Any], place: Place) -> None:
        self.warnings: list[str] = []
        self._root = root
        self._references = References(root, place, self.warnings)
        self._access = AccessResolver(root, place.uri, self._references, self.warnings)
        self._shapes = SchemaSummarizer(self._references.resolve)
        self._parameter_builder = ParameterBuilder(self._references, self._shapes)
        self._outputs = Outputs(self._shapes)
        is_legacy = "swagger" in root or as_text(root.get("openapi", "3.0")).startswith("3.0")
        self._definitions = Definitions(self._references.schemas, "openapi-3.0" if is_legacy else "2020-12")
        self._interned_strings: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._parameters_by_ref: dict[str, ParameterSpec | None] = {}

    def iterate_operations(self) -> Iterator[_Operation]:
        paths = self._resolve_object(self._root.get("paths") or {}, "paths") or {}
        if self._root.get("webhooks"):
            self.warnings.append("webhooks: skipped: the API sends these requests, so they cannot be called")
        # Azure lists operations that differ only in their query under `x-ms-paths`.
        for path, value in (paths | as_object(self._root.get("x-ms-paths"))).items():
            if path.startswith("x-"):
                continue
            item = self._resolve_object(value, path) or {}
            declared = [(key, each) for key, each in item.items() if key.lower() in _METHODS]
            for key in item:
                if key.lower() not in _METHODS and key not in _PATH_ITEM_FIELDS and not key.startswith("x-"):
                    self.warnings.append(f"{path}: {key!r} is skipped: it is not an HTTP method")
            for key, each in (*declared, *as_object(item.get("additionalOperations")).items()):
                operation = self._resolve_object(each, f"{key.upper()} {path}")
                if operation is not None:
                    yield _Operation(key.upper(), path, operation, item)

    def build_endpoint(self, name: str, operation: _Operation) -> EndpointSpec:
        method, path, declared, item = operation
        context = f"{method} {path}"
        specs, body_parameters = self._build_parameters(operation, context)
        bodies = self._run_or_warn(
            list[RequestBody](),
            context,
            "the request body is skipped",
            self._build_bodies,
            declared,
            body_parameters,
            context,
        )
        body, *other_bodies = bodies or [RequestBody()]
        response = self._run_or_warn(
            _Response(), context, "the response is unknown", self._build_response, declared, context
        )
        path, specs = normalize_placeholders(path, specs)
        parameters = arrange_parameters(specs, body, path)
        alternative_bodies = tuple(
            (other.media_type, other.schema, arrange_parameters(specs, other, path)[-len(other.parameters) :])
            for other in other_bodies
        )
        summary = as_text(declared.get("summary")) or as_text(item.get("summary"))
        description = as_text(declared.get("description")) or as_text(item.get("description"))
        self._report_warnings(specs, path, context)
        return EndpointSpec(
            name=name,
            description=description,
            summary=summary,
            parameters=parameters,
            output_fields=response.output.fields,
            returns_list=response.output.is_list,
            tags=self._intern_strings(as_texts(declared.get("tags"))),
            effect=_infer_operation_effect(operation, specs, summary, description, response),
            deprecated=bool(as_flag(declared.get("deprecated"))),
            http=HttpSpec(
                method=method,
                path=path,
                servers=self._access.list_servers(declared, item),
                body_type=body.media_type,
                body_required=body.required,
                body_schema=body.schema,
                accept=response.accept,
                security=self._access.list_security_requirements(declared),
                alternative_bodies=alternative_bodies,
                response_headers=self._run_or_warn(
                    (), context, "the response is unknown", self._list_headers, declared
                ),
            ),
            output_schema=response.schema,
            definitions=self._definitions,
        )

    def _run_or_warn[T](
        self, fallback: T, context: str, consequence: str, action: Callable[..., T], *arguments: Any
    ) -> T:
        """Return the result of `action`. If it fails, add a warning and return `fallback`."""
        try:
            return action(*arguments)
        except LoadError as error:
            self.warnings.append(f"{context}: {consequence}: {error}")
        except RecursionError:
            self.warnings.append(f"{context}: {consequence}: it is nested too deeply")
        return fallback

    def _resolve_object(self, value: Any, context: str) -> dict[str, Any] | None:
        return self._run_or_warn(None, context, "skipped", self._references.follow, value)

    def _intern_strings(self, strings: tuple[str, ...]) -> tuple[str, ...]:
        return self._interned_strings.setdefault(strings, strings)

    def _build_parameters(
        self, operation: _Operation, context: str
    ) -> tuple[list[ParameterSpec], list[dict[str, Any]]]:
        """Return the parameters of the operation and its path item, and separately Swagger's body parameters."""
        specs: dict[tuple[str, str], ParameterSpec] = {}
        body_parameters: dict[str, dict[str, Any]] = {}
        for listed in (operation.path_item.get("parameters"), operation.declared.get("parameters")):
            if listed and type(listed) is not list:
                self.warnings.append(
                    f"{context}: parameters are skipped: they are {describe_value(listed)}, not a list"
                )
            for position, value in enumerate(as_list(listed), 1):
                spec = self._run_or_warn(
                    None,
                    context,
                    f"parameter {position} is skipped",
                    self._build_parameter,
                    value,
                    body_parameters,
                    context,
                )
                if spec is not None:
                    specs[spec.name.lower() if spec.location == "header" else spec.name, spec.location] = spec
        return list(specs.values()), list(body_parameters.values())

    def _build_parameter(
        self, value: Any, body_parameters: dict[str, dict[str, Any]], context: str
    ) -> ParameterSpec | None:
        ref = value.get("$ref") if type(value) is dict and len(value) == 1 else None
        if type(ref) is str and ref in self._parameters_by_ref:
            return self._parameters_by_ref[ref]
        declared = self._references.follow(value)
        name, location = declared.get("name"), as_text(declared.get("in"))
        if type(name) is not str or not name:
            if not as_text(name) and location != "body":
                raise LoadError("it has no name")
            declared = declared | {"name": as_text(name)}
        if location in ("body", "formData"):
            body_parameters["" if location == "body" else declared["name"]] = declared
            return None
        if location not in LOCATIONS:
            raise LoadError(f"{name!r} is in {location!r}, not in one of {', '.join(sorted(LOCATIONS))}")
        spec = self._parameter_builder.build_parameter(declared, context)
        if type(ref) is str:
            self._parameters_by_ref[ref] = spec
        return spec

    def _report_warnings(self, declared: list[ParameterSpec], path: str, context: str) -> None:
        for spec in declared:
            if spec.location == "path" and f"{{{spec.name}}}" not in path:
                self.warnings.append(f"{context}: the path parameter {spec.name!r} is skipped: it is not in the path")
        if self._shapes.flaws:
            self.warnings += (f"{context}: a schema accepts anything, because {flaw}" for flaw in self._shapes.flaws)
            self._shapes.flaws.clear()

    def _build_bodies(
        self, operation: dict[str, Any], body_parameters: list[dict[str, Any]], context: str
    ) -> list[RequestBody]:
        if operation.get("requestBody") is not None:
            return self._parameter_builder.build_bodies(self._references.follow(operation["requestBody"]), context)
        if not body_parameters:
            return []
        consumes = as_texts(operation.get("consumes", self._root.get("consumes")))
        return self._parameter_builder.build_bodies(swagger.build_request_body(body_parameters, consumes), context)

    def _list_headers(self, operation: dict[str, Any]) -> tuple[str, ...]:
        """Return the lowercase names of the headers that the successful responses of `operation` declare."""
        responses = self._references.follow(operation.get("responses") or {})
        successes = [self._references.follow(value or {}) for status, value in responses.items() if status[:1] == "2"]
        names = {name.lower() for response in successes for name in as_object(response.get("headers"))}
        return self._intern_strings(tuple(sorted(names - {"content-type"})))

    def _build_response(self, operation: dict[str, Any], context: str) -> _Response:
        """Return the first 2xx response that has content. `default` applies only if no 2xx is listed."""
        responses = self._references.follow(operation.get("responses") or {})
        successes = sorted(status for status in responses if status.startswith("2"))
        for status in successes or responses.keys() & {"default"}:
            response = self._references.follow(responses[status] or {})
            content = response.get("content")
            if "schema" in response and not content:
                produces = as_texts(operation.get("produces", self._root.get("produces")))
                content = dict.fromkeys(produces or ("application/json",), response)
            if type(content) is not dict or not content:
                continue
            accept = self._intern_strings(tuple(sorted(content, key=rank_media_type)))
            media = self._references.follow(select_media_type(content)[1])
            schema = media.get("schema")
            if schema is None and "itemSchema" in media:
                schema = {"type": "array", "items": media["itemSchema"]}
            if schema is None:
                return _Response(accept=accept)
            return _Response(self._references.keep(schema, context), self._outputs.of(schema), accept)
        return _Response()
