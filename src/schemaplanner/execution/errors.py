"""The ways in which a call fails. `RefusedError`, `ArgumentError` and `UnavailableError` mean that nothing ran."""

from schemaplanner.errors import (
    ArgumentError,
    CallError,
    OutcomeUnknownError,
    RefusedError,
    UnavailableError,
    UpstreamError,
)

__all__ = ["ArgumentError", "CallError", "OutcomeUnknownError", "RefusedError", "UnavailableError", "UpstreamError"]
