"""What may run, with Python functions as the endpoints."""

import asyncio
import datetime
import json
import time

import pytest
from msgspec.structs import replace

from schemaplanner import PlanningError, PlanRequest, Router, ToolRegistry, load
from schemaplanner.execution.errors import (
    ArgumentError,
    OutcomeUnknownError,
    RefusedError,
    UnavailableError,
    UpstreamError,
)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def vault(ran):
    async def get_box(box_id: int, since: datetime.date | None = None) -> dict:
        """Get a deposit box."""
        return {"id": box_id, "year": since and since.year, "share": 1 / box_id}

    def wipe_all(pause: float = 0) -> None:
        """Erase every deposit box."""
        time.sleep(pause)
        ran.append("wipe_all")

    get_box.effect = "read"
    return load([get_box, wipe_all], name="vault")


def planned(router, endpoint, arguments=None, **changes):
    plan = router.planner.plan(PlanRequest(preferred_endpoints=[f"vault.{endpoint}"], arguments=arguments or {}))
    return replace(plan, calls=[replace(plan.calls[0], **changes)])


def test_only_reads_run_by_default(vault, ran):
    with Router(vault) as router:
        assert router.call("get_box", {"box_id": 1, "since": "2031-03-09"}, ["year"]).data == {"year": 2031}
        with pytest.raises(RefusedError, match=r"--allow vault\.wipe_all"):
            router.call("vault.wipe_all")
    assert not ran


def test_an_allowed_write_runs_but_not_as_a_read(vault, ran):
    with Router(vault, allow="vault.w*") as router:
        with pytest.raises(RefusedError, match="read-only"):
            router.call("vault.wipe_all", read_only=True)
        router.call("vault.wipe_all")
    assert ran == ["wipe_all"]


@pytest.mark.parametrize("rule", ["vault.wipe_all", "vault/wipe_all", "wipe_*", "*Wipe*", "vault", "*"])
def test_deny_wins_and_hides(vault, ran, rule):
    with Router(vault, allow=["*"], deny=[rule], approve=lambda approval: True) as router:
        assert "vault.wipe_all" not in [hit.id for hit in router.planner.search("wipe all").hits]
        with pytest.raises(PlanningError):
            router.planner.entry("vault.wipe_all")
        with pytest.raises(RefusedError, match="deny"):
            router.call("vault.wipe_all")
        with pytest.raises((RefusedError, PlanningError)):
            router.call("wipe_all")
    assert not ran


@pytest.mark.parametrize(("answer", "runs"), [(True, 2), (False, 0), ("no", 0)])
def test_an_async_approver_decides_for_both_kinds_of_caller(vault, ran, answer, runs):
    asked = []

    async def approve(approval):
        await asyncio.sleep(0)
        asked.append((approval.id, approval.arguments))
        return answer

    with Router(vault, approve=approve) as router:
        for call in (router.call, lambda *given: asyncio.run(router.acall(*given))):
            try:
                call("vault.wipe_all", {"pause": 0})
            except RefusedError as error:
                assert "approval was not given" in str(error)
    assert (asked, len(ran)) == (2 * [("vault.wipe_all", {"pause": 0})], runs)


def test_an_approver_gets_its_own_copy_of_arguments_as_deep_as_they_may_be():
    def keep(value: list):
        return len(value)

    deep = json.loads("[" * 499 + "]" * 499)
    with Router(load([keep]), approve=lambda approval: approval.arguments["value"].pop() == deep[0]) as router:
        assert router.call("keep", {"value": deep}).data == 1


def test_a_plan_that_is_weak_or_incomplete_is_refused(vault):
    with Router(vault) as router:
        plan = planned(router, "get_box", {"box_id": 2}, fields=["id"])
        assert [result.data for result in asyncio.run(router.aexecute(plan))] == [{"id": 2}]
        with pytest.raises(RefusedError, match="not confident"):
            router.execute(replace(plan, confident=False))
        with pytest.raises(RefusedError, match="no calls"):
            router.execute(router.planner.plan("qqqq"))
        with pytest.raises(ArgumentError, match="missing box_id"):
            router.execute(planned(router, "get_box"))


@pytest.mark.parametrize("guess", [{"named": False}, {"origins": {"pause": "text: number"}}])
def test_a_guessed_write_needs_approval_even_if_allowed(vault, ran, guess):
    with Router(vault, allow="*") as router:
        plan = planned(router, "wipe_all", {"pause": 0}, **guess)
        with pytest.raises(RefusedError, match=r"ranked rather than named|took pause from"):
            router.execute(plan)
        assert not ran
        router.execute(planned(router, "wipe_all", {"pause": 0}))
    with Router(vault, approve=lambda approval: True) as router:
        router.execute(plan)
    assert len(ran) == 2


def test_no_call_of_a_plan_runs_unless_all_pass(vault, ran):
    with Router(vault, allow="*") as router:
        first = planned(router, "wipe_all")
        with pytest.raises(ArgumentError):
            router.execute(replace(first, calls=[*first.calls, *planned(router, "get_box", {"box_id": "x"}).calls]))
        assert not ran
        second = planned(router, "get_box", {"box_id": 0})
        with pytest.raises(UpstreamError, match=r"ZeroDivisionError.*already run: vault\.wipe_all"):
            router.execute(replace(first, calls=[*first.calls, *second.calls]))


def test_a_plan_outlives_changes_to_other_endpoints_only(vault):
    registry, [get_box, wipe_all] = ToolRegistry(vault), vault[0].endpoints
    with Router(registry) as router:
        plan = planned(router, "get_box", {"box_id": 1})
        registry.register(replace(vault[0], endpoints=[get_box]), replace=True)
        router.execute(plan)
        registry.register(replace(vault[0], endpoints=[replace(get_box, function=wipe_all.function)]), replace=True)
        with pytest.raises(RefusedError, match="changed since it was planned"):
            router.execute(plan)


def test_a_slow_write_has_an_unknown_outcome(vault):
    with Router(vault, allow="*", timeout=0.05) as router, pytest.raises(OutcomeUnknownError):
        router.call("vault.wipe_all", {"pause": 0.3})


def test_a_closed_router_says_so(vault):
    router = Router(vault)
    router.close(), router.close()
    with pytest.raises(UnavailableError, match="closed"):
        router.call("vault.get_box", {"box_id": 1})


def test_misuse_from_python_is_explained(vault):
    with pytest.raises(ArgumentError, match="timeout is None"):
        Router(vault, timeout=None)
    with Router(vault[0], allow=None) as router, pytest.raises(ArgumentError, match="not a str"):
        router.execute("get box 1")
