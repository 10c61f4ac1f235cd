"""Ranks, by which samples on different scales are compared."""

import numpy as np


def midranks(row: np.ndarray) -> np.ndarray:
    """Rank values from 0.5 up. Equal values share the middle of their places.

    >>> midranks(np.array([7, 2, 7]))
    array([2. , 0.5, 2. ])
    """
    _, level, ties = np.unique(row, return_inverse=True, return_counts=True)
    return (ties.cumsum() - ties / 2)[level]
