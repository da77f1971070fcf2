import asyncio
import enum
import threading
import traceback
from dataclasses import dataclass
from datetime import date
from functools import cache, partial, update_wrapper, wraps
from types import ModuleType
from typing import Annotated, Literal, TypedDict

import jsonschema_rs
import pytest
from pydantic import BaseModel, Field

from schemaplanner import CallError, LoadError, load
from schemaplanner.model.bundle import input_schema
from schemaplanner.sources.python.callables import invoke_function


class Unit(enum.Enum):
    CELSIUS = "c"
    KELVIN = "k"


@dataclass
class Place:
    city: str


@dataclass
class Reading:
    place: Place
    day: date


class Row(TypedDict):
    place: Place
    day: date


class Model(BaseModel):
    place: Place
    day: date = Field(description="When")


def forecast(
    place: Place,
    day: "date",  # noqa: UP037
    unit: Unit = Unit.CELSIUS,
    *,
    detail: Literal["brief", "lengthy"] | None = None,
):
    """Forecast the weather.

    Looks ahead a week.

    Args:
        day: The day to look at.
    """
    return {"city": place.city, "weekday": day.isoweekday(), "unit": unit, "thread": threading.get_ident()}


def endpoint_of(function):
    return load(function)[0].endpoints[0]


def test_signature_and_docstring_give_the_parameters():
    endpoint = endpoint_of(forecast)
    assert endpoint.description == "Forecast the weather.\n\nLooks ahead a week."
    assert [(each.name, each.type, each.required, each.enum) for each in endpoint.parameters] == [
        ("place", "object", True, ()),
        ("day", "string", True, ()),
        ("unit", "string", False, ("c", "k")),
        ("detail", "string", False, ("brief", "lengthy")),
    ]
    assert (endpoint.parameters[1].description, endpoint.parameters[1].format) == ("The day to look at.", "date")
    assert (endpoint.function, endpoint.effect) == (forecast, "unknown")


@pytest.mark.parametrize("kind", [Reading, Row, Model])
def test_return_and_argument_types_give_fields_and_schemas(kind):
    async def echo(rows: list[kind]) -> list[kind]:
        return rows

    endpoint = endpoint_of(echo)
    assert {each.name for each in endpoint.output_fields} == {"place", "day", "place.city"}
    assert endpoint.returns_list
    rows = [{"place": {"city": "Oslo"}, "day": "2031-03-09"}]
    assert jsonschema_rs.is_valid(input_schema(endpoint), {"rows": rows})
    assert not jsonschema_rs.is_valid(input_schema(endpoint), {"rows": [rows[0] | {"place": {"city": 1}}]})
    assert asyncio.run(invoke_function(echo, {"rows": rows})) == rows


def test_a_call_converts_arguments_and_leaves_the_loop_free():
    result = asyncio.run(invoke_function(forecast, {"place": {"city": "Oslo"}, "day": "2031-03-09", "unit": "k"}))
    assert result.pop("thread") != threading.get_ident()
    assert result == {"city": "Oslo", "weekday": 7, "unit": "k"}
    with pytest.raises(CallError, match="'day' is not valid"):
        asyncio.run(invoke_function(forecast, {"place": {"city": "Oslo"}, "day": "soon"}))


def test_a_generator_on_an_unhashable_object_runs_in_a_thread():
    @dataclass
    class Threads:
        def __call__(self, count: int):
            yield from [threading.get_ident()] * count

    first, second = asyncio.run(invoke_function(endpoint_of(Threads()).function, {"count": 2}))
    assert first == second != threading.get_ident()


def test_annotated_notes_field_defaults_and_positional_parameters():
    def scale(value: Annotated[float, "What to scale"], /, by: int = Field(2, description="Factor", gt=0)):
        return value * by

    value, by = endpoint_of(scale).parameters
    assert (value.description, by.description, by.required) == ("What to scale", "Factor", False)
    assert asyncio.run(invoke_function(scale, {"value": 4})) == 8


def send(text: str, token: str):
    """Send a text."""
    return token


def logged(function):
    @wraps(function)
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords)

    return wrapper


@pytest.mark.parametrize(
    "bound",
    [
        partial(send, token="hush"),
        logged(partial(send, token="hush")),
        cache(partial(send, token="hush")),
        partial(logged(partial(logged(send), token="hush"))),
        logged(update_wrapper(partial(send, token="hush"), send)),
    ],
)
def test_what_a_partial_binds_is_neither_shown_nor_changeable(bound):
    assert endpoint_of(bound).description == "Send a text."
    assert "hush" not in str(input_schema(endpoint_of(bound)))
    assert asyncio.run(invoke_function(bound, {"text": "a"})) == "hush"
    with pytest.raises(CallError, match="'token'"):
        asyncio.run(invoke_function(bound, {"text": "a", "token": "mine"}))


def test_a_partial_that_took_its_functions_name_keeps_its_positional_arguments():
    bound = update_wrapper(partial(send, "hello"), send)
    for function in (bound, logged(bound)):
        assert [each.name for each in endpoint_of(function).parameters] == ["token"]


def test_an_unknown_name_in_a_class_costs_only_its_own_field():
    @dataclass
    class Line:
        count: int
        price: money.Amount[int] | None = None  # noqa: F821

    def double(line: Line):
        return 2 * line.count

    [tool] = load([double])
    assert tool.warnings == ("double: 'money' is not defined at run time, so it accepts anything",)
    assert asyncio.run(invoke_function(double, {"line": {"count": 2, "price": "3 EUR"}})) == 4


def test_a_model_that_pydantic_cannot_finish_is_passed_as_it_came():
    class Line(BaseModel):
        count: int
        price: Money | None = None  # noqa: F821

    def echo(lines: list[Line]):
        return lines

    assert "name 'Money' is not defined" in load([echo])[0].warnings[0]
    assert asyncio.run(invoke_function(echo, {"lines": [{"count": 2}]})) == [{"count": 2}]


def test_a_partial_that_serves_as_a_decorator_has_the_wrapped_signature():
    def retry(function, *arguments, **keywords):
        return function(*arguments, **keywords)

    def year_of(day: "date"):  # noqa: UP037
        return day.year

    assert asyncio.run(invoke_function(wraps(year_of)(partial(retry, year_of)), {"day": "2031-03-09"})) == 2031


def test_a_partials_own_name_and_effect_outrank_those_of_its_function():
    def request(method: str, token: str):
        pass

    delete = partial(request, method="DELETE")
    request.effect, delete.effect, delete.__name__ = "read", "destructive", "delete"
    endpoint = endpoint_of(partial(delete, token="hush"))
    assert (endpoint.name, endpoint.effect, endpoint.parameters) == ("delete", "destructive", ())


def test_an_annotation_that_fails_when_it_is_read_costs_only_its_own_type():
    type Broken = threading.Nothing
    type Count = Annotated[int, "How many"]

    def odd[T: Money](a: T, b: Broken, c: Annotated[int, int("x")], d: Count):  # noqa: F821
        pass

    [tool] = load([odd])
    assert [(each.type, each.description) for each in tool.endpoints[0].parameters] == [
        *3 * [("", "")],
        ("integer", "How many"),
    ]
    assert len(tool.warnings) == 3


def test_an_unreadable_signature_is_reported_without_a_partials_secrets():
    def odd(a: "Unit" | None, token: str):  # noqa: UP037
        pass

    for bound, cause in ((partial(odd, token="hush"), "unsupported operand"), (partial(send, tokn="hush"), "'tokn'")):
        with pytest.raises(LoadError, match=cause) as caught:
            load([bound])
        assert "hush" not in "".join(traceback.format_exception(caught.value, limit=0))


def test_an_unknown_annotation_costs_only_its_own_parameter():
    def odd(a: "Missing", b: threading.Event, c: int):  # noqa: F821, UP037
        pass

    (tool,) = load([odd])
    assert [each.type for each in tool.endpoints[0].parameters] == ["", "", "integer"]
    assert len(tool.warnings) == 2


def test_a_module_gives_its_own_public_functions():
    module = ModuleType("pkg.maths")
    exec("from os.path import join\ndef add(a: int): ...\ndef _hidden(): ...\nadd.effect = 'read'", vars(module))
    (tool,) = load(module)
    assert (tool.name, [(each.name, each.effect) for each in tool.endpoints]) == ("maths", [("add", "read")])


def test_functions_without_distinct_names_are_refused():
    with pytest.raises(LoadError, match="lambda"):
        load([lambda: 1])
    with pytest.raises(LoadError, match="two functions are named 'forecast'"):
        load([forecast, partial(forecast, detail="brief")])


def test_a_deferred_annotation_with_an_unknown_name_costs_only_its_own_type():
    def paint[T: int](unit: Unit, times: "T", canvas: Canvas, more: list[Canvas]) -> Canvas:  # noqa: F821, UP037
        return [unit.name, times, canvas, more]

    [tool] = load([paint], name="art")
    assert [parameter.type for parameter in tool.endpoints[0].parameters] == ["string", "integer", "", ""]
    assert tool.warnings == tuple(
        f"paint: the annotation of {owner} accepts anything: name 'Canvas' is not defined"
        for owner in ("'canvas'", "'more'", "the result")
    )
    assert asyncio.run(invoke_function(paint, {"unit": "k", "times": 2, "canvas": 3, "more": []})) == [
        "KELVIN",
        2,
        3,
        [],
    ]
