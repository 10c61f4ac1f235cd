"""MAMA for one class: its successive signatures, and the vote that they give together."""

from typing import NamedTuple

import numpy as np

from geome.methods.arrays import Array, Indices
from geome.methods.mama_values import Prepared
from geome.methods.simplex import Feature, Mask, solve_feature

#: A class that has this many genes gets no further signature.
ENOUGH_GENES = 500

# The ridge penalty, as a share of the samples' mean squared distance from the centre.
_RIDGE = 0.3
# Bands closer than this differ by no more than the rounding of the values.
_LEAST_GAP = 1e-5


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
        patterns: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)).tolist():
            patterns.setdefault(missing[row].tobytes(), []).append(row)
        for rows in patterns.values():
            lost = missing[rows[0]]
            links = self.precision[lost]
            votes[rows] -= gaps[rows] @ (
                np.linalg.solve(links[:, lost], self.weights[lost]) @ links
            )
        return votes


def find_signatures(
    values: Array, in_class: Mask, *, count: int, epsilon: float, most_samples: int
) -> Signatures:
    """Solve the program up to `count` times, each time without the genes already used.

    If no weights separate the class, the samples that prevent it are set aside until some do.
    """
    rows = kept = _draw_samples(in_class, most_samples)
    if len(rows) < len(values):
        values, in_class = values[rows], in_class[rows]
    feature = solve_feature(values, in_class, epsilon)
    margin = feature.margin
    while feature.gap < _LEAST_GAP:
        rest = np.delete(np.arange(len(kept)), feature.support)
        kept, in_class, values = kept[rest], in_class[rest], values[rest]
        if in_class.all() or not in_class.any() or not len(feature.support):
            return Signatures([], margin, np.zeros(0, np.intp))
        feature = solve_feature(values, in_class, epsilon)
    features, unused = [feature], feature.weights == 0
    while len(features) < count and np.count_nonzero(~unused) < ENOUGH_GENES:
        feature = solve_feature(values, in_class, epsilon, allowed=unused)
        if feature.gap < _LEAST_GAP:
            break
        features.append(feature)
        unused &= feature.weights == 0
    return Signatures(features, margin, np.setdiff1d(rows, kept))


def _draw_samples(in_class: Mask, most: int) -> Indices:
    """Draw rows at random, in turn from the class and from the rest, so that a rare one stays."""
    order = np.random.default_rng(0).permutation(len(in_class))
    inside = in_class[order]
    turns = np.where(inside, np.cumsum(inside), np.cumsum(~inside))
    return np.sort(order[np.argsort(turns, kind="stable")[:most]])


def join(
    found: Signatures, prepared: Prepared, *, in_class: Mask, shares: Array, refit: bool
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
    precision = np.linalg.inv(scatter + _RIDGE * variances.sum() * np.eye(len(columns)))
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
