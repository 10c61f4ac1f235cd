"""Telling a sample that is none of the classes: noise, a scrambled array or another tissue."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from geome.methods.arrays import Array, Indices, by_pattern, unit
from geome.methods.gene_statistics import standardize_samples
from geome.models.calls import Decline
from geome.models.reference import Reference
from geome.models.summaries import RATIO_SD

#: On fewer genes, another platform and another tissue look alike.
FEWEST_TO_JUDGE = 200
#: A sample is noise if the model's patterns explain no more of it than this many SDs above chance.
CHANCE = 4.5
#: The log odds of another tissue are linear in `_signs`, and a sample is declined above 0. These
#: were fitted to the collections of the benchmarks, to decline 1% of their own samples.
INTERCEPT, WEIGHTS = -20.9, np.array([26, 3.6, 10, 2.2, 1.7, 1.8, 3, -60])
#: A sample's probabilities are halfway to even at these log odds.
HALF_TRUSTED = -1.0
#: Ratios have no profile to check, so their calls get this trust and no more.
UNCHECKED = 0.8

_LEAST_PROFILE_SHARE = 0.2
_CLASS_MARKERS = 200
#: Beyond these, a sign shows a few gross errors in a good array, and not another tissue.
_LARGEST_SIGNS = np.array([np.inf, np.inf, np.inf, 1.2, np.inf, 2.0, np.inf, np.inf])
#: New samples look this much stranger than those that the model learned from, and more so
#: with more classes, each of which was learned from fewer.
_MARGIN = 2.0


class Judgement(NamedTuple):
    """How far each sample is like the training samples."""

    #: From 0 to 1: the weight of the classifier's probabilities, against even ones.
    trust: Array
    declines: Indices


def judge(reference: Reference, values: Array, represented: Array, allowance: float) -> Judgement:
    """Judge samples x the reference's genes, each by itself and with no label."""
    above_chance, odds, are_ratios = _evidence(reference, values, represented)
    odds -= allowance
    noise = above_chance < CHANCE
    declines = np.select([noise, odds > 0], [Decline.NOISE, Decline.OTHER_TISSUE], Decline.NOT)
    return Judgement(
        np.select([noise, are_ratios], [0, UNCHECKED], expit(HALF_TRUSTED - odds)), declines
    )


def fit_allowance(reference: Reference, values: Array, represented: Array) -> float:
    """Give what to take off the log odds, where training samples themselves look strange.

    That happens with many tumour types, or with values that flicker about a floor.
    """
    odds = _evidence(reference, values, represented)[1]
    odds = odds[np.isfinite(odds)]
    margin = _MARGIN * np.log2(len(reference.effects))
    return max(0.0, float(np.quantile(odds, 0.9) + margin)) if len(odds) else 0.0


def _evidence(
    reference: Reference, values: Array, represented: Array
) -> tuple[Array, Array, np.ndarray]:
    """Give the SDs above chance, the log odds of another tissue, and whether it is ratios."""
    above_chance, odds = np.full(len(values), np.inf), np.full(len(values), -np.inf)
    are_ratios = np.zeros(len(values), bool)
    # A represented sample has a variance of 1, and the rest of that is the profile's.
    if np.mean((reference.scale * reference.sds.astype(float)) ** 2) > 1 - _LEAST_PROFILE_SHARE:
        return above_chance, odds, are_ratios
    has_profile = ~np.isnan(reference.profile[reference.markers])
    on_markers = represented.take(reference.markers, axis=1)
    for rows, used in by_pattern(on_markers):
        if len(used) >= FEWEST_TO_JUDGE:
            above_chance[rows] = _above_chance(reference, on_markers[rows].take(used, axis=1), used)
        if len(used := used[has_profile[used]]) >= FEWEST_TO_JUDGE:
            correlations, signs = _signs(reference, on_markers[rows].take(used, axis=1), used)
            sds = np.nanstd(values[rows], axis=1)
            # Ratios are flat and unrelated to the profile. The flatter, the surer.
            are_ratios[rows] = (sds < RATIO_SD) & (correlations < np.where(sds < 0.5, 0.3, 0.2))
            odds[rows] = np.where(are_ratios[rows], -np.inf, INTERCEPT + WEIGHTS @ signs)
    return above_chance, odds, are_ratios


def _patterns(reference: Reference, used: Indices) -> Array:
    """Give all that explains a training sample: platforms, then class effects, then factors."""
    biology = np.r_[reference.effects, reference.factors].take(used, axis=1).astype(float)
    platforms = reference.platform_terms[:-2].take(reference.markers[used], axis=1)
    return np.r_[platforms, biology * reference.scale]


def _above_chance(reference: Reference, x: Array, used: Indices) -> Array:
    """Give the SDs by which the patterns explain more of each sample than they would of noise."""
    patterns = _patterns(reference, used)
    explained = 1 - _squares(_regress(x, patterns)[1]) / unit(x.var(axis=1))
    return (explained * len(used) - len(patterns) + 2) / np.sqrt(2 * len(patterns) - 4)


def _signs(reference: Reference, x: Array, used: Indices) -> tuple[Array, Array]:
    """Give each sample's correlation with the profile, and eight signs of another tissue.

    A platform moves all genes alike. A tissue moves most those that vary within tissues too.
    """
    genes, patterns = reference.markers[used], _patterns(reference, used)
    amounts, rest = _regress(x, patterns)
    levels = standardize_samples(x)
    [profile] = standardize_samples(reference.profile[None, genes].astype(float))
    coverage = reference.coverage[:, used].mean(axis=0, dtype=float)
    variation = np.sqrt(reference.usual_squares[genes]) * coverage
    order = np.argsort(-variation, kind="stable")
    covered = coverage >= np.median(coverage)
    top, quiet = order[: max(60, len(used) // 20)], order[len(used) // 3 :]
    quiet = quiet[covered[quiet]] if covered[quiet].sum() > 30 else quiet
    effects = patterns[-len(reference.factors) - len(reference.effects) :][: len(reference.effects)]
    beyond_platforms = _regress(x, patterns[: -len(reference.factors) - len(effects)])[1]
    # The more classes there are, the less their midpoint is like any of them.
    nearest = (beyond_platforms @ effects.T - (effects**2).sum(axis=1) / 2).argmax(axis=1)
    expressed = ndtr(
        profile + (1 - 2 / len(effects)) * effects / unit(reference.profile[genes].std(dtype=float))
    )
    weights = (variation * expressed) ** 3
    weights /= unit(weights.sum(axis=1, keepdims=True))
    short = np.maximum(expressed[nearest] - ndtr(levels) - 0.25, 0)
    sizes = np.abs(effects[:, :_CLASS_MARKERS]).max(axis=0)
    fall = -beyond_platforms[:, :_CLASS_MARKERS] @ sizes / unit(sizes.sum())
    quiet_misfit = _squares(rest[:, quiet]) + 1e-9
    factors = amounts[:, len(patterns) - len(reference.factors) :]
    correlations = levels @ profile / len(used)
    signs = [
        # Genes that the tissue expresses are off.
        np.einsum("ij,ij->i", short, weights[nearest]),
        # Genes that it does not express are on.
        np.quantile(rest[:, covered], 0.995, axis=1),
        # The most variable genes fit no pattern, and they fit worse than the quiet ones do.
        _squares(_regress(x[:, top], patterns[:, top])[1]) / unit(x[:, top].var(axis=1)),
        np.log(_squares(rest[:, order[: len(used) // 4]]) / quiet_misfit + 1e-9),
        # It lies far out along the factors.
        np.log((factors**2).sum(axis=1) / max(1, factors.shape[1]) + 0.1),
        # A few genes hold most of the misfit.
        np.log(_squares(rest**2) / unit(_squares(rest) ** 2) + 1e-9),
        # Every class's markers are low at once, by over half of what the platform moves a gene.
        np.clip(6 * fall / np.sqrt(quiet_misfit) - 3, 0, 1),
        # Against all that, no other tissue follows the profile this closely.
        np.maximum(correlations - 0.8, 0),
    ]
    return correlations, np.minimum(signs, _LARGEST_SIGNS[:, None])


def _regress(x: Array, terms: Array) -> tuple[Array, Array]:
    """Give the amount of each term in each row, and what is left."""
    amounts = x @ terms.T @ np.linalg.pinv(terms @ terms.T, rcond=1e-9, hermitian=True)
    return amounts, x - amounts @ terms


def _squares(x: Array) -> Array:
    return np.einsum("ij,ij->i", x, x) / x.shape[1]
