"""Calling the Python functions of loaded tools."""

from typing import Any

import anyio

from schemaplanner.errors import ArgumentError, UnavailableError, UpstreamError, build_no_response_error
from schemaplanner.formatting import format_single_line
from schemaplanner.model.calls import CallResult, Media
from schemaplanner.model.results import Entry
from schemaplanner.transports.base import CallContext, Transport


class PythonTransport(Transport):
    event_loop = "caller"  # An async function's objects belong to its caller's loop.

    async def call_tool(self, entry: Entry, arguments: dict[str, Any], context: CallContext) -> CallResult:
        from schemaplanner.sources.python.callables import ArgumentConversionError, invoke_function

        if entry.spec.function is None:
            raise UnavailableError(
                f"{entry.tool} is only a list of definitions; name its server in a config to call it"
            )
        with anyio.move_on_after(context.remaining_seconds):
            try:
                value = await invoke_function(entry.spec.function, arguments)
            except ArgumentConversionError as error:
                raise ArgumentError(f"{entry.id} was not called: {error}") from error
            except (Exception, SystemExit) as error:  # A function may call `sys.exit`, as argparse does.
                cause = f"{type(error).__name__}: {format_single_line(self.redactor.redact_text(str(error)))}"
                if isinstance(error, TimeoutError | ConnectionResetError):  # The function's own request got no answer.
                    raise build_no_response_error(entry.id, entry.spec.effect, cause) from error
                raise UpstreamError(f"{entry.id} failed: {cause}") from error
            if isinstance(value, bytes):
                return CallResult(entry.id, media=[Media("application/octet-stream", value)])
            return CallResult(entry.id, value)
        raise context.build_timeout_error(entry)
