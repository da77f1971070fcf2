"""Derive analysis/lexicon.bin: how much each English word says, and which words are related.

Inputs: the APIs.guru directory (which words APIs use), the model all-MiniLM-L6-v2 (Apache-2.0; its vocabulary, and
what words mean) and the word lists beside this file. Needs the `semantic` extra, and about three minutes.

    python -m scripts.derive_lexicon --data DIR
"""

import json
import math
from collections import Counter, defaultdict
from functools import partial
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks import common
from schemaplanner.analysis.english import STOP_WORDS
from schemaplanner.analysis.lexicon import LEXICON_PATH, LexiconData
from schemaplanner.analysis.words import split_words, stem_word
from schemaplanner.semantic import OnnxModel
from schemaplanner.semantic.vectors import embed, unit

MODEL = "Xenova/all-MiniLM-L6-v2"
FRAMES = ("find the {} report for my team", "can you help me with {} today")
NEIGHBOURS = 84
UNRANKED = 40_000

# Log-odds that a link is worth following, from a logistic fit on benchmarks/requests.
BIAS, PER_COSINE = -1.7, 1.85
EVIDENCE = {"synonym": 2.85, "suggestion": 1.7, "synonym backwards": 1.7, "suggestion backwards": 0.6}
EVIDENCE |= {"likely": 2.0, "possible": 1.0}


def count_providers(data):
    """In how many providers' documents each word occurs; each stem in an endpoint's name; and each pair of words."""
    texts, names = defaultdict(set), defaultdict(set)
    for tool in common.load_directory_tools(data):
        provider = tool.name.partition("/")[0]
        for endpoint in tool.endpoints:
            names[provider].update((endpoint.name, endpoint.summary, endpoint.http.path))
            texts[provider].add(endpoint.description[:600])
    anywhere, in_names, pairs = Counter(), Counter(), Counter()
    for provider, labels in names.items():
        split = {text: split_words(text) for text in labels | texts[provider]}
        anywhere.update({word for found in split.values() for word in found})
        in_names.update(set(map(stem_word, {word for text in labels for word in split[text]})))
        pairs.update({pair for found in split.values() for pair in pairwise(found)})
    return anywhere, in_names, pairs


def read_lists(name):
    """The lines `word: close ones ; others` of a word list, stemmed."""
    for line in Path(__file__).with_name(name).read_text().splitlines():
        if line.strip() and not line.startswith("#"):
            word, _, rest = line.partition(":")
            yield stemmed(word), *([stemmed(entry) for entry in side.split()] for side in rest.partition(";")[::2])


def read_thesaurus():
    """Log-odds by the word or phrase in a request and the word in a name. The lists were written independently."""
    evidence = set()
    for head, synonyms, suggestions in read_lists("thesaurus.txt"):
        for entries, kind in ((synonyms, "synonym"), (suggestions, "suggestion")):
            for entry in entries:
                evidence.update((entry, word, kind if word == head else "suggestion") for word in head.split())
                evidence.add((head, entry, f"{kind} backwards"))
    votes = list(evidence)
    for entry, likely, possible in (*read_lists("request_words.txt"), *read_lists("topic_words.txt")):
        votes += [(entry, word, "likely") for word in likely] + [(entry, word, "possible") for word in possible]
    links = defaultdict(Counter)
    for source, target, kind in sorted(votes):
        if " " not in target:
            links[source][target] += EVIDENCE[kind]
    return links


def stemmed(entry):
    return " ".join(stem_word(word) for word in entry.strip().split("_"))


def word_vectors(vocabulary, encode):
    """A word's meaning, alone and in a sentence; and its salience, which is how far it moves that sentence."""
    alone = encode(vocabulary)
    shift = sum(encode([frame.format(word) for word in vocabulary]) - encode([frame.format("")]) for frame in FRAMES)
    return unit(unit(alone - alone.mean(0)) + unit(shift - shift.mean(0))), np.linalg.norm(shift, axis=1)


def compound_parts(vocabulary, pairs):
    """Words that APIs also write as two, such as `timezone`."""
    known = set(vocabulary)
    splits = {}
    for (left, right), providers in sorted(pairs.items(), key=lambda item: (item[1], item[0])):
        if providers >= 3 and min(len(left), len(right)) >= 3 and {left, right, left + right} <= known:
            splits[left + right] = len(left)
    return {word: cut for word, cut in sorted(splits.items()) if not {word[:cut], word[cut:]} & STOP_WORDS}


def derive(data, encode):
    anywhere, in_names, pairs = count_providers(data)
    thesaurus = read_thesaurus()
    spelled = [word for path in Path(__file__).parent.glob("*.txt") for word in split_words(path.read_text())]
    ranks = json.loads(Path(hf_hub_download(MODEL, "tokenizer.json")).read_text())["model"]["vocab"]  # by frequency
    candidates = {*ranks, *spelled, *(word for word, providers in anywhere.items() if providers >= 3)}
    vocabulary = sorted(word for word in candidates if word.isascii() and word.isalpha() and len(word) > 1)
    vectors, saliences = word_vectors(vocabulary, encode)

    stems = sorted({*map(stem_word, vocabulary), *(target for links in thesaurus.values() for target in links)})
    sources = stems + sorted(thesaurus.keys() - set(stems))
    number = {source: place for place, source in enumerate(sources)}
    meaning, salience = np.zeros((len(sources), vectors.shape[1]), np.float32), np.full(len(sources), 1.4)
    share, rank, providers = np.full(len(sources), 1e-9), np.full(len(sources), UNRANKED), np.zeros(len(sources))
    salience *= share
    for word, vector, own_salience in zip(vocabulary, vectors, saliences, strict=True):
        place, own_rank = number[stem_word(word)], ranks.get(word, UNRANKED)
        usage = 1 + anywhere[word] + 30_000 / max(own_rank - 1500, 400)  # the common forms speak for a stem
        meaning[place] += usage * vector
        salience[place] += usage * own_salience
        share[place] += usage
        rank[place], providers[place] = min(rank[place], own_rank), max(providers[place], anywhere[word])
    has_meaning = meaning.any(axis=1)
    meaning, salience = unit(meaning + 1e-9), salience / share - 1.4
    commonness = np.log1p([in_names[source] for source in sources]) / 3 - 1
    weight = np.exp(0.58 * salience + 0.085 * np.log(np.maximum(rank - 1900, 100) / 5000) - 0.065 * commonness)
    worth_as_target = np.exp(0.18 * salience - 0.36 * commonness)

    stopped = {number.get(stem_word(word)) for word in STOP_WORDS}
    useful = [p for p in np.flatnonzero(((providers >= 2) | (rank < 8000)) & has_meaning) if p not in stopped]
    useful, useful_meaning = np.array(useful), meaning[useful]
    starts, targets, strengths = [0], [], []
    for place, source in enumerate(sources):
        odds = {number[target]: value for target, value in thesaurus.get(source, {}).items()}
        if has_meaning[place] and place not in stopped:
            nearest = np.argpartition(-(useful_meaning @ meaning[place]), NEIGHBOURS)[:NEIGHBOURS]
            odds = dict.fromkeys(useful[nearest].tolist(), 0.0) | odds
        links = []
        for target in odds.keys() - {place}:
            cosine = meaning[place] @ meaning[target] if has_meaning[place] and has_meaning[target] else 0.3
            chance = 1 / (1 + math.exp(-(BIAS + PER_COSINE * cosine + odds[target])))
            links.append((chance, target, min(255, round(180 * chance * worth_as_target[target]))))
        links.sort(reverse=True)
        targets += (target for _, target, _ in links)
        strengths += (strength for _, _, strength in links)
        starts += (starts[-1] + sum(chance >= 0.6 for chance, _, _ in links), len(targets))
    frequent = {word for word in vocabulary if anywhere[word] >= 5 or ranks.get(word, UNRANKED) < 8000}
    return LexiconData(
        stems="\n".join(sources),
        weights=np.clip(np.round(128 * weight), 1, 255).astype(np.uint8).tobytes(),
        starts=np.array(starts, "<u4").tobytes(),
        targets=np.array(targets, "<u2").tobytes(),
        strengths=bytes(strengths),
        pieces="\n".join(
            word
            for word in vocabulary
            if len(word) >= 6 or (len(word) >= 3 and {word, word.removesuffix("s")} & frequent)
        ),
        compounds=compound_parts(vocabulary, pairs),
    )


def main():
    data = common.create_parser(__doc__).parse_args().data
    LEXICON_PATH.write_bytes(msgspec.msgpack.encode(derive(data, partial(embed, OnnxModel(MODEL)))))
    print(f"{LEXICON_PATH.name}: {LEXICON_PATH.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
