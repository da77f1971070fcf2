"""The path of every call: lookup, policy, validation, approval, transport, redaction, projection, truncation, log."""

import inspect
import logging
import pickle
import time
from collections.abc import Awaitable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from schemaplanner.errors import ArgumentError, CallError, RefusedError, UpstreamError
from schemaplanner.execution.lookup import EndpointLookup
from schemaplanner.execution.policy import Approval, Approver, Objection, Policy, find_plan_objection
from schemaplanner.execution.projection import parse_fields, project_result
from schemaplanner.execution.truncation import RESULT_ID, TruncatedResultStore, truncate_page
from schemaplanner.execution.upstream import Upstream
from schemaplanner.execution.upstream_pool import UpstreamPool
from schemaplanner.execution.validation.endpoint_validator import EndpointValidator
from schemaplanner.formatting import format_name_list, truncate_text
from schemaplanner.json_codec import format_json
from schemaplanner.logs import log_event, logger
from schemaplanner.model.bundle import body_schema, input_schema, output_schema
from schemaplanner.model.calls import CallResult
from schemaplanner.model.results import Entry, Plan
from schemaplanner.model.specs import EndpointSpec
from schemaplanner.transports.base import CallContext, SessionLostError

_VALIDATOR_CACHE_SIZE = 512
_UNKNOWN_SIZE = 1 << 30
_MAX_ERROR_LENGTH = 4000
_CHANGE_WAIT_SECONDS = 2.0
_CONFIG_OBJECTION = Objection(
    "the client's config asks for approval of each call", "remove that setting from the config, or give approve="
)


class ValidatedCall(Struct):
    """A call that has passed every check."""

    entry: Entry
    upstream: Upstream
    validator: EndpointValidator
    arguments: dict[str, Any]
    fields: Sequence[str]
    omitted_names: Sequence[str] = ()
    """The arguments that were null, which their schemas do not allow."""


class CallPipeline:
    def __init__(self, pool: UpstreamPool, lookup: EndpointLookup, policy: Policy, approve: Approver | None) -> None:
        self._pool, self._lookup, self._policy, self._approve = pool, lookup, policy, approve
        self._results = TruncatedResultStore()
        self._validators: dict[str, EndpointValidator] = {}

    async def call(self, endpoint_id: str, arguments: object, fields: object, context: CallContext) -> CallResult:
        if not isinstance(endpoint_id, str):
            raise ArgumentError(
                f"endpoint_id must be a str, got {type(endpoint_id).__name__}; pass a Plan to execute()"
            )
        arguments = {} if arguments is None else arguments
        with self._log_call() as log_fields:
            if RESULT_ID.fullmatch(endpoint_id):
                log_fields["id"] = "rest"
                read_page = partial(self._read_page, endpoint_id, arguments, parse_fields(fields), context)
                return await context.run_cpu_bound(read_page, self._results.get_size(endpoint_id))
            entry = await self._lookup.find_entry(endpoint_id, context, partial(log_fields.__setitem__, "id"))
            call = await self._validate_call(entry, arguments, fields, context)
            return await self._send(call, context)

    async def execute(self, plan: Plan, context: CallContext) -> list[CallResult]:
        """Run the calls of `plan` in order, once all of them have passed their checks."""
        _check_plan(plan)
        calls = []
        for planned_call in plan.calls:
            call_context = replace(context)
            with self._log_call(planned_call.id, logs_success=False):
                entry = await self._lookup.find_entry(planned_call.id, call_context)
                if not _is_same_spec(planned_call.spec, entry.spec):
                    raise RefusedError(f"{entry.id} has changed since it was planned; plan again")
                objection = find_plan_objection(plan, planned_call)
                if missing := [name for name in planned_call.missing if name not in self.list_provided(entry)]:
                    message = f"{entry.id} is missing {', '.join(missing)}; supply that in the request's arguments"
                    if objection and (plan.ambiguous or planned_call.unbound_constraints):
                        raise RefusedError(f"{message}; also, {objection.reason}")
                    raise ArgumentError(message)
                call = await self._validate_call(
                    entry, planned_call.arguments, planned_call.fields, call_context, objection
                )
            calls.append((call, call_context))
        results: list[CallResult] = []
        for call, call_context in calls:
            call_context.deadline = time.monotonic() + call_context.timeout
            with self._log_call(call.entry.id):
                try:
                    results.append(await self._send(call, call_context))
                except CallError as error:
                    if results:
                        error.args = (
                            f"{error} (these had already run: {format_name_list(result.id for result in results)})",
                        )
                    raise
        return results

    def list_provided(self, entry: Entry) -> Collection[str]:
        """Return the required parameters of `entry` that its connection fills in."""
        return self._pool.select_upstream(entry).transport.list_provided_parameters(entry)

    async def _validate_call(
        self, entry: Entry, arguments: object, fields: object, context: CallContext, objection: Objection | None = None
    ) -> ValidatedCall:
        self._lookup.check_connection_keys(entry)
        upstream = self._pool.select_upstream(entry)
        policy_objection = self._policy.find_objection(entry, context.read_only)
        owner = self._pool.upstreams.get(entry.tool)
        needs_prompt = owner and owner.settings.requires_approval(entry.spec.name, is_read=entry.spec.effect == "read")
        objection = objection or policy_objection or (_CONFIG_OBJECTION if needs_prompt else None)
        if objection and self._approve is None:
            raise RefusedError(f"{entry.id} was not run: {objection.reason}; {objection.remedy}")
        validator = await self._get_validator(entry, context)
        validate = partial(validator.validate_arguments, arguments, partial(self.list_provided, entry))
        valid_arguments = await context.run_cpu_bound(validate, _UNKNOWN_SIZE) if _is_large(arguments) else validate()
        call = ValidatedCall(entry, upstream, validator, valid_arguments, parse_fields(fields))
        if entry.spec.effect != "read" and isinstance(arguments, Mapping):  # Its caller may have meant to clear them.
            call.omitted_names = [
                name for name, item in arguments.items() if item is None and name not in valid_arguments
            ]
        if objection:
            await self._request_approval(call, objection, context)
        return call

    async def _get_validator(self, entry: Entry, context: CallContext) -> EndpointValidator:
        validator = self._validators.get(entry.id)
        if validator is None or (validator.spec is not entry.spec and validator.spec != entry.spec):
            if len(self._validators) >= _VALIDATOR_CACHE_SIZE:
                self._validators.clear()
            # An operation's schemas may reach much of a large document.
            input_bytes = _UNKNOWN_SIZE if entry.spec.definitions and len(entry.spec.definitions.schemas) > 100 else 0
            validator = await context.run_cpu_bound(lambda: EndpointValidator(entry), input_bytes)
            self._validators[entry.id] = validator
        return validator

    async def _request_approval(self, call: ValidatedCall, objection: Objection, context: CallContext) -> None:
        assert self._approve
        remaining_seconds = context.remaining_seconds
        arguments = pickle.loads(pickle.dumps(call.arguments))  # `deepcopy` recurses too soon for deep JSON.
        answer = self._approve(Approval(call.entry.id, call.entry.spec.effect, arguments, objection.reason))
        if inspect.isawaitable(answer):
            answer = await (self._pool.event_loop.run(_await(answer), True) if context.blocking else answer)
        if answer is not True:
            raise RefusedError(f"{call.entry.id} was not run: {objection.reason}, and approval was not given")
        context.deadline = time.monotonic() + remaining_seconds  # The user's time does not count.

    async def _send(self, call: ValidatedCall, context: CallContext) -> CallResult:
        transport, redactor = call.upstream.transport, call.upstream.redactor
        try:
            if transport.event_loop == "router" or (transport.event_loop == "caller" and context.blocking):
                loop_context = replace(context, blocking=False)
                result = await self._pool.event_loop.run(self._call_transport(call, loop_context), context.blocking)
            else:
                result = await transport.call_tool(call.entry, call.arguments, context)
        except CallError as error:
            if error.result is not None:
                await context.run_cpu_bound(
                    partial(self._finish_error, error, call, context), error.result.response_bytes
                )
            error.args = (redactor.redact_text(str(error)),)
            raise
        size = result.response_bytes or (_UNKNOWN_SIZE if _is_large(result.data) else 0)
        try:
            await context.run_cpu_bound(partial(self._finish_result, result, call, context), size)
        except UnicodeError as error:
            raise UpstreamError(f"{call.entry.id} ran, but its result is not valid text: {error.args[-1]}") from None
        return result

    async def _call_transport(self, call: ValidatedCall, context: CallContext) -> CallResult:
        upstream, entry, change_count = call.upstream, call.entry, call.upstream.change_count
        try:
            result = await upstream.transport.call_tool(entry, call.arguments, context)
        except SessionLostError:
            if entry.spec.effect != "read":  # A write may depend on state that ended with the session.
                raise
            if (await self._lookup.find_entry(entry.id, replace(context, timeout=context.remaining_seconds))) != entry:
                raise
            result = await upstream.transport.call_tool(entry, call.arguments, context)
        if upstream.change_count != change_count:  # The call changed the tools, which the next search should see.
            await upstream.wait_until_ready(0, min(context.remaining_seconds, _CHANGE_WAIT_SECONDS), 0)
        return result

    def _finish_result(self, result: CallResult, call: ValidatedCall, context: CallContext) -> None:
        call.upstream.redactor.redact_result(result)  # First, since a warning or a cut could end within a secret.
        if isinstance(result.data, dict | list) and (result.structured or 200 <= (result.status or 0) < 300):
            result.warnings += call.validator.get_response_warnings(result.data, call.fields)
        if call.omitted_names:
            result.warnings.append(f"{format_name_list(call.omitted_names)} cannot be null, and was not sent")
        if call.fields:
            project_result(result, call.fields, is_repeatable=call.entry.spec.effect == "read")
        if context.max_bytes:
            self._results.truncate_result(result, context.max_bytes)

    def _finish_error(self, error: CallError, call: ValidatedCall, context: CallContext) -> None:
        """Prepare the result of a tool that reported an error, and quote it in the message."""
        result: CallResult = error.result
        call.upstream.redactor.redact_result(result)
        has_reason = result.data is not None or result.message
        error.args = (
            f"{error}: {truncate_text(result.text(), _MAX_ERROR_LENGTH) if has_reason else 'it gave no reason'}",
        )
        if context.max_bytes:
            self._results.truncate_result(result, context.max_bytes)

    def _read_page(self, result_id: str, arguments: object, fields: Sequence[str], context: CallContext) -> CallResult:
        result, path, offset = self._results.read_page(result_id, arguments)
        was_text = isinstance(result.data, str)
        if fields:
            project_result(result, fields, is_repeatable=True)
        if context.max_bytes and was_text and not isinstance(result.data, str):
            self._results.truncate_result(result, context.max_bytes)
        elif context.max_bytes:
            truncate_page(result, context.max_bytes, path, offset)
            result.rest = result_id if result.cuts else None
        if path and isinstance(result.data, str):  # Its first page was a string within JSON, so this one is too.
            result.source_text = format_json(result.data)
        return result

    @contextmanager
    def _log_call(self, endpoint_id: str | None = None, logs_success: bool = True) -> Iterator[dict[str, Any]]:
        """Log the id, outcome and duration of a call, and nothing that the caller or the upstream wrote."""
        fields: dict[str, Any] = {"id": endpoint_id, "outcome": "ok"}
        started_at = time.perf_counter()
        try:
            yield fields
        except BaseException as error:
            fields["outcome"] = type(error).__name__
            fields |= {"status": error.status} if isinstance(error, CallError) and error.status else {}
            raise
        finally:
            if logger.isEnabledFor(logging.INFO) and (logs_success or fields["outcome"] != "ok"):
                log_event("call", **fields, ms=round(1000 * (time.perf_counter() - started_at), 1))


def _check_plan(plan: Plan) -> None:
    if not isinstance(plan, Plan):
        raise ArgumentError(f"execute() takes what router.planner.plan(request) gives, not a {type(plan).__name__}")
    if not plan.calls:
        raise RefusedError("the plan has no calls: nothing in the catalog matches the request")
    if not plan.confident:
        raise RefusedError(
            f"the plan is not confident; if {plan.calls[0].id} is right, name it in preferred_endpoints or use call()"
        )


def _is_same_spec(planned_spec: EndpointSpec, current_spec: EndpointSpec) -> bool:
    """Return whether the specs are equal, counting only those of the document's shared schemas that they use."""
    return planned_spec == current_spec or (
        replace(planned_spec, definitions=None) == replace(current_spec, definitions=None)
        and all(build(planned_spec) == build(current_spec) for build in (input_schema, body_schema, output_schema))
    )


def _is_large(value: Any, max_depth: int = 3) -> bool:
    """Estimate from its outer levels whether `value` is worth a change of threads."""
    if not isinstance(value, list | dict):
        return False
    members = value.values() if isinstance(value, dict) else value[:4]
    return len(value) > 1000 or (max_depth > 1 and any(_is_large(member, max_depth - 1) for member in members))


async def _await(answer: Awaitable[bool]) -> bool:
    return await answer
