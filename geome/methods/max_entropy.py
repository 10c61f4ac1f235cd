"""The maximum-entropy kernel of Fujibuchi & Kato (2007)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geome.errors import GeomeError
from geome.methods import entropy_solver as dual
from geome.methods.arrays import (
    Array,
    Floats,
    Indices,
    as_matrix,
    check_positive,
    dense,
    pair_mean,
    unit,
)

NUGGET = 0.01  # keeps duplicates apart, so that the multipliers stay finite
TOLERANCE = 1e-3
MOST_SAMPLES = 3000
_MOST_EVALUATIONS: dict[type, int] = {np.float32: 3000, np.float64: 20_000}
_WORK_A_CALL = 2e9  # in units of N^3 an evaluation: a fraction of a second


@dataclass(frozen=True)
class MEKernel:
    """A maximum-entropy kernel, and how its solve went.

    Attributes
    ----------
    kernel
        Samples x samples, positive semidefinite, with trace 1.
    converged
        Whether `residual` is below the tolerance that was asked for.
    residual
        The largest ``|min(multiplier, slack / bound)|`` over the pairs; 0 at the optimum.
    evaluations
        How many matrix exponentials the solve took.
    """

    kernel: Array
    converged: bool
    residual: float
    evaluations: int


class Solutions(NamedTuple):
    """Matrices x G values. The kernels are centred: add ``(1 - trace) / N`` to get trace 1."""

    kernels: Array
    solved: NDArray[np.bool_]
    evaluations: Indices


def me_kernel(distances: ArrayLike, g: float, tol: float = TOLERANCE) -> MEKernel:
    """Find the kernel of greatest von Neumann entropy that keeps samples within their distances.

    Parameters
    ----------
    distances
        Samples x samples, symmetric and not negative, such as `knnd` gives. They need not obey
        the triangle inequality, and their unit does not matter.
    g
        The paper's G. Samples i and j lie within a squared distance of
        ``g * (distances[i, j] / mean distance + 0.01) / N``.
    tol
        The residual at which the solve stops. Check ``converged`` on the result.

    Examples
    --------
    >>> result = me_kernel([[0, 1, 4], [1, 0, 4], [4, 4, 0]], g=1)
    >>> result.converged
    True
    >>> result.kernel.round(2)
    array([[0.3 , 0.24, 0.13],
           [0.24, 0.3 , 0.13],
           [0.13, 0.13, 0.41]])
    """
    check_positive(tol, "tol")
    matrix = _as_distances(distances)
    if len(matrix) == 1:
        check_g(g)
        return MEKernel(np.ones((1, 1)), converged=True, residual=0.0, evaluations=0)
    centred, residual, evaluations = MESolver.solve_closely(matrix, g, tol)
    kernel = centred + (1 - np.trace(centred)) / len(matrix)
    return MEKernel(kernel, residual < tol, residual, evaluations)


def check_sample_count(samples: int) -> None:
    """Refuse more samples than the ME kernel, whose time is cubic in them, can take."""
    if samples > MOST_SAMPLES:
        raise GeomeError(
            f"The ME kernel takes at most {MOST_SAMPLES:,} samples, and these data have "
            f"{samples:,}. Use a method that scales further: linear, rbf or mama."
        )


def check_g(g: float) -> None:
    """Refuse a G that gives no usable bounds."""
    check_positive(g, "g")
    if g < 1e-100:
        raise GeomeError(f"g must be at least 1e-100, not {g!r}. The usual range is 1/32 to 32.")


def bound_shapes(distances: Array, mean: Array) -> Array:
    """Give the bounds on squared distances, before their factor G / N."""
    return distances / unit(mean)[..., None, None] + NUGGET


class MESolver:
    """Solves a run of distance matrices at several G, each solve starting from its neighbours.

    Single precision is twice as fast as double, and nearly always reaches the default tolerance.
    """

    def __init__(
        self, samples: int, gs: Sequence[float], *, tol: float = TOLERANCE, real: type = np.float32
    ) -> None:
        check_sample_count(samples)
        for g in gs:
            check_g(g)
        falling, self._places = np.unique(-dense(gs), return_inverse=True)
        self._gs, self._levels, self._tol = gs, -falling / samples, float(tol)
        self._real, self._cold = real, True
        self._past: Floats = np.zeros((2, len(falling), samples, samples), real)
        size = -(-samples // dual.TILE) * dual.TILE
        cube = _aligned_zeros((dual.LAYERS, size, size), real)
        nodes = _aligned_zeros((dual.NODE_ROWS, size), real)
        self._space = cube, cube.reshape(len(cube), -1), nodes, np.zeros(dual.STATE_SIZE)

    def solve(self, distances: Array) -> Solutions:
        """Solve each matrix of a stack. Neighbours in it should be alike, for speed."""
        count, n, _ = distances.shape
        shapes, most = bound_shapes(distances, pair_mean(distances)), _MOST_EVALUATIONS[self._real]
        problems = shapes, self._levels, self._tol, most, self._cold
        grid = count, len(self._levels)
        out = Solutions(np.empty((*grid, n, n)), np.zeros(grid, bool), np.zeros(grid, np.intp))
        advance, budget = dual.ADVANCE[self._real], max(1, int(_WORK_A_CALL / (n + 20) ** 3))
        done = 0
        while done < out.solved.size:
            done = advance(*problems, done, budget, self._past, *self._space, *out)
        self._cold = False
        return Solutions._make(part.take(self._places, axis=1) for part in out)

    def kernels(self, distances: Array) -> Array:
        """Give the centred kernels of a stack, or refuse if any solve misses its tolerance."""
        if distances.shape[1] == 1:
            return np.zeros((len(distances), len(self._gs), 1, 1))
        kernels, solved, _ = self.solve(distances)
        for i, k in np.argwhere(~solved):
            self._past[:], self._cold = 0, True
            kernels[i, k], residual, _ = self.solve_closely(distances[i], self._gs[k], self._tol)
            if not residual < self._tol:
                raise GeomeError(
                    f"The ME kernel did not converge at g = {self._gs[k]:g} (residual "
                    f"{residual:.2g}, tolerance {self._tol:g}). Try a larger g or more genes."
                )
        return kernels

    @classmethod
    def solve_closely(cls, distances: Array, g: float, tol: float) -> tuple[Array, float, int]:
        """Give a centred kernel, its residual and the evaluations, in the precision it needs."""
        rough = cls(len(distances), [g], tol=max(0.95 * tol, TOLERANCE / 2))
        evaluations = rough.solve(distances[None]).evaluations.item()
        kernel, residual = rough._last_solution(distances)
        if residual < tol:
            return kernel, residual, evaluations
        fine = cls(len(distances), [g], tol=0.95 * tol, real=np.float64)
        if math.isfinite(residual):
            fine._past[0], fine._cold = rough._past[0], False
        evaluations += fine.solve(distances[None]).evaluations.item()
        return *fine._last_solution(distances), evaluations

    def _last_solution(self, distances: Array) -> tuple[Array, float]:
        """Square the root in double precision, which is semidefinite, and measure that kernel."""
        cube, _, _, state = self._space
        n = len(distances)
        bounds = self._levels[-1] * bound_shapes(distances, pair_mean(distances))
        with np.errstate(all="ignore"):  # a failed solve shows in the residual
            root = cube[dual.ROOT, :n, :n].astype(np.float64)
            root -= root.mean(axis=0)
            kernel = root @ root.T * (state[dual.FACTOR] or np.nan)  # 0 is an overflow
            squared = kernel.diagonal() + kernel.diagonal()[:, None] - 2 * kernel
            return kernel, np.abs(np.minimum(self._past[0, -1], 1 - squared / bounds)).max().item()


def _aligned_zeros(shape: tuple[int, ...], real: type) -> Floats:
    """Start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare: Floats = np.zeros(size + 16, real)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + size].reshape(shape)


def _as_distances(distances: ArrayLike) -> Array:
    matrix = as_matrix(distances, "distances")
    if matrix.shape[0] != matrix.shape[1]:
        raise GeomeError(
            f"distances must be samples x samples, but its shape is {matrix.shape}. "
            "Make it from a table of values with knnd."
        )
    check_sample_count(len(matrix))
    rounding = 1e-6 * np.abs(matrix).max()
    if not matrix.min() >= -rounding:
        raise GeomeError("distances must not be negative or missing. knnd takes missing values.")
    if np.abs(matrix - matrix.T).max() > rounding or matrix.diagonal().max() > rounding:
        raise GeomeError("distances must be symmetric, with zeros on the diagonal.")
    matrix = np.maximum(matrix + matrix.T, 0) / 2
    np.fill_diagonal(matrix, 0)
    return dense(matrix)
