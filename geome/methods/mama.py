"""MAMA for one class: its successive signatures, and the vote that they give together."""

from functools import partial
from typing import NamedTuple

import numpy as np

from geome.methods.arrays import Array, Indices, by_pattern
from geome.methods.mama_values import Prepared
from geome.methods.simplex import Feature, Mask, solve_feature

#: A class that has this many genes gets no further signature.
ENOUGH_GENES = 500
#: The cost of slack where no hard margin can be had.
OVERLAP_COST = 1.0

# Bands closer than this differ by no more than the rounding of the values.
_LEAST_GAP = 1e-5
_MOST_SET_ASIDE = 0.1
# At a cost of 1, slack for all samples is as dear as a gene whose classes lie half an SD apart.
_SLACK_SAMPLES = 20


class Signatures(NamedTuple):
    """One class's features, its margin, and the samples set aside after finding that margin."""

    features: list[Feature]
    margin: float
    set_aside: Indices


class Voter(NamedTuple):
    """One class's vote, ``(logs[genes] - centres) @ weights + level``.

    `signatures` says which signature found each gene, from 1. `precision` is the inverse of the
    genes' ridged scatter matrix, and `sds` their SDs, with the classes weighted equally.
    """

    genes: Indices
    signatures: Indices
    weights: Array
    centres: Array
    level: float
    sds: Array
    precision: Array

    def vote(self, logs: Array) -> Array:
        """Give each sample's vote, from its values of `genes`.

        A missing gene is estimated from the sample's others, by ridge regression on the training
        samples. For ridge weights, that equals refitting without the gene.
        """
        missing = np.isnan(logs)
        gaps = np.where(missing, 0, logs - self.centres)
        votes = gaps @ self.weights + self.level
        partial_rows = np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1))
        for places, _ in by_pattern(logs[partial_rows]):
            rows = partial_rows[places]
            lost = missing[rows[0]]
            links = self.precision[lost]
            votes[rows] -= gaps[rows] @ (
                np.linalg.solve(links[:, lost], self.weights[lost]) @ links
            )
        return votes


def find_signatures(
    values: Array,
    in_class: Mask,
    *,
    count: int,
    epsilon: float,
    most_samples: int,
    cost: float | None = None,
) -> Signatures:
    """Solve the program up to `count` times, each time without the genes already used.

    With a `cost` the margin is soft. Without, the few samples that prevent separation are set
    aside, and if they are many, the classes overlap and the margin is soft after all.
    """
    rows = _draw_samples(in_class, most_samples)
    if len(rows) < len(values):
        values, in_class = values[rows], in_class[rows]
    kept, margin = np.arange(len(rows)), None
    if cost is None:
        first = solve_feature(values, in_class, epsilon)
        margin = first.margin
        while cost is None and first.gap < _LEAST_GAP:
            kept = np.delete(kept, first.support)
            too_many = len(rows) - len(kept) > max(2, _MOST_SET_ASIDE * len(rows))
            if too_many or len(np.unique(in_class[kept])) < 2 or not len(first.support):
                kept, cost = np.arange(len(rows)), OVERLAP_COST
            else:
                first = solve_feature(values[kept], in_class[kept], epsilon)
        if len(kept) < len(rows):
            values, in_class = values[kept], in_class[kept]
    if cost is None:
        solve = partial(solve_feature, values, in_class, epsilon)
    else:
        solve = partial(_soft_feature, values, in_class, epsilon, cost)
        first = solve()
    features: list[Feature] = []
    feature, unused = first, np.ones(values.shape[1], bool)
    while feature.gap >= _LEAST_GAP and feature.weights.any():
        features.append(feature)
        unused &= feature.weights == 0
        if len(features) == count or np.count_nonzero(~unused) >= ENOUGH_GENES:
            break
        feature = solve(allowed=unused)
    return Signatures(features, margin or first.margin, np.delete(rows, kept))


def _soft_feature(
    values: Array, in_class: Mask, epsilon: float, cost: float, *, allowed: Mask | None = None
) -> Feature:
    """Solve the program with a gene of its own for each sample, which moves that sample alone.

    Weight is limited, so what goes to those genes is lost to the margin: they are its slack.
    Narrowing the real genes about 1/2, and the band with them, makes slack cheaper.
    """
    samples, genes = values.shape
    narrowing = min(1.0, cost * _SLACK_SAMPLES / samples)
    sizes = np.where(in_class, in_class.sum(), samples - in_class.sum())
    own = np.diag(sizes / sizes.max()) / 2
    widened = 0.5 + np.c_[narrowing * (values - 0.5), own]
    usable = np.r_[np.ones(genes, bool) if allowed is None else allowed, np.ones(samples, bool)]
    found = solve_feature(widened, in_class, narrowing * epsilon, allowed=usable)
    weights = found.weights[:genes]
    level = found.intercept + found.weights.sum() / 2
    return Feature(
        weights,
        level / narrowing - weights.sum() / 2,
        found.margin / narrowing,
        found.gap / narrowing,
        np.flatnonzero(found.weights[genes:]),
    )


def _draw_samples(in_class: Mask, most: int) -> Indices:
    """Draw rows at random, in turn from the class and from the rest, so that a rare one stays."""
    order = np.random.default_rng(0).permutation(len(in_class))
    inside = in_class[order]
    turns = np.where(inside, np.cumsum(inside), np.cumsum(~inside))
    return np.sort(order[np.argsort(turns, kind="stable")[:most]])


def join(
    found: Signatures,
    prepared: Prepared,
    *,
    in_class: Mask,
    shares: Array,
    refit: bool,
    ridge: float,
) -> Voter:
    """Make one vote from a class's signatures: `refit` their genes' weights, or average them.

    `shares` weight the samples, and average 1.
    """
    features = found.features
    table = np.array([feature.weights for feature in features]).reshape(-1, len(prepared.genes))
    signatures, columns = np.nonzero(table)
    logs = prepared.logs(columns)
    centres, level = shares @ logs / len(logs), float(shares @ in_class / len(logs))
    design = (logs - centres) * np.sqrt(shares)[:, None]
    scatter = design.T @ design
    variances = np.diag(scatter) / len(logs)
    precision = np.linalg.inv(scatter + ridge * variances.sum() * np.eye(len(columns)))
    if refit or not features:
        weights = precision @ (np.sqrt(shares) * (in_class - level) @ design)
    else:
        # A signature counts for the gap that it leaves between the two bands.
        gaps, margins = np.array([(feature.gap, feature.margin) for feature in features]).T
        parts = gaps / gaps.sum() / margins
        weights = (parts @ table[:, columns]) / prepared.spans[columns]
        intercept = parts @ [feature.intercept for feature in features]
        level = float(intercept + weights @ (centres - prepared.origins[columns]))
    genes = prepared.genes[columns]
    return Voter(genes, signatures + 1, weights, centres, level, np.sqrt(variances), precision)
