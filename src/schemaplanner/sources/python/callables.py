"""Typed Python functions as endpoints, and calling them with JSON arguments."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from math import isfinite
from types import ModuleType
from typing import Annotated, Any, TypeAliasType
from urllib.parse import quote

import anyio.to_thread
import docstring_parser
import pydantic
from msgspec.structs import replace
from pydantic.fields import FieldInfo

from schemaplanner.documents.values import describe_value
from schemaplanner.errors import CallError, LoadError
from schemaplanner.model.specs import EndpointSpec, ToolSpec
from schemaplanner.sources.function_definitions import build_endpoint_from_definition
from schemaplanner.sources.python.codecs import create_codec
from schemaplanner.sources.python.return_values import convert_return_value
from schemaplanner.sources.python.signatures import bound_keywords, docstring_of, signature_of

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class ArgumentConversionError(CallError):
    """An argument does not convert to its parameter's type, so the function was not called."""


def public_functions(module: ModuleType) -> list[Any]:
    """Return the functions in a module's `__all__`, or else those that it defines without a leading underscore."""
    defined_names = (
        name for name, each in vars(module).items() if getattr(each, "__module__", None) == module.__name__
    )
    names = getattr(module, "__all__", None) or [name for name in defined_names if not name.startswith("_")]
    members = (getattr(module, name) for name in names)
    if functions := [each for each in members if callable(each) and not isinstance(each, type)]:
        return functions
    raise LoadError(f"the module {module.__name__} has no public function")


def tool_from_callables(name: str, functions: Iterable[Any]) -> ToolSpec:
    endpoints: dict[str, EndpointSpec] = {}
    warnings: list[str] = []
    for function in functions:
        if not callable(function):
            raise LoadError(f"a list of functions holds {describe_value(function)}; load definitions separately")
        endpoint = _build_endpoint(function, warnings)
        if endpoints.setdefault(endpoint.name, endpoint).function != function:
            raise LoadError(f"two functions are named {endpoint.name!r}; rename one, or load them as two tools")
    return ToolSpec(name, endpoints=tuple(endpoints.values()), warnings=warnings)


async def invoke_function(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """Call a loaded function with JSON arguments, converted to its annotated types, and return a JSON value or bytes.

    A synchronous function runs in a thread. An exception of the function propagates.
    """
    try:
        parameters, return_schema = _inspect_function(function)
    except TypeError:  # The callable object is unhashable.
        parameters, return_schema = _inspect_function.__wrapped__(function)
    positional, keywords = [], dict(arguments)
    if bound_names := bound_keywords(function) & keywords.keys():
        raise ArgumentConversionError(f"the argument {min(bound_names)!r} is fixed; leave it out")
    for parameter, from_json in parameters:
        name = parameter.name
        if name in keywords:
            try:
                keywords[name] = from_json(keywords[name])
            except ValueError as error:
                reason = error.errors()[0]["msg"] if isinstance(error, pydantic.ValidationError) else error
                raise ArgumentConversionError(f"the argument {name!r} is not valid: {reason}") from error
        elif isinstance(parameter.default, FieldInfo) and not parameter.default.is_required():
            keywords[name] = parameter.default.get_default(call_default_factory=True)
        if parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(keywords.pop(name, parameter.default))
    call = partial(function, *positional, **keywords)
    if inspect.iscoroutinefunction(function):
        result = call()
    else:
        result = await anyio.to_thread.run_sync(_call_and_collect, call, abandon_on_cancel=True)
    if inspect.isawaitable(result):
        result = await result
    if inspect.isasyncgen(result):
        result = [each async for each in result]
    return result if isinstance(result, bytes) else convert_return_value(result, return_schema)


@lru_cache(maxsize=1024)
def _inspect_function(
    function: Callable[..., Any],
) -> tuple[list[tuple[inspect.Parameter, Callable[[Any], Any]]], dict[str, Any]]:
    """Return each named parameter of `function` with its converter, and the schema of the return value."""
    signature = signature_of(function, [])
    parameters = (each for each in signature.parameters.values() if each.kind not in _VARIADIC)
    converters = [(each, create_codec(_get_annotation(each), "", []).from_json) for each in parameters]
    return converters, _build_output_schema(signature, [])


def _call_and_collect(call: Callable[[], Any]) -> Any:
    """A generator's body runs during iteration, which must happen in the same thread."""
    result = call()
    return list(result) if isinstance(result, Iterator) else result


def _build_endpoint(function: Any, warnings: list[str]) -> EndpointSpec:
    unwrapped = function.func if isinstance(function, partial) else function
    name = getattr(function, "__name__", None) or getattr(unwrapped, "__name__", type(unwrapped).__name__)
    if name == "<lambda>":
        raise LoadError("a lambda has no name to call it by; use def")
    type_warnings: list[str] = []
    signature = signature_of(function, type_warnings)
    documentation = docstring_parser.parse(docstring_of(function))
    descriptions = {each.arg_name: each.description for each in documentation.params}
    definition = {
        "name": name,
        "description": (documentation.description or "").strip(),
        "inputSchema": _build_input_schema(signature, descriptions, type_warnings),
        "outputSchema": _build_output_schema(signature, type_warnings) or None,
    }
    warnings += (f"{name}: {warning}" for warning in type_warnings)
    return replace(
        build_endpoint_from_definition(definition, warnings),
        function=function,
        effect=getattr(function, "effect", None) or getattr(unwrapped, "effect", "unknown"),
        deprecated=hasattr(unwrapped, "__deprecated__") or documentation.deprecation is not None,
    )


def _build_output_schema(signature: inspect.Signature, warnings: list[str]) -> dict[str, Any]:
    if signature.return_annotation in (signature.empty, None, type(None)):
        return {}
    return create_codec(signature.return_annotation, "", warnings, "serialization").schema


def _build_input_schema(
    signature: inspect.Signature, descriptions: Mapping[str, str | None], warnings: list[str]
) -> Any:
    properties, required = {}, []
    for name, parameter in signature.parameters.items():
        if parameter.kind in _VARIADIC:
            continue
        annotation, default = _get_annotation(parameter), parameter.default
        schema = properties[name] = create_codec(annotation, f"/properties/{quote(name)}", warnings).schema
        if description := _get_annotated_description(annotation) or descriptions.get(name):
            schema["description"] = description
        if default.is_required() if isinstance(default, FieldInfo) else default is parameter.empty:
            required.append(name)
        elif isinstance(default, str | int) or (isinstance(default, float) and isfinite(default)):
            schema["default"] = convert_return_value(default, {})
    is_open = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": is_open}


def _get_annotated_description(annotation: Any) -> str | None:
    """Return the string in `Annotated[int, "..."]`, or in an alias of that."""
    if isinstance(annotation, TypeAliasType):
        with suppress(Exception):  # `create_codec` reports it.
            annotation = annotation.__value__
    return next((each for each in getattr(annotation, "__metadata__", ()) if isinstance(each, str)), None)


def _get_annotation(parameter: inspect.Parameter) -> Any:
    annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
    return Annotated[annotation, parameter.default] if isinstance(parameter.default, FieldInfo) else annotation
