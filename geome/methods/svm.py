"""The kernel SVM: fitting it, the ME paper's grid of its settings, and choosing among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geome.errors import GeomeError
from geome.methods.arrays import Array, Indices, dense
from geome.methods.gene_statistics import rank_genes
from geome.methods.kernels import KernelStack, check_kernel, kernel_stacks, uses_noise
from geome.methods.svm_solver import TOLERANCE, fit_svms

C_GRID = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
NOISE_GRID = (0.0, 0.05, 0.1, 0.15, 0.2)
_TUNING_FOLDS = 5
_RIDGE = 1e-10  # lets a singular kernel be inverted


def class_signs(codes: Indices, classes: int) -> Array:
    """Give columns x samples of +1 and -1: one column for two classes, else one for each."""
    positive = np.arange(classes)[1 if classes == 2 else 0 :, None]
    return np.where(codes == positive, 1.0, -1.0)


def called_codes(decisions: Array) -> Indices:
    """Turn decision values, with their columns last, into class codes."""
    if decisions.shape[-1] == 1:
        return (decisions[..., 0] > 0).astype(np.intp)
    return decisions.argmax(axis=-1)


@dataclass(frozen=True)
class FittedStack:
    """The SVMs of a stack of kernels: counts x parameters x costs x columns of them."""

    stack: KernelStack
    weights: Array
    thresholds: Array

    def decisions(self, new: Array) -> Array:
        """Give counts x parameters x costs x new samples x columns."""
        values = self.stack.rows(new)[:, :, None] @ self.weights.swapaxes(-1, -2)
        return values - self.thresholds[..., None, :]


def fit_stack(
    stack: KernelStack, signs: Array, costs: Sequence[float], *, tol: float
) -> FittedStack:
    """Fit every kernel of a stack at every cost, with the classes weighted equally.

    The threshold lies midway between the classes. The SVM's own bias follows the class counts at
    a small C, and in cross-validation those give the left-out label away.
    """
    n = signs.shape[1]
    matrices = stack.matrices.reshape(-1, n, n)
    weights = fit_svms(matrices, signs, costs, balanced=True, tol=tol).weights
    # Half the weight on each class gives the point midway between their mean decision values.
    halves = 1 / (n + signs * signs.sum(axis=1, keepdims=True))
    totals = halves @ matrices
    if stack.name not in {"linear", "me"}:
        totals -= halves * _unshared(matrices)[:, None]
    thresholds = (weights * totals[:, None]).sum(axis=-1)
    shape = *stack.scales.shape, len(costs), len(signs)
    return FittedStack(stack, weights.reshape(*shape, n), thresholds.reshape(shape))


def _unshared(matrices: Array) -> Array:
    """Give each sample's squared distance from the span of the others, in each kernel.

    This part of its kernel entry lifts its own decision value, and no new sample's. In a narrow
    kernel that is nearly all of the value, and a threshold with it would follow the class counts.
    """
    lengths = np.sqrt(matrices.diagonal(axis1=1, axis2=2))
    cosines = matrices / (lengths[:, None] * lengths[:, :, None])
    inverses = np.linalg.inv(cosines + _RIDGE * np.eye(matrices.shape[1]))
    return (1 / inverses.diagonal(axis1=1, axis2=2) - _RIDGE) * lengths**2


def parameter_grid(kernel: str) -> tuple[float, ...]:
    """Give a kernel's degrees, widths (in mean distances) or values of G. Linear has a dummy.

    >>> parameter_grid("me")[:3], parameter_grid("linear")
    ((0.03125, 0.0625, 0.125), (1.0,))
    """
    check_kernel(kernel)
    if kernel == "linear":
        return (1.0,)
    if kernel == "polynomial":
        return tuple(map(float, range(1, 11)))
    return tuple(2.0**power for power in range(-5, 6))


def gene_counts(genes: object, available: int) -> list[int]:
    """Read one gene count or several. A count above what there is means all genes."""
    counts = np.ravel(np.array(genes, dtype=object)).tolist()
    if not counts or not all(isinstance(count, Integral) and int(count) > 0 for count in counts):
        raise GeomeError(f"genes must be a whole number above 0, or several, not {genes!r}.")
    return [min(int(count), available) for count in counts]


def fold_decisions(
    x: Array,
    codes: ArrayLike,
    test: ArrayLike,
    *,
    kernel: str,
    genes: Sequence[int],
    noises: Sequence[float],
    parameters: Sequence[float],
    costs: Sequence[float],
    svd: float | None = None,
) -> Array:
    """Give the test samples' decision values by the paper's protocol.

    Genes are ranked on the other samples. The test samples stand in the kernel matrix, without
    their labels, and the SVM is unweighted, with its own bias.

    Parameters
    ----------
    x
        Samples x genes, already scaled.
    codes
        Each sample's class, from 0.
    test
        The rows that are left out.
    svd
        The share of the chosen genes' variance that SVD denoising keeps, or None.

    Returns
    -------
    Genes x noises x parameters x costs x test samples x columns. Two classes have one column,
    in which a value above 0 calls class 1. More have a column each, against the rest.
    """
    check_kernel(kernel, samples=len(x), parameters=parameters)
    known, test = np.array(codes, dtype=np.intp), np.ravel(test)
    classes = max(2, known.max() + 1)
    known[test] = -1
    train = np.flatnonzero(known >= 0)
    n = len(train)
    if not n:
        raise GeomeError("A fold leaves out every sample, so there is nothing to train on.")
    counts = gene_counts(genes, x.shape[1])
    chosen = dense(x[np.ix_(np.r_[train, test], rank_genes(x, known, max(counts)))])
    signs = class_signs(known[train], classes)
    out = np.empty((len(counts), len(noises), len(parameters), len(costs), len(test), len(signs)))
    for j, noise in enumerate(noises):
        done = 0
        for stack in kernel_stacks(
            kernel, chosen, counts=counts, noise=noise, parameters=parameters, svd=svd
        ):
            matrices = stack.matrices.reshape(-1, len(chosen), len(chosen))
            weights, biases = fit_svms(matrices, signs, costs)
            values = matrices[:, None, n:, :n] @ weights.swapaxes(-1, -2) + biases[:, :, None]
            out[done : done + len(stack.counts), j] = values.reshape(-1, *out.shape[2:])
            done += len(stack.counts)
    return out


class Setting(NamedTuple):
    """What a kernel SVM needs to be told. Decision values are averaged over the gene counts."""

    counts: Sequence[int]
    noise: float
    parameter: float
    cost: float


def tune(
    x: Array, codes: Indices, *, kernel: str, start: Setting, groups: Indices | None = None
) -> Setting:
    """Give the setting of best balanced accuracy; of equals, the one nearest to `start`.

    One of `start`'s gene counts is chosen, with the rest from the paper's grids. Each fold ranks
    its own genes and is scored as a fitted model would score it. No fold splits a group.
    """
    sizes = np.bincount(codes)
    folds = _tuning_folds(codes, np.arange(len(codes)) if groups is None else groups)
    if len({code for test in folds for code in codes[test]}) < 2:
        return start
    counts = sorted(set(start.counts))
    noises = NOISE_GRID if uses_noise(kernel) else (start.noise,)
    parameters = parameter_grid(kernel)
    scores = np.zeros((len(counts), len(noises), len(parameters), len(C_GRID)))
    for test in folds:
        calls = _calls(x, codes, test, kernel=kernel, counts=counts, noises=noises)
        scores += (calls == codes[test]) @ (1 / sizes[codes[test]])
    strangeness = sum(
        np.ix_(
            np.abs(np.log2(counts) - np.log2(counts).mean()),
            np.abs(np.subtract(noises, start.noise)) * 10,
            np.abs(np.log2(parameters) - np.log2(start.parameter)),
            np.abs(np.log10(C_GRID) - np.log10(start.cost)),
        )
    )
    best = np.where(scores > scores.max() - 1e-9, strangeness, np.inf).argmin()
    i, j, k, m = np.unravel_index(best, scores.shape)
    return Setting([counts[i]], noises[j], parameters[k], C_GRID[m])


def _tuning_folds(codes: Indices, groups: Indices) -> list[Indices]:
    """Deal the groups out by class, and give the test rows of the folds that keep every class."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    holds = np.zeros((len(first), codes.max() + 1), bool)
    holds[group, codes] = True
    # A class's only group cannot be both learned and tested, so it stays in training.
    tested = np.flatnonzero(~holds[:, holds.sum(axis=0) == 1].any(axis=1))
    dealt = tested[np.lexsort((first[tested], codes[first[tested]]))]
    folds = (np.isin(group, dealt[fold::_TUNING_FOLDS]) for fold in range(_TUNING_FOLDS))
    return [np.flatnonzero(f) for f in folds if f.any() and set(codes[~f]) == set(codes)]


def _calls(
    x: Array,
    codes: Indices,
    test: Indices,
    *,
    kernel: str,
    counts: Sequence[int],
    noises: Sequence[float],
) -> Indices:
    """Give one fold's calls: counts x noises x parameters x costs x test samples."""
    known = codes.copy()
    known[test] = -1
    chosen = dense(x[:, rank_genes(x, known, max(counts))])
    signs = class_signs(codes[known >= 0], codes.max() + 1)
    by_noise = []
    for noise in noises:
        stacks = kernel_stacks(
            kernel,
            chosen[known >= 0],
            counts=counts,
            noise=noise,
            parameters=parameter_grid(kernel),
        )
        fits = (fit_stack(stack, signs, C_GRID, tol=TOLERANCE) for stack in stacks)
        by_noise.append(np.concatenate([fit.decisions(chosen[test]) for fit in fits]))
    return called_codes(np.stack(by_noise, axis=1))
