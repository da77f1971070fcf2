from math import log2

import pytest

from schemaplanner import LoadError
from schemaplanner.evaluation import LabelledRequest, check_labels, measure, read_requests


def request(names, **options):
    return LabelledRequest("query", tuple(("t", name) for name in names), **options)


def ranking(names, confident=True):
    return lambda query: ([f"t.{name}" for name in names], confident)


@pytest.mark.parametrize(
    ("relevant", "any_one", "hits", "ndcg"),
    [
        ("a", False, "abc", 1),
        ("c", False, "abc", 0.5),
        ("bc", False, "abc", (1 / log2(3) + 0.5) / (1 + 1 / log2(3))),
        ("az", False, "abc", 1 / (1 + 1 / log2(3))),
        ("bc", True, "abc", 1 / log2(3)),
        ("az", True, "abc", 1),
        ("k", False, "abcdefghijk", 0),
        ("abcdefghijkl", False, "abcdefghijkl", 1),
        ("aa", False, "aaa", 1),
        ("a", False, "", 0),
    ],
)
def test_ndcg_has_its_hand_computed_value(relevant, any_one, hits, ndcg):
    assert measure([request(relevant, any=any_one)], ranking(hits)).ndcg_at_10 == pytest.approx(ndcg)


def test_each_rate_is_taken_over_its_own_requests_and_the_worst_miss_comes_first():
    rows = {  # query: relevant, confident
        "right": ("a", True),
        "right but doubtful": ("a", False),
        "right too": ("a", True),
        "fifth": ("e", True),
        "sixth": ("f", False),
        "absent": ("z", True),
        "flagged": ("", False),
        "bluffed": ("", True),
    }
    requests = [LabelledRequest(query, request(names).relevant) for query, (names, _) in rows.items()]
    report = measure(requests, lambda query: ranking("abcdef", rows[query][1])(query))
    assert (report.answerable, report.unanswerable) == (6, 2)
    assert (report.first_hit, report.top_five) == pytest.approx((3 / 6, 4 / 6))
    assert (report.unanswerable_flagged, report.right_kept_confident, report.wrong_flagged) == pytest.approx(
        (1 / 2, 2 / 3, 1 / 3)
    )
    assert [(miss.query, miss.rank) for miss in report.misses] == [
        ("absent", None),
        ("bluffed", None),
        ("sixth", 6),
        ("fifth", 5),
    ]


def test_latency_is_the_time_inside_the_ranker(monkeypatch):
    ticks = iter([tick for seconds in range(1, 21) for tick in (0, seconds)])
    monkeypatch.setattr("schemaplanner.evaluation.time", type("Clock", (), {"perf_counter": ticks.__next__}))
    report = measure([request("a")] * 20, ranking("a"))
    assert (report.median_ms, report.p95_ms) == (10_000, 19_000)


def test_a_rate_over_no_requests_is_none_rather_than_zero():
    report = measure([request("")], ranking("", confident=False))
    assert (report.first_hit, report.ndcg_at_10, report.unanswerable_flagged) == (None, None, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it_reads_like_a_clean_one(tmp_path, encoding):
    lines = [
        '{"id": 7, "query": "a\u2028é", "relevant": [["t", "a"]], "style": "x"}',
        "",
        '{"query": "", "relevant": []}',
    ]
    (tmp_path / "q").write_bytes("\r\n".join(lines).encode(encoding))
    assert read_requests(tmp_path / "q") == [
        LabelledRequest("a\u2028é", (("t", "a"),), 7),
        LabelledRequest("", (), "line 3"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('\n{"query": "a"}', "line 2: .*`relevant`"),
        ('{"query": "a", "relevant": ["t.a"]}', r"line 1: .*relevant\[0\]"),
        ('{"query": 3, "relevant": []}', "line 1: .*query"),
        ("query,relevant", "line 1: .*each line must be like"),
        ("\n", "holds no requests"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, content, message):
    (tmp_path / "q").write_text(content)
    with pytest.raises(LoadError, match=message):
        read_requests(tmp_path / "q")


def test_a_label_that_names_no_endpoint_is_refused_rather_than_counted_as_a_miss():
    check_labels([request("ab")], {"t.a", "t.b"})
    with pytest.raises(LoadError, match=r"'t\.x' of request 'r2' names no endpoint"):
        check_labels([request("a", id="r1"), request("ax", id="r2")], {"t.a"})
