"""The soft-margin SVM on precomputed kernels, and the placement of new samples in an ME kernel.

Both minimise ``w'Kw / 2 - target.w`` within a box, with the sum of w fixed, by steps on two
coordinates at a time (Fan, Chen & Lin 2005). `pull` is minus the gradient: ``target - Kw``.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from geome.errors import GeomeError
from geome.methods.arrays import Array, check_positive, dense
from geome.methods.compiling import compiled, helper

TOLERANCE = 1e-3  # as in scikit-learn's SVC
_PLACEMENT_TOLERANCE = 1e-7
_WORK_A_CALL = 100_000_000  # steps x samples: a fraction of a second
_MOST_CALLS = 200  # on one problem

# Rows of `space`, which holds a solve between calls.
_WEIGHTS, _PULL, _LOWER, _UPPER, _DIAGONAL = range(5)
_ROWS = 5


class Machines(NamedTuple):
    """Kernels x costs x columns of SVMs. A decision value is ``row @ weights + bias``."""

    weights: Array
    biases: Array


def fit_svms(
    kernels: Array,
    signs: Array,
    costs: Sequence[float],
    *,
    balanced: bool = False,
    tol: float = TOLERANCE,
) -> Machines:
    """Fit an SVM for each kernel of a stack, each cost C and each row of `signs`.

    The training samples are the kernels' first ``signs.shape[1]``. Each C starts from the last.
    `balanced` gives both signs the same total cost.
    """
    for cost in costs:
        check_positive(cost, "C")
    rising, places = np.unique(dense(costs), return_inverse=True)
    columns, n = signs.shape
    reach = dense(signs)
    if balanced:
        reach = signs * n / (n + signs * signs.sum(axis=1, keepdims=True))
    shape = len(kernels), len(rising), columns
    weights, biases = np.empty((*shape, n)), np.empty(shape)
    arguments = dense(kernels), reach, rising, tol, np.zeros((_ROWS, n)), weights, biases
    _run(_advance_svms, arguments, biases.size, "The SVM did not converge. Try a smaller C.")
    return Machines(weights.take(places, axis=1), biases.take(places, axis=1))


def place(kernel: Array, bounds: Array) -> Array:
    """Give the convex weights that place new samples among the training samples of an ME kernel.

    Each row of `bounds` limits one new sample's squared distances, in the kernel's unit. The
    weights minimise ``w'Kw + w.(bounds - diag K)``, and the sample's kernel row is ``Kw``.
    """
    targets = dense(kernel.diagonal() - bounds) / 2
    tol = _PLACEMENT_TOLERANCE * kernel.diagonal().mean() + 1e-14 * bounds.min(axis=1)
    weights = np.empty_like(targets)
    arguments = dense(kernel), targets, tol, np.zeros((_ROWS, len(kernel))), weights
    _run(_advance_places, arguments, len(targets), "A new sample could not be placed.")
    return weights


def _run(
    advance: Callable[..., int], arguments: tuple[object, ...], problems: int, failure: str
) -> None:
    """Call a solver until it is through. It returns now and then, so that Ctrl-C is heard."""
    done, calls, resume = 0, 0, False
    while done < problems:
        reached = advance(*arguments, done, resume, _WORK_A_CALL)
        done, calls, resume = reached, calls + 1 if reached == done else 0, True
        if calls > _MOST_CALLS:
            raise GeomeError(failure)


@helper
def _descend(kernel: Array, space: Array, tol: float, budget: int) -> int:
    """Step until no pair gains more than `tol`. Give the budget left, or -1 if it ran out."""
    weights, pull, diagonal = space[_WEIGHTS], space[_PULL], space[_DIAGONAL]
    lower, upper = space[_LOWER], space[_UPPER]
    n = len(weights)
    while budget > 0:
        budget -= n + 20
        i, top, bottom = 0, -np.inf, np.inf
        for t in range(n):
            rising = pull[t] if weights[t] < upper[t] else -np.inf
            bottom = min(bottom, pull[t] if weights[t] > lower[t] else np.inf)
            if rising > top:
                i, top = t, rising
        if top - bottom < tol:
            return max(budget, 0)
        j, best, step = 0, -1.0, 0.0
        for t in range(n):
            gap = top - pull[t] if weights[t] > lower[t] else 0.0
            length = max(gap, 0.0) / max(diagonal[i] + diagonal[t] - 2 * kernel[i, t], 1e-12)
            if gap * length > best:
                j, best, step = t, gap * length, length
        rise, fall = upper[i] - weights[i], weights[j] - lower[j]
        step = min(step, rise, fall)
        # Land exactly on a bound: the bias depends on which weights are free.
        weights[i] = upper[i] if step >= rise * (1 - 1e-12) else weights[i] + step
        weights[j] = lower[j] if step >= fall * (1 - 1e-12) else weights[j] - step
        for t in range(n):
            pull[t] -= step * (kernel[i, t] - kernel[j, t])
    return -1


@helper
def _raise_cost(space: Array, reach: Array, cost: float, growth: float) -> None:
    """Widen the box, and stretch the last solution as far as that lowers the objective."""
    weights, pull = space[_WEIGHTS], space[_PULL]
    linear, quadratic, bounded = 0.0, 0.0, False
    for t in range(len(reach)):
        sign = 1.0 if reach[t] > 0 else -1.0
        linear += sign * weights[t]
        quadratic += (sign - pull[t]) * weights[t]
        bounded |= weights[t] == space[_UPPER if sign > 0 else _LOWER, t]
    stretch = growth if linear >= growth * quadratic else max(1.0, linear / quadratic)
    for t in range(len(reach)):
        sign, limit = 1.0 if reach[t] > 0 else -1.0, cost * reach[t]
        space[_LOWER, t], space[_UPPER, t] = min(limit, 0.0), max(limit, 0.0)
        if bounded:
            weight = stretch * weights[t]
            weights[t] = limit if weight / limit > 1 - 1e-12 else weight
            pull[t] = sign + stretch * (pull[t] - sign)


@helper
def _bias(space: Array) -> float:
    """Average the free samples' pull; with none, take the middle of the range left open."""
    total, free, top, bottom = 0.0, 0, -np.inf, np.inf
    for t in range(space.shape[1]):
        if space[_WEIGHTS, t] >= space[_UPPER, t]:
            bottom = min(bottom, space[_PULL, t])
        elif space[_WEIGHTS, t] <= space[_LOWER, t]:
            top = max(top, space[_PULL, t])
        else:
            total, free = total + space[_PULL, t], free + 1
    if free:
        return total / free
    if top == -np.inf or bottom == np.inf:  # all samples have one sign
        return bottom if top == -np.inf else top
    return (top + bottom) / 2


@compiled
def _advance_svms(
    kernels: Array,
    reach: Array,
    costs: Array,
    tol: float,
    space: Array,
    weights: Array,
    biases: Array,
    first: int,
    resume: bool,
    budget: int,
) -> int:
    columns, n = reach.shape
    for problem in range(first, biases.size):
        c, column = problem % len(costs), problem // len(costs) % columns
        k = problem // len(costs) // columns
        if problem > first or not resume:
            if c == 0:
                for t in range(n):
                    space[_WEIGHTS, t], space[_DIAGONAL, t] = 0.0, kernels[k, t, t]
                    space[_PULL, t] = 1.0 if reach[column, t] > 0 else -1.0
            _raise_cost(space, reach[column], costs[c], costs[c] / costs[max(c - 1, 0)])
        budget = _descend(kernels[k], space, tol, budget)
        if budget < 0:
            return problem
        biases[k, c, column] = _bias(space)
        for t in range(n):
            weights[k, c, column, t] = space[_WEIGHTS, t]
    return biases.size


@compiled
def _advance_places(
    kernel: Array,
    targets: Array,
    tol: Array,
    space: Array,
    weights: Array,
    first: int,
    resume: bool,
    budget: int,
) -> int:
    n = len(kernel)
    for sample in range(first, len(targets)):
        if sample > first or not resume:
            nearest = 0
            for t in range(n):
                if targets[sample, t] > targets[sample, nearest]:
                    nearest = t
            for t in range(n):
                space[_WEIGHTS, t], space[_LOWER, t], space[_UPPER, t] = t == nearest, 0.0, np.inf
                space[_PULL, t] = targets[sample, t] - kernel[nearest, t]
                space[_DIAGONAL, t] = kernel[t, t]
        budget = _descend(kernel, space, tol[sample], budget)
        if budget < 0:
            return sample
        for t in range(n):
            weights[sample, t] = space[_WEIGHTS, t]
    return len(targets)
