"""What every registry promises, in memory or stored."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from schemaplanner import RegistryError, SchemaPlanner, ToolRegistry, ToolSpec
from tests.registry.samples import format_1_tools, keys, tool


def test_a_new_registry_is_empty(registry):
    assert (registry.version, registry.tools(), registry.stale) == (0, (), None)
    assert not SchemaPlanner(registry).search("anything").hits


def test_tools_come_back_equal_and_ordered_by_key(registry):
    registry.update_many(reversed(format_1_tools()))
    assert registry.tools() == format_1_tools()
    assert registry.get("north.harbour") == format_1_tools()[1]


def test_each_mutation_is_one_version(registry):
    registry.update_many([tool("a"), tool("b")])
    registry.register(tool("a", "other"), replace=True)
    registry.remove("b")
    registry.update_many([])
    assert (registry.version, registry.tools()) == (3, (tool("a", "other"),))


def broken_source():
    yield tool("new")
    raise RegistryError("the source broke")


REFUSED = {
    "taken key": (lambda r: r.update_many([tool("new"), tool("a")]), "'a' is already registered"),
    "key twice": (lambda r: r.update_many([tool("new"), tool("new")], replace=True), "two tools have the key"),
    "same key by namespace": (lambda r: r.register(ToolSpec("y", namespace="x")), "'x.y' is already registered"),
    "endpoint twice": (lambda r: r.register(tool("a", "e", "e"), replace=True), "id 'a.e'"),
    "id of a shorter key": (lambda r: r.update_many([tool("new"), tool("a.b", "c.d")]), "id 'a.b.c.d'"),
    "id of a much shorter key": (lambda r: r.register(tool("a.b.c", "d")), "id 'a.b.c.d'"),
    "id of a longer key": (lambda r: r.register(tool("x", "y.z")), "id 'x.y.z'"),
    "id within the batch": (lambda r: r.update_many([tool("p", "q.r"), tool("p.q", "r")]), "id 'p.q.r'"),
    "unknown key": (lambda r: r.remove("nobody"), "the keys are: a, x.y"),
    "not a tool": (lambda r: r.register([tool("new")]), "expected a ToolSpec"),
    "broken source": (lambda r: r.update_many(broken_source()), "the source broke"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_failed_mutation_changes_nothing(registry, case):
    mutate, message = REFUSED[case]
    registry.update_many([tool("a", "b.c.d"), tool("x.y", "z")])
    before = registry.changes()
    with pytest.raises(RegistryError, match=message):
        mutate(registry)
    assert registry.changes() == before
    registry.register(tool("new"))
    assert registry.version == before.version + 1


def test_an_id_can_move_to_another_tool(registry):
    registry.register(tool("a", "b.c"))
    registry.update_many([tool("a.b", "c"), tool("a", "d")], replace=True)
    registry.remove("a.b")
    registry.register(tool("a", "b.c"), replace=True)
    assert registry.tools() == (tool("a", "b.c"),)


def test_an_unknown_key_is_a_key_error(registry):
    with pytest.raises(KeyError, match="no tool has the key 'a'"):
        registry.get("a")


def test_keys_are_kept_exactly(registry):
    names = ["A", "a", "a ", "50% {x} ?", "'; DROP TABLE schemaplanner_tools; --", "天気"]
    registry.update_many(map(tool, names))
    registry.remove("a")
    assert keys(registry) == sorted({*names} - {"a"})


def test_changes_hold_only_what_was_touched(registry):
    registry.update_many([tool("a"), tool("b"), tool("c")])
    registry.register(tool("a", "other"), replace=True)
    registry.remove("b")
    assert registry.changes(3) == (3, {}, False)
    assert registry.changes(2) == (3, {"b": None}, False)
    assert registry.changes(1) == (3, {"a": tool("a", "other"), "b": None}, False)
    assert registry.changes() == (3, {"a": tool("a", "other"), "c": tool("c")}, True)


def test_changes_lead_from_any_version_to_the_present(registry):
    chance, history = random.Random(1), [{}]
    for step in range(40):
        content, key = dict(history[-1]), chance.choice("abcdef")
        if key in content and chance.random() < 0.5:
            registry.remove(content.pop(key).key)
        else:
            content[key] = tool(key, text=str(step))
            registry.register(content[key], replace=True)
        history.append(content)
    for version, content in enumerate(history):
        changes = registry.changes(version)
        after = {**({} if changes.complete else content), **changes.tools}
        assert {key: value for key, value in after.items() if value} == history[-1]


def test_a_reader_racing_a_writer_sees_one_whole_version(registry):
    def write():
        for number in range(2, 30):
            registry.update_many([tool(key, text=f"mark {number}") for key in "abc"], replace=True)

    registry.update_many([tool(key, text="mark 1") for key in "abc"])
    planner = SchemaPlanner(registry)
    with ThreadPoolExecutor() as pool:
        writer, done = pool.submit(write), False
        while not done:
            done = writer.done()
            changes, result = registry.changes(), planner.search("mark")
            assert [each.endpoints[0].description for each in changes.tools.values()] == [f"mark {changes.version}"] * 3
            assert [hit.spec.description for hit in result.hits] == [f"mark {result.registry_version}"] * 3
        writer.result()
    assert result.registry_version == 29


def test_one_of_several_racing_writers_gets_a_key(registry):
    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(registry.register, tool("prize", text=str(n))) for n in range(4)]
    [winner] = [n for n, attempt in enumerate(attempts) if attempt.exception() is None]
    assert (registry.version, registry.get("prize")) == (1, tool("prize", text=str(winner)))


def test_the_next_plan_shows_a_change(registry):
    registry.update_many([*format_1_tools(), tool("sky", "forecast")])
    planner = SchemaPlanner(registry)
    assert planner.plan("forecast").calls[0].id == "sky.forecast"
    registry.remove("sky")
    registry.register(tool("met", "forecast"))
    assert [hit.id for hit in planner.search("forecast").hits] == ["met.forecast"]
    assert planner.plan("moor a boat").calls == SchemaPlanner(ToolRegistry(registry.tools())).plan("moor a boat").calls
