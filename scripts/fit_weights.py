"""Refit ranking/weights.json on the model-labelled requests in benchmarks/requests. Needs PyTorch.

It starts from the current weights and prints figures on pools that were left out of a fit before it fits them all.
The real rules supply every term and weight; only the final arithmetic is mirrored, so that it has a gradient.

    python -m scripts.fit_weights --data DIR
"""

from collections import Counter
from itertools import product

import numpy as np
import torch

from benchmarks import common, labelled
from schemaplanner import SchemaPlanner, ToolRegistry
from schemaplanner.analysis.lexicon import load_lexicon
from schemaplanner.ranking import features, priors, weights
from schemaplanner.ranking.query import WEIGHT_SHIFT
from schemaplanner.ranking.weights import FITTED_WEIGHTS

EPOCHS = 8
PULL_TO_START, PULL_TO_ZERO = 1.5, 1.5
POINTS_PER_LOGIT = 128
TRAIT_UNITS = {"path depth": 3, "name length": 4, "title length": 5, "description length": 7}
TRAIT_UNITS |= {"required parameters": 3, "parameters": 3, "fields": 6}
FIXED_TRAIT = "deprecated"  # labels do not tell current endpoints from deprecated ones, but users do

ZONE_KEYS = [(zone, prefix) for zone, channels in FITTED_WEIGHTS.zones.items() for prefix in channels]
REQUEST_KEYS = [(signal, way) for signal, ways in FITTED_WEIGHTS.clauses.items() for way in ways]
UNITS = torch.tensor([TRAIT_UNITS.get(trait, 1) for trait in priors.STATIC_FEATURE_NAMES])
FREE_TRAITS = torch.tensor([trait != FIXED_TRAIT for trait in priors.STATIC_FEATURE_NAMES])


def request_key(probe, term):
    """Which fitted weight this term's weight is proportional to; one past the last if none."""
    if term[0] == features.PLURAL_PREFIX:
        key = ("plural", "anywhere")
    elif term[0] != features.HEAD_PREFIX:
        key = (probe.signal, "anywhere")
    else:
        key = (probe.signal, "head" if probe.expansions and term in probe.groups[0] else "related")
    return REQUEST_KEYS.index(key) if key in REQUEST_KEYS else len(REQUEST_KEYS)


def clauses_of(probe):
    """With the links spelled out."""
    if not (links := probe.expansions):
        return probe.groups
    stems, linked = load_lexicon().stems, zip(links.stem_ids, links.strengths, strict=True)
    related = {
        features.HEAD_PREFIX + stems[place]: strength * links.weight >> WEIGHT_SHIFT for place, strength in linked
    }
    return [{**probe.groups[0], **related}, *probe.groups[1:]]


class Pool:
    """One catalog and its requests, as the index arrays that `scores` needs."""

    def __init__(self, name, tools, rows):
        view = SchemaPlanner(ToolRegistry(tools)).view()
        entries, rows = view.entries(), [row for row in rows if row.relevant_ids]
        queries = [view._reader.parse_query(row.query) for row in rows]
        probes = {probe: None for query in queries for probe in query.clauses}
        self.name, self.size = name, len(entries)
        self.asked = torch.tensor(
            [[probe in own for probe in probes] for own in (set(query.clauses) for query in queries)]
        ).float()
        self.mass = self.asked @ torch.tensor([float(min(probe.expected_score, 1500)) for probe in probes]) + 100
        self.cues = torch.tensor(
            [[bool(q.query_features & bit) for bit in priors.QUERY_FEATURE_BITS.values()] for q in queries]
        ).float()
        self.traits = torch.tensor([list(priors.extract_static_features(entry.spec)) for entry in entries]) / UNITS
        self.right = torch.tensor([[entry.id in row.relevant_ids for entry in entries] for row in rows])
        self.any = torch.tensor([row.any for row in rows])
        self._join(list(probes), entries)

    def _join(self, probes, entries):
        clauses = [(place, probe, clause) for place, probe in enumerate(probes) for clause in clauses_of(probe)]
        wanted = {term for _, _, clause in clauses for term in clause}
        occurrences, postings, by_term = [], {}, {}
        for row, zone, terms in (
            (row, *zone) for row, entry in enumerate(entries) for zone in features.analyze_zones(entry)
        ):
            for channel, (term, times) in product(zone.namespaces, sorted(Counter(terms).items())):
                if (term := channel.prefix + term) in wanted:
                    if (term, row) not in postings:
                        by_term.setdefault(term, []).append((postings.setdefault((term, row), len(postings)), row))
                    key = (zone.name, channel.prefix)
                    fitted = ZONE_KEYS.index(key) if key in ZONE_KEYS else len(ZONE_KEYS)
                    occurrences.append((postings[term, row], fitted, times, len(terms)))
        by_term = {term: np.array(found) for term, found in by_term.items()}
        links = [
            (by_term[term], number, request_key(probe, term), min(weight, 4000))
            for number, (_, probe, clause) in enumerate(clauses)
            for term, weight in clause.items()
            if term in by_term
        ]
        posting, row = np.concatenate([link[0] for link in links]).T
        clause, key, weight = np.repeat([link[1:] for link in links], [len(link[0]) for link in links], axis=0).T
        cells, cell = np.unique(clause * self.size + row, return_inverse=True)
        owners = np.array([place for place, _, _ in clauses])[cells // self.size] * self.size + cells % self.size
        self.occurrences, self.postings = torch.tensor(occurrences).T.contiguous(), len(postings)
        self.links, self.owners = torch.tensor(np.stack([posting, key, weight, cell])), torch.tensor(owners)

    def scores(self, model):
        posting, zone, times, length = self.occurrences
        weight, pivot = torch.cat([model["zones"].exp(), torch.tensor([[4095.0, 1e6]])])[zone].T
        raw = torch.zeros(self.postings).index_add(0, posting, times * weight * pivot / (pivot + length))
        posting, key, weight, cell = self.links
        scale = torch.cat([model["request"].exp(), torch.ones(1)])
        points = (raw / (raw + features.HALF_SATURATION))[posting] * weight * scale[key]
        best = torch.zeros(len(self.owners)).scatter_reduce(0, cell, points, "amax")
        match = self.asked @ torch.zeros(self.asked.shape[1] * self.size).index_add(0, self.owners, best).view(
            -1, self.size
        )
        prior = (self.cues @ prior_points(model) @ self.traits.T).clamp(-weights.BASE_PRIOR, weights.BASE_PRIOR)
        return torch.where(match > 0, match + prior, prior - 3 * POINTS_PER_LOGIT)

    def loss(self, model):
        """Softmax loss, flattened for the hopeless cases. Long requests have larger scores, so they are cooled."""
        sharpness, cooling = model["softmax"]
        logits = self.scores(model) / POINTS_PER_LOGIT * sharpness.exp() * (self.mass[:, None] / 2000) ** -cooling
        wrong = logits.masked_fill(self.right, -1e9).logsumexp(1)
        one_right = logits.masked_fill(~self.right, -1e9).logsumexp(1)
        each = (flattened(wrong[:, None] - logits) * self.right).sum(1) / self.right.sum(1)
        return torch.where(self.any, flattened(wrong - one_right), each).sum()


def flattened(margin):
    return 4 * torch.log1p(torch.nn.functional.softplus(margin) / 4)


def prior_points(model):
    fixed = torch.zeros_like(model["priors"])
    fixed[0, priors.STATIC_FEATURE_NAMES.index(FIXED_TRAIT)] = FITTED_WEIGHTS.priors["always"][FIXED_TRAIT]
    return model["priors"] * POINTS_PER_LOGIT * FREE_TRAITS + fixed


def fit(pools):
    start = {
        "zones": torch.tensor([FITTED_WEIGHTS.zones[zone][prefix] for zone, prefix in ZONE_KEYS]).float().log(),
        "request": torch.zeros(len(REQUEST_KEYS)),
        "priors": torch.zeros(len(priors.QUERY_FEATURE_BITS), len(priors.STATIC_FEATURE_NAMES)),
        "softmax": torch.tensor([0.7, 0.35]),
    }
    model = {name: value.clone().requires_grad_() for name, value in start.items()}
    optimiser = torch.optim.Adam(model.values(), 0.06)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, EPOCHS * len(pools))
    order = np.random.default_rng(0)
    for place in np.concatenate([order.permutation(len(pools)) for _ in range(EPOCHS)]):
        pull = sum(
            ((model[name] - start[name]) ** 2).sum() * (PULL_TO_ZERO if name == "priors" else PULL_TO_START)
            for name in model
        )
        optimiser.zero_grad()
        (pools[place].loss(model) + pull / len(pools)).backward()
        optimiser.step()
        schedule.step()
    return {name: value.detach() for name, value in model.items()}


def report(label, fitted_pools):
    loss = sum(float(pool.loss(model)) for pool, model in fitted_pools)
    right = torch.cat([pool.right.gather(1, pool.scores(model).topk(5).indices) for pool, model in fitted_pools])
    print(f"{label}: loss {loss / len(right):.4f}, first {right[:, 0].float().mean():.3f}", end="")
    print(f", top five {right.any(1).float().mean():.3f} on {len(right):,} requests")


def save(model):
    for (zone, prefix), numbers in zip(ZONE_KEYS, model["zones"].exp().round().clamp(min=1).tolist(), strict=True):
        FITTED_WEIGHTS.zones[zone][prefix] = tuple(map(int, numbers))
    for (signal, way), factor in zip(REQUEST_KEYS, model["request"].exp().tolist(), strict=True):
        FITTED_WEIGHTS.clauses[signal][way] = round(FITTED_WEIGHTS.clauses[signal][way] * factor)
    for cue, row in zip(priors.QUERY_FEATURE_BITS, (prior_points(model) / UNITS).round().int().tolist(), strict=True):
        FITTED_WEIGHTS.priors[cue] = {
            trait: points for trait, points in zip(priors.STATIC_FEATURE_NAMES, row, strict=True) if points
        }
    labelled.write_weights()


def main():
    parser = common.create_parser(__doc__)
    parser.add_argument("--folds", type=int, default=2, help="for the left-out figures; 0 skips them")
    options = parser.parse_args()
    pools = [Pool(*pool) for pool in labelled.fitting_pools(options.data)]
    left_out = []
    for fold in range(options.folds):
        model = fit([pool for place, pool in enumerate(pools) if place % options.folds != fold])
        left_out += [(pool, model) for pool in pools[fold :: options.folds]]
    if left_out:
        report("left out", left_out)
    model = fit(pools)
    report("fitted", [(pool, model) for pool in pools])
    save(model)


if __name__ == "__main__":
    main()
