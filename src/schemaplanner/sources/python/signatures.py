"""What a Python function takes, seen through its decorators, partials and deferred annotations."""

import inspect
import typing
from annotationlib import Format
from collections.abc import Iterator
from functools import partial
from typing import Any

from schemaplanner.errors import LoadError

_MOST_LAYERS = 1000  # a proxy may make up a new `__wrapped__` each time


def bound_keywords(function: Any) -> set[str]:
    """Those of every partial within it. They are often secrets, and not the caller's to change."""
    return {name for layer in _layers(function) if isinstance(layer, partial) for name in layer.keywords}


def docstring_of(function: Any) -> str:
    """Not that of `partial` itself, which a decorator may have copied."""
    texts = (inspect.getdoc(layer) for layer in _layers(function) if layer.__doc__ != partial.__doc__)
    return next(texts, "") or ""


def signature_of(function: Any, losses: list[str]) -> inspect.Signature:
    """With annotations evaluated one by one, so that a name imported only for type checkers costs just its own."""
    signature, bound = _unevaluated(function), bound_keywords(function)
    innermost = _innermost(function)
    scope = getattr(innermost, "__globals__", None) or getattr(inspect.getmodule(innermost), "__dict__", {})
    type_parameters = {each.__name__: each for each in getattr(innermost, "__type_params__", ())}

    def evaluated(owner: str, annotation: Any) -> Any:
        holder = type("Holder", (), {"__annotations__": {"value": annotation}})
        try:
            return typing.get_type_hints(holder, scope, type_parameters, include_extras=True)["value"]
        except Exception as error:  # an annotation is any expression
            losses.append(f"the annotation of {owner} accepts anything: {error}")
            return signature.empty

    parameters = [each for each in signature.parameters.values() if each.name not in bound]
    return signature.replace(
        parameters=[each.replace(annotation=evaluated(repr(each.name), each.annotation)) for each in parameters],
        return_annotation=evaluated("the result", signature.return_annotation),
    )


def _unevaluated(function: Any) -> inspect.Signature:
    """Forward references stand in only for unknown names. After any other error, the annotations' text may still do."""
    for form in (Format.FORWARDREF, Format.STRING):
        try:
            return inspect.signature(_as_called(function), annotation_format=form)
        except Exception as error:
            cause = error.__cause__ or error  # the outer error shows a partial with its secrets
    name = getattr(_innermost(function), "__qualname__", type(function).__name__)
    raise LoadError(
        f"the signature of {name} cannot be read ({cause}); correct it, or wrap it in a typed function"
    ) from None


def _as_called(function: Any) -> Any:
    """`inspect` would follow a partial's `__wrapped__` to its own function, and so forget what it binds."""
    inner = inspect.unwrap(function, stop=lambda each: _is_signed(each) or _names_its_function(each))
    if not isinstance(inner, partial) or _is_signed(inner):
        return function
    return partial(_as_called(inner.func), *inner.args, **inner.keywords)


def _is_signed(layer: Any) -> bool:
    return inspect.ismethod(layer) or hasattr(layer, "__signature__")


def _names_its_function(layer: Any) -> bool:
    """Unlike `wraps(f)(partial(retry, f))`, which is a decorator."""
    return isinstance(layer, partial) and inspect.unwrap(layer) is inspect.unwrap(layer.func)


def _innermost(function: Any) -> Any:
    return next((layer for layer in _layers(function) if not _within(layer)), function)


def _layers(function: Any) -> Iterator[Any]:
    """Depth first."""
    waiting, seen = [function], set[int]()
    while waiting and len(seen) < _MOST_LAYERS:
        if id(layer := waiting.pop()) not in seen:
            seen.add(id(layer))
            yield layer
            waiting += reversed(_within(layer))


def _within(layer: Any) -> list[Any]:
    inner = getattr(layer, "__wrapped__", None), layer.func if isinstance(layer, partial) else None
    return [each for each in inner if each is not None]
