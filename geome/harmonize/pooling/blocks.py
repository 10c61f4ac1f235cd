"""A batch on the way to being pooled: log2 values, one column for each gene."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from geome.geo.records import Batch
from geome.pool.scale import Matrix, sample_scales, to_log2

# Rows at a time, so that the working copies stay small beside the data.
_CHUNK_VALUES = 1 << 20


@dataclass(frozen=True)
class Block:
    """Samples x genes of one study on one platform."""

    values: Matrix
    #: Has ``study`` and ``platform``.
    obs: pd.DataFrame
    var: pd.DataFrame
    #: Sorting by this gives the samples in the order of their sources.
    order: NDArray[np.intp]
    source: str

    @property
    def study(self) -> str:
        """The study of all its samples."""
        return str(self.obs["study"].iloc[0])

    @property
    def platform(self) -> str:
        """The platform of all its samples."""
        return str(self.obs["platform"].iloc[0])

    def take(self, rows: NDArray[Any]) -> "Block":
        """Keep some samples, by position or by mask."""
        values, obs, order = self.values[rows], self.obs.iloc[rows], self.order[rows]
        return replace(self, values=values, obs=obs, order=order)


def average_columns(values: Matrix, codes: NDArray[np.intp], count: int) -> Matrix:
    """Average the columns that share a code, skipping NaN. Code -1 is dropped.

    >>> average_columns(np.array([[1, np.nan, 3, 9, np.nan]]), np.array([0, 0, 0, -1, 1]), 2)
    array([[ 2., nan]])
    """
    kept = np.flatnonzero(codes >= 0)
    if len(kept) == count:
        return values[:, kept[np.argsort(codes[kept])]]
    members = sparse.csr_array((np.ones(len(kept)), (codes[kept], kept)), (count, len(codes)))
    missing = np.isnan(values)
    if not missing.any():
        return (members @ values.T).T / np.diff(members.indptr)
    with np.errstate(invalid="ignore"):
        return ((members @ np.where(missing, 0.0, values).T) / (members @ ~missing.T)).T


def log_and_collapse(
    values: Matrix, scales: NDArray[np.str_], codes: NDArray[np.intp], count: int
) -> tuple[Matrix, int]:
    """Give each gene's mean log2 value, and how many values were floored."""
    genes, floored = np.empty((len(values), count)), 0
    step = max(_CHUNK_VALUES // values.shape[1], 8)
    for scale in set(scales):
        alike = np.flatnonzero(scales == scale)
        for rows in np.split(alike, range(step, len(alike), step)):
            logs, low = to_log2(values[rows], scale)
            genes[rows] = average_columns(logs, codes, count)
            floored += low
    return genes, floored


def choose_scales(batch: Batch, chosen: str) -> tuple[NDArray[np.str_], str]:
    """Give each sample's scale, and the batch's in words."""
    if chosen:
        return np.full(len(batch.values), chosen), chosen
    scales = sample_scales(batch.values, batch.value_type, batch.channels)
    counts = Counter(scales.tolist())
    if len(counts) == 1:
        return scales, str(scales[0])
    return scales, ", ".join(f"{scale} ({count})" for scale, count in counts.most_common())


def merge_var(blocks: list[Block], *, in_order: bool) -> pd.DataFrame:
    """Give the union of the blocks' genes, as first met or else sorted, numbers by their size."""
    var = blocks[0].var
    for other in (block.var for block in blocks[1:] if not block.var.equals(blocks[0].var)):
        names = pd.Index([*var.index, *other.index[~other.index.isin(var.index)]], dtype=object)
        columns = var.columns.union(other.columns, sort=False)
        var, other = (t.astype(object).reindex(names, columns=columns) for t in (var, other))
        blank = (var.isna() | var.eq("")).to_numpy()
        var = pd.DataFrame(np.where(blank, other, var), names, columns, dtype=object)
    var = var.assign(**{name: _filled(var, name) for name in ("symbol", "entrez")})
    return var if in_order else var.loc[sorted(var.index.tolist(), key=_natural)]


def _filled(var: pd.DataFrame, name: str) -> NDArray[np.object_] | str:
    return np.where(var[name].isna(), "", var[name].astype(object)) if name in var else ""


def _natural(name: str) -> tuple[str, int, str]:
    stem = name.rstrip("0123456789")
    return stem, len(name), name
