"""Deciding what scale a batch's values are on, and bringing them to log2."""

import math

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray

from geome.errors import name_some
from geome.progress import log

Matrix = NDArray[np.float64]

#: Each scale that values can be on, and what is done to them.
SCALES = {
    "linear": "floored at 1, then log2",
    "ratio": "log2",
    "log2": "kept",
    "log10": "converted to log2",
    "ln": "converted to log2",
    "centred": "kept",
}
_BASES = {"log10": 10.0, "ln": math.e}
_DATASET_WORDS = {"log2 ratio": "log2", "log10 ratio": "log10", "log e ratio": "ln"}

# No instrument spans 2^50, so a larger value is not a log.
_LARGEST_LOG = 50.0
# The share of stray values, such as a 999 that stands for "missing", that decides nothing.
_STRAY = 0.002
# With this many probes, a sample's largest values show the whole range of its array.
_WHOLE_ARRAY = 1000
# A few small values are as likely to be logs as ratios.
_FEWEST_RATIOS = 100
# Of a larger batch, evenly spaced samples are judged.
_VALUES_JUDGED = 2_000_000


def guess_scale(values: Matrix, value_type: str = "", channels: int = 1) -> str:
    """Name the scale of samples x probes. Only shares of values count, so one sample will do.

    >>> [guess_scale(np.array([row])) for row in ([-9, 80, 4000], [0.2, 1, 3], [-1.5, 0, 2])]
    ['linear', 'ratio', 'log2']
    """
    values = values[:: values.size // _VALUES_JUDGED + 1]
    count = int(np.count_nonzero(~np.isnan(values))) or 1

    def share(found: NDArray[np.bool_]) -> float:
        return int(np.count_nonzero(found)) / count

    # Log ratios lie on both sides of 0. Unlogged ones are positive, and lie on both sides of 1:
    # evenly so, unless the two dyes were never balanced.
    if share(values < 0) < 0.03 and share(values == 0) < 0.15:
        if share(values < 1) > 0.25 and share(values < 1.5) > 0.5:
            return "ratio"
        if channels == 2 and share(values < 0) < _STRAY and share(values < 1) > 0.05:
            return "ratio"
    if share(values > _LARGEST_LOG) > _STRAY:
        return "centred" if _is_symmetric(values) else "linear"
    if value_type.lower() in _DATASET_WORDS:
        return _DATASET_WORDS[value_type.lower()]
    # In log10 the brightest probes of an array lie between 3 and 5.5; in log2, far above.
    if values.shape[1] >= _WHOLE_ARRAY and share(values > 5.5) < _STRAY < share(values > 3):
        return "log10" if share(values > 1) > 0.75 else "log2"
    return "log2"


def _is_symmetric(values: Matrix) -> bool:
    """Tell values centred on zero from intensities, whose upper tail is far the longer."""
    if np.count_nonzero(values < 0) < 0.6 * np.count_nonzero(values > 0):
        return False
    low, high = np.quantile(values[np.isfinite(values)], [0.01, 0.99])
    return bool(-low > high / 3)


def sample_scales(values: Matrix, value_type: str = "", channels: int = 1) -> NDArray[np.str_]:
    """Name each sample's scale: the batch's, unless it mixes logged and unlogged arrays."""
    scales = np.full(len(values), guess_scale(values, value_type, channels), dtype="U7")
    if values.shape[1] < _WHOLE_ARRAY:
        return scales
    large = np.count_nonzero(values > _LARGEST_LOG, axis=1)
    if (large > 0.2 * values.shape[1]).any() and (large == 0).any():
        for rows in (large == 0, large > 0):
            scales[rows] = guess_scale(values[rows], value_type, channels)
    return scales


def to_log2(values: Matrix, scale: str) -> tuple[Matrix, int]:
    """Give the values as log2, and how many were floored. Each sample is treated alone.

    >>> to_log2(np.array([[-5.0, 0.25, 8.0]]), "linear")
    (array([[0., 0., 3.]]), 2)
    >>> to_log2(np.array([[-5.0, 0.25, 8.0]]), "ratio")
    (array([[-2., -2.,  3.]]), 1)
    """
    if scale == "linear":
        logs = np.maximum(values, 1.0)
        return _within_range(np.log2(logs, out=logs))[0], int(np.count_nonzero(values < 1))
    if scale == "ratio":
        with np.errstate(divide="ignore"):
            return _within_range(np.log2(np.maximum(values, 0.0)))
    return _within_range(values * math.log2(_BASES[scale]) if scale in _BASES else values)


def _within_range(logs: Matrix) -> tuple[Matrix, int]:
    """Give a log of zero its sample's lowest value, and an overflow its highest."""
    if not np.isinf(logs).any():
        return logs, 0
    finite = np.where(np.isinf(logs), np.nan, logs)
    low, high = (end.reduce(finite, axis=1, keepdims=True) for end in (np.fmin, np.fmax))
    floored = int(np.count_nonzero(np.isneginf(logs)))
    return np.clip(logs, np.nan_to_num(low), np.nan_to_num(high)), floored


def log2_values(adata: AnnData) -> Matrix:
    """Give the ``X`` of `as_pooled` data, with each unlogged batch logged as fetch would."""
    values = np.asarray(adata.X)
    if adata.uns.get("geome", {}).get("ids"):
        return values
    unlogged = ("linear", "ratio") if adata.n_vars >= _FEWEST_RATIOS else ("linear",)
    batches = adata.obs.groupby(["study", "platform"], sort=False, observed=True).indices.values()
    scaled = [(rows, scale) for rows in batches if (scale := guess_scale(values[rows])) in unlogged]
    if scaled:
        values = values.copy()
        for rows, scale in scaled:
            values[rows] = to_log2(values[rows], scale)[0]
        studies = dict.fromkeys(adata.obs["study"].iloc[rows[0]] for rows, _ in scaled)
        log.info(
            f"Took log2 of the values, which look unlogged (study {name_some(studies)}). "
            "To state their scale, pass them through fetch."
        )
    return values


def midranks(row: np.ndarray) -> np.ndarray:
    """Rank values from 0.5 up. Equal values share the middle of their places.

    >>> midranks(np.array([7, 2, 7]))
    array([2. , 0.5, 2. ])
    """
    _, level, ties = np.unique(row, return_inverse=True, return_counts=True)
    return (ties.cumsum() - ties / 2)[level]
