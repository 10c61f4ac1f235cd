"""Bringing new samples onto a model's genes, and telling whether it knows their batch."""

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from geome.methods.arrays import Array, unit
from geome.methods.gene_statistics import Moments, class_moments, standardize_samples
from geome.models.adjustment import FEWEST_TO_SCALE
from geome.progress import log

#: The median squared t statistic between two draws from one batch is about half of this.
_LARGEST_TYPICAL_SHIFT = 1.0
_SMALLEST_COVERAGE = 0.9


def matched_genes(genes: pd.DataFrame, new: AnnData) -> NDArray[np.intp]:
    """Pair positions in ``genes`` (first row) with the columns of ``new`` (second row).

    Ids are matched as they are, unless symbols, in any letter case, find far more of the genes.
    """
    by_id = _pairs(genes.index, new.var_names)
    if 2 * by_id.shape[1] >= min(len(genes), new.n_vars):
        return by_id
    by_symbol = _pairs(_symbols(genes), _symbols(pd.DataFrame(new.var)))
    return by_symbol if len(np.unique(by_symbol[0])) > 2 * by_id.shape[1] else by_id


def in_columns(values: Array, pairs: NDArray[np.intp], count: int) -> Array:
    """Give samples x ``count`` genes, each the mean of the columns that are paired with it."""
    genes, columns = pairs
    result = np.full((len(values), count), np.nan)
    if len(np.unique(genes)) == len(genes):
        result[:, genes] = values[:, columns]
    else:
        means = pd.DataFrame(values[:, columns].T).groupby(genes).mean()
        result[:, means.index] = means.to_numpy().T
    return result


def continues_batch(values: Array, trained: Array) -> bool:
    """Tell whether samples measure a training batch's genes, at the levels that it has.

    Names and checksums cannot tell: they outlive renormalising the values or dropping genes.
    """
    genes = ~np.isnan(trained).all(axis=0)
    values, trained = values[:, genes], trained[:, genes]
    if not genes.any() or _coverage(values) < _SMALLEST_COVERAGE * _coverage(trained):
        return False
    new, old = _moments(values), _moments(trained)
    both = (new.counts > 0) & (old.counts > 1)
    error = old.squares / unit(old.counts - 1) * (1 / unit(old.counts) + 1 / unit(new.counts))
    near = (new.means - old.means) ** 2 <= _LARGEST_TYPICAL_SHIFT * error
    return bool(2 * near[both].sum() > both.sum())


def note_training_samples(values: Array, trained: Array) -> None:
    """Say how many of the samples the model was trained on."""
    known = {hash(np.nan_to_num(row).tobytes()) for row in trained}
    if seen := sum(hash(np.nan_to_num(row).tobytes()) in known for row in values):
        log.info(
            f"The model was trained on {seen} of these samples, so their calls say nothing of "
            "its accuracy. For that, use evaluate."
        )


def _pairs(wanted: pd.Index, given: pd.Index) -> NDArray[np.intp]:
    left, right = (
        pd.DataFrame({"name": names.astype(object), side: np.arange(len(names))})
        for side, names in (("wanted", wanted), ("given", given))
    )
    return left.merge(right, on="name")[["wanted", "given"]].to_numpy(np.intp).T


def _symbols(genes: pd.DataFrame) -> pd.Index:
    names = pd.Series(genes.index, genes.index, dtype=object)
    symbols = genes.get("symbol", names).astype(object)
    return pd.Index(symbols.where(symbols.notna() & (symbols != ""), names).map(str).str.upper())


def _coverage(values: Array) -> float:
    return float(np.mean(~np.isnan(values)))


def _moments(values: Array) -> Moments:
    scaled = standardize_samples(values) if values.shape[1] >= FEWEST_TO_SCALE else values
    return class_moments(scaled, np.zeros(len(values), np.intp))
