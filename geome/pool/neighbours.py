"""How alike samples are, over the genes that both measure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

#: Fewer shared genes than this can agree by chance.
FEWEST_GENES = 50
_ROWS_AT_ONCE = 1000


def nearest_samples(profiles: Matrix, count: int) -> list[NDArray[Any]]:
    """Give each sample's nearest few, in order, with distance, correlation and shared genes."""
    present = np.isfinite(profiles).astype(np.float32)
    filled = np.nan_to_num(profiles)
    squares = filled**2
    count = min(count, len(profiles) - 1)
    # Most samples measure the same genes as many others, which saves three products in four.
    _, firsts, kind = np.unique(
        np.packbits(present > 0, axis=1), axis=0, return_index=True, return_inverse=True
    )
    power = squares @ present[firsts].T
    blocks = []
    for start in range(0, len(profiles), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        shared = (present[rows] @ present[firsts].T)[:, kind]
        products, mine, theirs = (
            filled[rows] @ filled.T,
            power[rows][:, kind],
            power[:, kind[rows]].T,
        )
        distances = np.maximum(mine + theirs - 2 * products, 0) / np.maximum(shared, 1)
        distances[shared < FEWEST_GENES] = np.inf
        np.fill_diagonal(distances[:, rows], np.inf)
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        order = np.take_along_axis(distances, nearest, axis=1).argsort(axis=1)
        nearest = np.take_along_axis(nearest, order, axis=1)
        at = np.arange(len(nearest))[:, None], nearest
        correlations = products[at] / np.sqrt(np.maximum(mine[at] * theirs[at], 1e-12))
        blocks.append((nearest, distances[at], correlations, shared[at]))
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def mean_of(values: NDArray[np.floating[Any]], axis: int | None) -> NDArray[np.floating[Any]]:
    """Average the measured values, keeping the axis; 0 where there are none."""
    present = np.isfinite(values)
    total = values.sum(axis=axis, where=present, keepdims=True)
    return total / np.maximum(present.sum(axis=axis, keepdims=True), 1).astype(values.dtype)


def size_of(values: NDArray[np.floating[Any]], axis: int | None) -> NDArray[np.floating[Any]]:
    """Give the root mean square of the measured values, which is safe to divide by."""
    return np.maximum(np.sqrt(mean_of(values**2, axis)), 1e-12)
