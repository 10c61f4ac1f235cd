"""The additive model of the training samples: value = batch offset + batch scale x class effect."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from geome.methods.arrays import Array, Indices, unit
from geome.methods.gene_statistics import class_moments

_PRIOR_SAMPLES = 4  # a gene's variance is moderated as if by this many samples of a typical gene
_SIGNAL_TO_NOISE = np.r_[0, 2.0 ** np.arange(-1, 15)]


class Effects(NamedTuple):
    """How the classes differ within batches, in units of a typical gene's SD."""

    #: Classes x genes, summing to 0 over the classes.
    means: Array
    #: Classes x genes: how many samples' worth of comparison stands behind each mean.
    support: Array
    #: Each gene's variance within a class.
    variances: Array
    #: The share of each gene's effect that is expected to show again in other samples.
    reliability: Array

    def of(self, genes: Indices) -> "Effects":
        """Keep some genes."""
        return Effects(*(part[..., genes] for part in self))


class Batches(NamedTuple):
    """What is particular to each batch."""

    #: Batches x genes. NaN where the batch does not measure the gene.
    means: Array
    #: Batches x genes: the part of `means` that is due to the batch's class mix.
    tilts: Array
    #: Each batch's typical gene SD.
    scales: Array


def separable_batches(batches: Indices, codes: Indices) -> Indices:
    """Give the batches new numbers from 0, joining those that cannot be told from their class.

    Where no chain of mixed batches links two classes, centring would erase their difference.
    Then the one-class batches are taken as one or, if that is not enough, all batches are.
    """
    batches = np.unique(batches, return_inverse=True)[1]
    is_mixed = _holds(batches, codes).sum(axis=1) > 1
    for joined in batches, np.where(is_mixed[batches], batches + 1, 0):
        holds = _holds(joined, codes)
        if connected_components(holds.T @ holds)[0] == 1:
            return np.unique(joined, return_inverse=True)[1]
    return np.zeros_like(batches)


def fit_effects(values: Array, codes: Indices, batches: Indices) -> tuple[Effects, Batches]:
    """Fit each gene by least squares. A one-class batch then says nothing about the classes."""
    cells, cell_of_sample = np.unique(np.c_[batches, codes], axis=0, return_inverse=True)
    batch, code = cells.T
    by_batch, by_class = _indicators(batch), _indicators(code)
    counts, means, squares = class_moments(values, cell_of_sample)
    sizes = by_batch @ counts
    shares = counts / unit(sizes)[batch]

    def contrast(cell_values: Array) -> Array:
        return cell_values - (by_batch @ (shares * cell_values))[batch]

    gaps = contrast(means)
    batch_squares = by_batch @ (squares + counts * gaps**2)
    freedom = np.maximum(sizes - 1, 0)
    scales = np.array([typical_sd(*pair) for pair in zip(batch_squares, freedom, strict=True)])
    scales[scales == 0] = np.median(scales[scales > 0]) if scales.any() else 1

    totals = by_class / scales[batch] @ (counts * gaps)
    effects = _solve(lambda guess: by_class @ (counts * contrast(guess[code])), totals)
    explained = np.maximum((effects * totals).sum(axis=0), 0)
    residual = np.maximum(scales**-2 @ batch_squares - explained, 0)
    support = by_class @ (counts * (1 - shares))
    contrasts = np.maximum((support > 0).sum(axis=0) - 1, 0)
    left = np.maximum(freedom.sum(axis=0) - contrasts, 0)
    typical = max(typical_sd(residual, left) ** 2, 1e-6)
    variances = (residual + _PRIOR_SAMPLES * typical) / (left + _PRIOR_SAMPLES)
    reliability = _reliability(explained / variances, contrasts, left + _PRIOR_SAMPLES)
    return Effects(effects, support, variances, reliability), Batches(
        means=np.where(sizes > 0, by_batch @ (shares * means), np.nan),
        tilts=scales[:, None] * (by_batch @ (shares * effects[code])),
        scales=scales,
    )


def typical_sd(squares: Array, freedom: Array) -> float:
    """Give the median SD of the genes that vary, from sums of squares; 0 if none does."""
    varies = (freedom > 0) & (squares > 1e-20)
    squares, freedom = squares[varies], freedom[varies]
    # The median of a chi-squared variable lies below its mean (Wilson and Hilferty).
    variances = squares / (freedom * (1 - 2 / (9 * freedom)) ** 3)
    return float(np.sqrt(np.median(variances))) if varies.any() else 0.0


def _indicators(numbers: Indices) -> Array:
    return (np.arange(numbers.max() + 1)[:, None] == numbers).astype(float)


def _holds(batches: Indices, codes: Indices) -> Array:
    return np.minimum(_indicators(batches) @ _indicators(codes).T, 1)


def _solve(multiply: Callable[[Array], Array], totals: Array) -> Array:
    """Solve every gene's normal equations at once, by conjugate gradients: a step a contrast."""
    solution, residual, direction = np.zeros_like(totals), totals, totals
    error = (residual**2).sum(axis=0)
    solved = 1e-16 * error + 1e-20
    for _ in range(len(totals) - 1):
        product = multiply(direction)
        step = (error > solved) * error / unit((direction * product).sum(axis=0))
        solution, residual = solution + step * direction, residual - step * product
        error, previous = (residual**2).sum(axis=0), error
        direction = residual + error / unit(previous) * direction
    return solution


def _reliability(explained: Array, contrasts: Array, freedom: Array) -> Array:
    """Give each effect's empirical Bayes shrinkage, from the F statistics of all genes.

    True effects are taken to be a mixture of normals, whose weights are fitted by EM.
    """
    spreads = 1 + _SIGNAL_TO_NOISE[:, None]
    logs = -contrasts / 2 * np.log(spreads)
    logs -= (contrasts + freedom) / 2 * np.log1p(explained / freedom / spreads)
    likelihoods = np.exp(logs - logs.max(axis=0))
    weights = np.r_[0.9, 0.1 * 0.5 ** np.arange(1, len(spreads))]
    for _ in range(30):
        weights *= likelihoods @ (1 / (weights @ likelihoods)) / len(explained)
    return (weights * (1 - 1 / spreads[:, 0])) @ likelihoods / (weights @ likelihoods)
