"""The searches that we are compared with, and ours, behind one interface: tools in, then text to ten ids."""

import json
import re
import subprocess
from pathlib import Path
from statistics import median

import Stemmer

from benchmarks.common import measure_seconds
from schemaplanner import SchemaPlanner, ToolRegistry

K = 10
_JOINTS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(r"[^\W_]{2,}")  # so that snake_case splits too


def operation_text(tool, spec):
    """Names with their identifiers split, the path, the summary and the description."""
    names = [tool.key, spec.name, spec.http.path if spec.http else "", *(part.name for part in spec.parameters)]
    return f"{_JOINTS.sub(' ', ' '.join(names))} {spec.summary} {spec.description}"


def detailed_text(tool, spec):
    """With the parameters' descriptions too: slower to index and search, but on some catalogs more often right."""
    return " ".join([operation_text(tool, spec), *(part.description for part in spec.parameters)])


def corpus(tools, text=operation_text):
    pairs = [(tool, spec) for tool in tools for spec in tool.endpoints]
    return [f"{tool.key}.{spec.name}" for tool, spec in pairs], [text(tool, spec) for tool, spec in pairs]


def bm25s_index(texts, **settings):
    import bm25s

    stemmer = Stemmer.Stemmer("english")
    tokens = bm25s.tokenize(texts, token_pattern=_WORD.pattern, stopwords="en", stemmer=stemmer, show_progress=False)
    index = bm25s.BM25(**settings)
    index.index(tokens, show_progress=False)
    return index


class Ours:
    def __init__(self, tools):
        self.registry = ToolRegistry(tools)
        self.planner = SchemaPlanner(self.registry)
        self.planner.view()

    def __call__(self, query):
        return [hit.id for hit in self.planner.search(query, K).hits]


class Bm25s:
    """On its numba backend. Queries are tokenised here, as `bm25s.tokenize` would but without its set-up each time."""

    def __init__(self, tools, text=operation_text):
        from bm25s.stopwords import STOPWORDS_EN

        self.ids, texts = corpus(tools, text)
        self.index = bm25s_index(texts, backend="numba")
        self.stop, self.stem = frozenset(STOPWORDS_EN), Stemmer.Stemmer("english").stemWords
        self.k = min(K, len(self.ids))

    def __call__(self, query):
        words = [word for word in _WORD.findall(_JOINTS.sub(" ", query).lower()) if word not in self.stop]
        if not words:
            return []
        rows, scores = self.index.retrieve([self.stem(words)], k=self.k, show_progress=False)
        return [self.ids[row] for row, score in zip(rows[0].tolist(), scores[0].tolist(), strict=True) if score]


class Tantivy:
    """In memory, without positions or stored fields, and given term queries, which beat its query parser.

    One writer thread gives one segment, the fastest to search, in which a document's number is its row.
    """

    def __init__(self, tools):
        import tantivy

        self.ids, texts = corpus(tools)
        builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple()).filter(tantivy.Filter.lowercase())
        analyzer = builder.filter(tantivy.Filter.stopword("english")).filter(tantivy.Filter.stemmer("english")).build()
        schema = tantivy.SchemaBuilder().add_text_field("text", tokenizer_name="english", index_option="freq").build()
        index = tantivy.IndexSnapshot(schema)
        index.register_tokenizer("english", analyzer)
        writer = index.writer(heap_size=1_000_000_000, num_threads=1)
        for text in texts:
            writer.add_document(tantivy.Document(text=text))
        writer.commit()
        writer.wait_merging_threads()
        index.reload()
        self.searcher, self.schema, self.analyze = index.searcher(), schema, analyzer.analyze
        self.term, self.union, self.should = tantivy.Query.term_query, tantivy.Query.boolean_query, tantivy.Occur.Should
        self.count = False
        if self.searcher.num_segments != 1:
            raise RuntimeError("tantivy wrote several segments; raise its heap size")

    def __call__(self, query):
        words = self.analyze(_JOINTS.sub(" ", query))
        terms = [(self.should, self.term(self.schema, "text", word, "freq")) for word in words]
        return [self.ids[place.doc] for _, place in self.searcher.search(self.union(terms), K, self.count).hits]

    def tune(self, queries):
        """Not counting the matches lets it skip blocks, which pays on some catalogs only. Keep the faster way."""
        times = {False: [], True: []}
        for turn, query in enumerate(queries * 2):
            self.count = (turn + turn // len(queries)) % 2 == 1
            times[self.count].append(measure_seconds(self, query))
        self.count = median(times[True]) < median(times[False])


class FastMcp:
    """The index of its BM25SearchTransform, without the hash of the whole catalog that it takes on each search.

    It has no setting for stemming or stop words.
    """

    def __init__(self, tools, text=operation_text):
        from fastmcp.server.transforms.search.bm25 import _BM25Index

        self.ids, texts = corpus(tools, text)
        self.index = _BM25Index()
        self.index.build(texts)

    def __call__(self, query):
        return [self.ids[row] for row in self.index.query(query, K)]


CONTENDERS = {"schemaplanner": Ours, "bm25s": Bm25s, "tantivy": Tantivy, "fastmcp": FastMcp}


class Original:
    """`schemarouter`, run by another interpreter, which times its own calls. It gets only top-level response fields."""

    def __init__(self, python, tools):
        script = Path(__file__).with_name("original.py")
        self.process = subprocess.Popen(
            [python, "-I", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.build = self._ask([_plain_tool(tool) for tool in tools])
        if self.build["endpoints"] != sum(len(tool.endpoints) for tool in tools):
            raise RuntimeError(f"schemarouter kept only {self.build['endpoints']} endpoints")

    def timed(self, method, query, arguments=None):
        """The seconds that `retrieve` or `plan` took, and the ids that it gave."""
        return self._ask([method, query, dict(arguments or {})])

    def _ask(self, message):
        print(json.dumps(message), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def close(self):
        self.process.communicate()


def _plain_tool(tool):
    endpoints = [
        {
            "name": spec.name,
            "description": f"{spec.summary} {spec.description}".strip(),
            "parameters": [{"name": part.name, "required": part.required} for part in spec.parameters],
            "output_fields": [{"name": part.name} for part in spec.output_fields if "." not in part.name],
            **({"method": spec.http.method, "path": spec.http.path} if spec.http else {}),
        }
        for spec in tool.endpoints
    ]
    return {"name": tool.key, "endpoints": endpoints}
