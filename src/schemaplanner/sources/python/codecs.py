"""The JSON Schema of a Python annotation, and the conversion of JSON values to its type."""

import inspect
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import msgspec
import pydantic
from pydantic_core import core_schema

from schemaplanner.json_codec import encode_json, parse_float_literal


class Codec(NamedTuple):
    schema: dict[str, Any]
    from_json: Callable[[Any], Any]


def create_codec(annotation: Any, pointer: str, warnings: list[str], mode: Any = "validation") -> Codec:
    """Return the codec of Pydantic or, for a Struct, of msgspec. `pointer` is the location of the schema.

    Deferred annotations run their author's code here, so any error only makes this type accept any value.
    """
    template, errors = f"#{pointer}/$defs/", list[Exception]()
    try:
        adapter, undefined_names = _create_adapter(annotation)
        schema = adapter.json_schema(ref_template=template + "{model}", mode=mode)
        warnings += (f"{name!r} is not defined at run time, so it accepts anything" for name in undefined_names)
        return Codec(schema, adapter.validate_python)
    except Exception as error:
        errors.append(error)
    try:
        schema = msgspec.json.schema(annotation, ref_template=template + "{name}")
        return Codec(schema, _create_msgspec_converter(annotation))
    except Exception as error:
        errors.append(error)
    informative_errors = [error for error in errors if not isinstance(error, TypeError | pydantic.PydanticUserError)]
    cause = f"cannot be read ({informative_errors[0]})" if informative_errors else "has no JSON form"
    warnings.append(f"the type {inspect.formatannotation(annotation)} {cause}, so it accepts anything")
    return Codec({}, lambda value: value)


def _create_msgspec_converter(annotation: Any) -> Callable[[Any], Any]:
    """Convert through JSON text, from which a Decimal gets its exact digits."""
    decoder = msgspec.json.Decoder(annotation, float_hook=parse_float_literal)
    return lambda value: decoder.decode(encode_json(value))


class _PlaceholderMeta(type):
    def __getattr__(cls, name: str) -> type:
        if name.startswith("_"):
            raise AttributeError(name)
        return cls

    def __getitem__(cls, arguments: object) -> type:
        return cls


class _UndefinedType(metaclass=_PlaceholderMeta):
    """Like `Any`, but it can also stand for a module (`pd.DataFrame`) or a generic (`deque[int]`)."""

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.any_schema()


def _create_adapter(annotation: Any) -> tuple[pydantic.TypeAdapter[Any], Collection[str]]:
    """Return the adapter and the undefined names in `annotation`, each of which accepts any value."""
    adapter, undefined_names = pydantic.TypeAdapter(annotation), dict[str, Any]()
    while not adapter.pydantic_complete:
        try:
            adapter.rebuild(_types_namespace=undefined_names)
            break
        except pydantic.PydanticUndefinedAnnotation as error:
            if not error.name or error.name in undefined_names:
                raise NameError(error.message) from error
            undefined_names[error.name] = _UndefinedType
    if undefined_names and _has_incomplete_model(adapter.core_schema):
        raise NameError(f"name {min(undefined_names)!r} is not defined")
    return adapter, undefined_names


def _has_incomplete_model(schema: object) -> bool:
    """Return whether `schema` holds a model whose instances could be created but not serialized."""
    if isinstance(schema, dict):
        is_incomplete = not getattr(schema.get("cls"), "__pydantic_complete__", True)
        return is_incomplete or _has_incomplete_model(list(schema.values()))
    return isinstance(schema, list | tuple) and any(map(_has_incomplete_model, schema))
