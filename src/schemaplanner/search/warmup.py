"""Work out the columns of a catalog's commonest words when its index is built, rather than in the first requests."""

from collections import Counter
from itertools import chain

from schemaplanner.analysis.analyzers import get_token_words
from schemaplanner.index.segment import Segment
from schemaplanner.index.segment_group import Shard
from schemaplanner.ranking.features import get_title
from schemaplanner.ranking.query_parser import QueryParser

_ENTRIES_READ = 8000
_MOST_WORDS = 1200
_SHARE_OF_CACHE = 4  # a quarter


def prepare_common_words(reader: QueryParser, shard: Shard, segment: Segment) -> None:
    """At most one word for every two endpoints, so that it adds a bounded share to the build."""
    size = len(segment)
    specs = [segment.entries[row].spec for row in range(0, size, 1 + size // _ENTRIES_READ)]
    tokens = chain.from_iterable((spec.name, *get_title(spec).split()) for spec in specs)
    counts = Counter(chain.from_iterable(map(get_token_words, tokens)))
    queries = [reader.parse_query(word[:100]) for word, _ in counts.most_common(min(size // 2, _MOST_WORDS))]
    for query in queries:
        if shard.cache.used > shard.cache.limit // _SHARE_OF_CACHE:
            break
        shard.operands(query)
