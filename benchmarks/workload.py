"""What the speed benchmarks run: catalogs, queries that never repeat, and timing in turns."""

import gc
import multiprocessing
import random
import re
import sys
import time
from itertools import islice

from msgspec.structs import replace

from benchmarks.common import measure_seconds
from benchmarks.labelled import OWN
from schemaplanner import EndpointSpec, FieldSpec, ParameterSpec, ToolSpec
from schemaplanner.evaluation import read_requests

LENGTHS = {"short": range(2, 8), "long": range(15, 61)}
FRESH, BETWEEN, STEADY = 300, 5000, 2000
"""Queries that are timed on a new index, then asked untimed, then timed again."""
_NAME_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_MARKUP = re.compile(r"<[^<>]*>|\]\([^()]*\)|https?://\S+|[*`#\[|]")


def size_of(tools):
    return sum(len(tool.endpoints) for tool in tools)


def prefix(tools, endpoints):
    """The tools that hold the first `endpoints` endpoints; all of them for None."""
    chosen, left = [], endpoints or sys.maxsize
    for tool in tools:
        if left > 0:
            chosen.append(replace(tool, endpoints=tool.endpoints[:left]))
            left -= len(tool.endpoints)
    return chosen


def queries(tools, kind, count, seed=0):
    """Queries that differ even in lower case: up to half are written requests, the rest come from the catalog."""
    rng, lengths = random.Random(seed), LENGTHS[kind]
    written = [row.query for path in sorted(OWN.glob("*/queries.jsonl")) for row in read_requests(path)]
    rng.shuffle(written)
    found = {text.lower(): text for text in islice((t for t in written if len(t.split()) in lengths), count // 2)}
    specs = [spec for tool in tools for spec in tool.endpoints]
    for _ in range(200 * count):
        words = (_short if kind == "short" else _long)(rng.choice(specs), rng)
        if len(words) in lengths:
            found.setdefault(" ".join(words).lower(), " ".join(words))
        if len(found) == count:
            return rng.sample(list(found.values()), count)
    raise ValueError(f"this catalog is too small to give {count:,} different {kind} queries")


def _short(spec, rng):
    words = spec.summary.split() if spec.summary and rng.random() < 0.6 else _NAME_WORDS.findall(spec.name)
    kept = _some(words, rng.choice(LENGTHS["short"]), rng)
    if rng.random() < 0.3:
        rng.shuffle(kept)
    return [word.lower() for word in kept]


def _long(spec, rng):
    words = rng.choice(_MARKUP.sub(" ", spec.description[:2000]).split(". ")).split()
    return _some(words, len(words) - rng.randrange(4), rng)


def _some(words, count, rng):
    return [words[place] for place in sorted(rng.sample(range(len(words)), max(0, min(count, len(words)))))]


def small_tool(number):
    """Three endpoints, and a word that no other tool has: the tool's name."""
    name = "zq" + "".join("bcdfghjkmn"[int(digit)] for digit in f"{number:06}") + "ox"
    parameters, fields = [ParameterSpec("record_id", required=True)], [FieldSpec("id"), FieldSpec("owner.name")]
    endpoints = [
        EndpointSpec(f"{verb}_record", f"{verb.title()} one record of the {name} service.", parameters, fields)
        for verb in ("get", "update", "delete")
    ]
    return ToolSpec(name, endpoints=endpoints)


def timer(action):
    return lambda query: measure_seconds(action, query)


def in_turns(timers, requests, *, block=50, budgets=None):
    """Each timer's seconds for each request. They take turns by blocks, so that noise hits all alike.

    One with a budget, in seconds, skips requests so as to spread that over the blocks, but answers at least three.
    """
    times = {name: [] for name in timers}
    order, rng = list(timers), random.Random(0)
    for start in range(0, len(requests), block):
        rng.shuffle(order)
        for name in order:
            budget = (budgets or {}).get(name)
            for request in requests[start : start + block]:
                if budget and len(times[name]) >= 3 and sum(times[name]) > budget * (start + block) / len(requests):
                    break
                times[name].append(timers[name](request))
    return times


def built(make, *arguments):
    """What `make` returns, and the seconds that it took."""
    start = time.perf_counter()
    return make(*arguments), time.perf_counter() - start


def settle():
    """Keep the collector from walking the catalog during whichever contender's turn it happens to be."""
    gc.collect()
    gc.freeze()


def isolated(function, *arguments, start="fork"):
    """Call it in a child process, so that the word caches it fills are not there for the next measurement."""
    context = multiprocessing.get_context(start)
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_send, args=(sender, function, arguments))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        sys.exit(f"{function.__name__} failed")
    finally:
        child.join()


def _send(sender, function, arguments):
    sender.send(function(*arguments))
