"""Every error that the package raises on purpose. Each message is one line with the cause and the remedy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from schemaplanner.formatting import format_name_list


class SchemaPlannerError(Exception):
    """Base of all errors of this package."""


class SpecError(SchemaPlannerError, ValueError):
    """A spec was built with values that make no sense."""


class LoadError(SchemaPlannerError):
    """A document or a configuration cannot be read."""


class RegistryError(SchemaPlannerError):
    """A registry refused a change, or its store cannot be used."""


class UnknownToolError(RegistryError, KeyError):
    """No tool has this key."""

    __str__ = Exception.__str__  # KeyError would quote the message


class PlanningError(SchemaPlannerError):
    """A request cannot be planned."""


class CallError(SchemaPlannerError):
    """A call was refused or failed."""

    def __init__(self, message: str, status: int | None = None, result: Any = None) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status of the upstream's response, if there was one."""
        self.result = result
        """The whole `CallResult` of an MCP tool that reported an error."""


class RefusedError(CallError):
    """The policy does not let this call run."""


class ArgumentError(CallError):
    """The arguments do not fit the endpoint, so the call did not run."""


class UnavailableError(CallError):
    """The endpoint's source cannot be reached, so the call did not run."""


class UpstreamError(CallError):
    """The API, server or function reported a failure, or a read got no usable response."""


class OutcomeUnknownError(CallError):
    """A write was sent and no usable response came. It may have taken effect, and it is not sent again."""


class MissingExtraError(SchemaPlannerError, ImportError):
    """A feature needs an optional dependency."""


def build_unknown_tool_error(key: str, known: Iterable[str]) -> UnknownToolError:
    return UnknownToolError(f"no tool has the key {key!r}; the keys are: {format_name_list(known)}")


def build_no_response_error(endpoint_id: str, effect: str, cause: str, status: int | None = None) -> CallError:
    """Return the error for a call that was sent but whose outcome was not reported, because of `cause`."""
    if effect == "read":
        return UpstreamError(f"{endpoint_id} failed: {cause}", status)
    return OutcomeUnknownError(
        f"{endpoint_id}: outcome unknown, {cause}; check whether it took effect before retrying", status
    )


@contextmanager
def require_extra(extra: str, condition: str = "") -> Iterator[None]:
    """Wrap the imports of an optional dependency, so that a missing one names its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed; in a clone of schemaplanner, run pip install ".[{extra}]"{condition}'
        ) from error
