"""The interface between the call pipeline and the ways of reaching an endpoint."""

import time
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from schemaplanner.auth.redaction import SecretRedactor
from schemaplanner.concurrency import WorkerPool
from schemaplanner.errors import CallError, UnavailableError, build_no_response_error
from schemaplanner.model.calls import CallResult
from schemaplanner.model.results import Entry
from schemaplanner.model.specs import ToolSpec

_MAX_INLINE_BYTES = 1 << 18
_result_workers = WorkerPool(max_threads=2)


class SessionLostError(UnavailableError):
    """The call did not run because its connection had ended. The router sends a read again once it has reconnected."""


class CallContext(Struct, kw_only=True):
    """The state of one call, from its lookup to its result."""

    blocking: bool = False
    """Whether the call runs on the caller's thread without an event loop, so that it must block and never suspend."""
    read_only: bool = False
    max_bytes: int | None = None
    timeout: float = 0.0
    deadline: float = 0.0
    """The `time.monotonic()` by which the call must end, including retries and redirects."""

    @property
    def remaining_seconds(self) -> float:
        return self.deadline - time.monotonic()

    def build_timeout_error(self, entry: Entry) -> CallError:
        return build_no_response_error(entry.id, entry.spec.effect, f"no answer within {self.timeout:g} s")

    async def run_cpu_bound[T](self, function: Callable[[], T], input_bytes: int) -> T:
        """Return `function()`, which runs off the event loop if `input_bytes` is large."""
        return function() if self.blocking or input_bytes <= _MAX_INLINE_BYTES else await _result_workers.run(function)


class Transport:
    """A way to list and call the endpoints of one tool. An instance may be a value of `Router(connect=...)`.

    The router applies its policy, validation, redaction, field selection, size limit and log around `call_tool`.
    """

    event_loop: Literal["router", "caller", "optional"] = "router"
    """Where `call_tool` runs: always on the router's event loop; on that of an async caller; or, for `optional`,
    also without a loop when `context.blocking` is set. The other methods run on the router's loop."""
    tools_ttl_seconds: float | None = None
    """How long the last result of `list_tools` is valid. None means until `on_tools_changed` is called."""
    redactor: SecretRedactor
    """Set by the router. A transport adds the secrets that it obtains, and redacts a message before shortening it."""
    on_tools_changed: Callable[[], None]
    """Set by the router. Calling it makes the router call `list_tools` again."""
    on_disconnected: Callable[[str], None]
    """Set by the router. Calling it with a reason makes the router call `close`, and `list_tools` after a backoff."""

    async def list_tools(self) -> ToolSpec | None:
        """Connect if necessary, and return the tool with its endpoints, or None if the router's registry holds it."""
        return None

    async def call_tool(self, entry: Entry, arguments: dict[str, Any], context: CallContext) -> CallResult:
        """Send validated `arguments` to `entry`, and return the result by `context.deadline`.

        Raises `UnavailableError` or `ArgumentError` only if it is certain that the call did not run.
        """
        raise NotImplementedError

    async def close(self) -> None:
        """Release the connection. `list_tools` may be called again afterwards."""

    def list_provided_parameters(self, entry: Entry) -> list[str]:
        """Return the required parameters of `entry` that the transport fills in, such as an API key."""
        return []
