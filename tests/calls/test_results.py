"""Projection, and the size budget."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemaplanner import EndpointSpec, Router, ToolSpec
from schemaplanner.execution.errors import ArgumentError

ROWS = [{"id": 1, "owner": {"name": "a", "age": 3}, "tags": [[{"k": 1, "v": 2}]]}, {"id": 2, "owner": None}]


def returning(data, effect="read"):
    endpoint = EndpointSpec("get", effect=effect, function=lambda: data)
    return Router([ToolSpec("t", endpoints=[endpoint])], allow="*")


@pytest.mark.parametrize(
    ("data", "fields", "kept"),
    [
        (ROWS, ["id", "owner.name"], [{"id": 1, "owner": {"name": "a"}}, {"id": 2, "owner": None}]),
        (ROWS, "[].tags[*].k", [{"tags": [[{"k": 1}]]}, {}]),
        (ROWS[0], ["owner.name", "owner"], {"owner": {"name": "a", "age": 3}}),
        (
            {"@odata.count": 2, "value": ROWS},
            ["@odata.count", "id"],
            {"@odata.count": 2, "value": [{"id": 1}, {"id": 2}]},
        ),
        ({"x": {"a": 1, "b": 2}, "y": {"a": 3}}, ["*.a"], {"x": {"a": 1}, "y": {"a": 3}}),
        ({"result": json.dumps(ROWS)}, ["id"], {"result": [{"id": 1}, {"id": 2}]}),
        ({"items": [], "total": 0}, ["items.id"], {"items": [], "total": 0}),
    ],
)
def test_fields_are_kept_through_arrays_and_wrappers(data, fields, kept):
    with returning(data) as router:
        result = router.call("t.get", fields=fields)
    assert (result.data, result.warnings) == (kept, [])


@pytest.mark.parametrize(("effect", "data"), [("read", {}), ("write", ROWS[0])])
def test_a_mistaken_field_is_named_and_loses_no_writes_answer(effect, data):
    with returning(ROWS[0], effect) as router:
        result = router.call("t.get", fields=["owner.nmae"])
    assert result.data == data
    assert result.warnings == [
        "the response has no 'owner.nmae' (did you mean 'owner.name'?); its fields are: id, owner, tags"
    ]


def test_a_cut_keeps_whole_rows_and_the_cursor_beside_them():
    rows = [{"id": n, "text": "x" * 100} for n in range(200)]
    with returning({"items": rows, "next": "abc"}) as router:
        result = router.call("t.get", max_bytes=2000)
        [cut] = result.cuts
        assert result.data == {"items": rows[: cut.end], "next": "abc"}
        assert f"items 1 to {cut.end} of 200" in result.text()
        assert result.rest not in result.text()  # a model with plain tool definitions could not call it
        call = f'{{"id":"{result.rest}","arguments":{{"path":"/items","offset":{cut.end}}}}}'
        assert result.format_parts("reader")[-1].endswith(f"use reader with {call}.")
        rest = router.call(result.rest, {"path": cut.path, "offset": cut.end}, ["id"], read_only=True)
        assert rest.data == [{"id": n} for n in range(cut.end, 200)]


def reassembled(router, result, budget, base=""):
    """Follow every note, as an agent would, and put the pieces together."""
    assert len("\n".join(result.format_parts("call_read_tool")).encode()) <= budget
    holder = {"": result.data}
    for cut in result.cuts:
        parent, key = holder, ""
        for step in cut.path.removeprefix(base).split("/")[1:]:
            parent = parent[key]
            key = int(step) if isinstance(parent, list) else step.replace("~1", "/").replace("~0", "~")
            key = min(key, len(parent) - 1) if isinstance(parent, list) else key  # a page starts at its offset
        page = router.call(result.rest, {"path": cut.path, "offset": cut.end}, max_bytes=budget)
        more = reassembled(router, page, budget, cut.path)
        parent[key] = parent[key] | more if isinstance(more, dict) else parent[key] + more
    return holder[""]


texts = st.builds(lambda text, times: text * times, st.sampled_from(["a", "é", '"\n', "😀"]), st.integers(0, 900))
values = st.recursive(
    texts | st.integers() | st.lists(st.integers(), max_size=3).map(lambda items: items * 150),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.text("ab/~", max_size=3), inner, max_size=8),
    max_leaves=15,
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(values, st.sampled_from([1500, 4000]))
def test_every_page_fits_and_the_pages_add_up_to_the_whole(data, budget):
    with returning(data) as router:
        assert reassembled(router, router.call("t.get", max_bytes=budget), budget) == data


def test_a_large_file_is_paged_like_any_text(api, mock):
    mock.reply(bytes(9000), Content_Type="application/pdf")
    router = api("GET /x")
    result = router.call("api.op", max_bytes=2000)
    assert not result.media
    assert reassembled(router, result, 2000)["files"] == [{"type": "application/pdf", "base64": "A" * 12000}]


def test_a_key_longer_than_the_budget_is_paged_as_text():
    with returning({"k" * 5000: 1}) as router:
        assert json.loads(reassembled(router, router.call("t.get", max_bytes=1000), 1000)) == {"k" * 5000: 1}


def test_only_recent_remainders_are_kept():
    with returning("x" * 2000) as router:
        first, *_, last = (router.call("t.get", max_bytes=1000).rest for _ in range(65))
        assert router.call(last, {"offset": 1999}).data == "x"
        with pytest.raises(ArgumentError, match="was evicted"):
            router.call(first)
        with pytest.raises(ArgumentError, match="nothing at the path"):
            router.call(last, {"path": "/a"})
