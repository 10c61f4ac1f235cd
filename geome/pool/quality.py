"""One array that is met twice: under one name (`drop_repeats`), or under two (`find_duplicates`).

No label is looked at. All arrays of one tissue correlate well, and tight classes do so even
better, so no cut-off on the correlation will do. Twins are far closer to each other than the
samples around them are.
"""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike, NDArray

from geome.errors import name_some
from geome.io.batch import take_samples
from geome.pool.chips import Place
from geome.pool.concat import ARRAYS
from geome.pool.provenance import Note

Matrix = NDArray[np.float32]

_GSM = re.compile(r"GSM\d+")
_GENES = 1500
#: Fewer shared genes than this can agree by chance, so then only equal values count.
_FEWEST_GENES = 50
#: Twins are compared with their third nearest, so that three copies do not hide each other.
_NEIGHBOUR = 3
#: A batch's mean says too little about the batch with fewer samples than this.
_FEWEST_SAMPLES = 8
_ROWS_AT_ONCE = 1000


def drop_repeats(batches: list[AnnData], note: Note) -> list[AnnData]:
    """Keep an array once, in the source with the most arrays, with what all sources say of it."""
    copies_of = _find_copies(batches)
    for number, holder in dict.fromkeys((copy[0], kept[0]) for copy, kept in copies_of.items()):
        pairs = [(a[1], b[1]) for a, b in copies_of.items() if (a[0], b[0]) == (number, holder)]
        copies, kept = batches[number].obs.iloc[[a for a, _ in pairs]], batches[holder].obs
        extra = copies.set_axis(kept.index[[b for _, b in pairs]])
        extra = extra.loc[~extra.index.duplicated(), ~extra.columns.isin(kept.columns)]
        batches[holder].obs = kept.join(extra)
        source, home = batches[number].uns["source"], batches[holder].uns
        note(
            f"{source} repeats samples of {home['source']}: {name_some(copies.index, 2)}. "
            f"Each is kept once, in {home['study']}."
        )
    left = []
    for number, batch in enumerate(batches):
        stays = np.array([(number, row) not in copies_of for row in range(batch.n_obs)])
        if stays.any():
            left.append(batch if stays.all() else take_samples(batch, stays))
    return left


def _find_copies(batches: list[AnnData]) -> dict[Place, Place]:
    """Map each copy to drop to the copy that stays."""
    sizes: Counter[str] = Counter()
    for batch in batches:
        sizes[batch.uns["source"]] += sum(map(len, _arrays(batch)))
    holders: dict[tuple[str, str], list[Place]] = {}
    copies_of = {}
    for number, batch in sorted(enumerate(batches), key=lambda pair: -sizes[pair[1].uns["source"]]):
        study = batch.uns["study"]
        for row, arrays in enumerate(_arrays(batch)):
            # A GSM is one array everywhere. Another name needs the same study and values.
            keys = [("" if _GSM.fullmatch(array) else study, array) for array in arrays]
            same = (
                (other, theirs)
                for key in keys
                for other, theirs in holders.get(key, [])
                if not key[0] or _measured(batch, row).equals(_measured(batches[other], theirs))
            )
            if original := next(same, None):
                copies_of[number, row] = original
            else:
                for key in keys:
                    holders.setdefault(key, []).append((number, row))
    return copies_of


def _arrays(batch: AnnData) -> list[list[str]]:
    """List the arrays in each sample: several, if its chips were joined."""
    if "+" in batch.uns["platform"] and ARRAYS in batch.obs:
        return [str(arrays).split("+") for arrays in batch.obs[ARRAYS]]
    return [[name] for name in batch.obs_names]


def _measured(batch: AnnData, row: int) -> pd.Series:
    return pd.Series(batch.X[row], batch.var_names).dropna().sort_index()


def find_duplicates(values: NDArray[np.floating[Any]], batches: ArrayLike) -> pd.DataFrame:
    """List the pairs of samples that look like one array.

    Parameters
    ----------
    values
        Samples x genes on a log scale, NaN where not measured.
    batches
        A code for each sample's batch.

    Returns
    -------
    A row for each pair: the positions ``first`` < ``second``, and the Pearson ``correlation`` of
    their values over the genes that both measure.
    """
    codes = pd.factorize(np.asarray(batches), use_na_sentinel=False)[0]
    members = [np.flatnonzero(codes == code) for code in np.unique(codes)]
    pairs = _equal_rows(values)
    if len(values) > 2 and values.shape[1] >= _FEWEST_GENES:
        chosen = values[:, _telling_genes(values, members)].astype(np.float32)
        # Ranks are untouched by scaling, quantile normalisation or another base of the log.
        ranks = _ranks(chosen)
        chosen[np.isnan(ranks)] = np.nan
        pairs |= _close_pairs(ranks, members, ratio=0.1, least_correlation=0.95)
        # Processed anew, an array changes gene by gene, and so does the rest of its batch.
        offsets = _offsets(chosen, members)
        pairs |= _close_pairs(offsets, members, ratio=0.3, least_correlation=0.75)
        if len(members) > 1:
            # Studies with another mix of classes have other means, which shifts all the offsets.
            quirks = _quirks(offsets, members)
            pairs |= _close_pairs(quirks, members, ratio=0.35, least_correlation=0.65)
    rows = [(i, j, _correlation(values[i], values[j])) for i, j in sorted(pairs)]
    table = pd.DataFrame(rows, columns=["first", "second", "correlation"])
    return table.astype({"first": int, "second": int, "correlation": float})


def _equal_rows(values: NDArray[np.floating[Any]]) -> set[tuple[int, int]]:
    """Pair each row with the first that equals it, unless it is so coarse that many could."""
    firsts: dict[int, int] = {}
    pairs = set()
    for j, row in enumerate(values):
        i = firsts.setdefault(hash(row.tobytes()), j)
        if i != j and len(np.unique(row[np.isfinite(row)])) >= 8:
            pairs.add((i, j))
    return pairs


def _telling_genes(
    values: NDArray[np.floating[Any]], members: list[NDArray[np.intp]]
) -> NDArray[np.intp]:
    """Choose genes that vary within many batches, and enough of them for every batch."""
    spreads = []
    for rows in members:
        some = values[rows[:: len(rows) // 60 + 1]]
        deviations = np.abs(some - _mean(some, axis=0))
        spreads.append(np.where(np.isfinite(some), deviations, 0).sum(axis=0))
        spreads[-1][2 * np.isfinite(some).sum(axis=0) < len(some)] = np.nan
    scores = 1 + pd.DataFrame(np.transpose(spreads)).rank(pct=True).to_numpy().T
    best = np.argsort(-np.nansum(scores, axis=0), kind="stable")
    own = [best[np.isfinite(score[best])][: _GENES // 5] for score in scores]
    return np.unique(np.concatenate([best[:_GENES], *own]))


def _mean(values: NDArray[np.floating[Any]], axis: int | None) -> NDArray[np.floating[Any]]:
    present = np.isfinite(values)
    total = values.sum(axis=axis, where=present, keepdims=True)
    return total / np.maximum(present.sum(axis=axis, keepdims=True), 1).astype(values.dtype)


def _ranks(values: NDArray[np.floating[Any]]) -> Matrix:
    """Rank each sample's genes from -0.5 to 0.5. Equal values share one; a flat sample has none."""
    ranks = np.full(values.shape, np.nan, dtype=np.float32)
    for row, ranked in zip(values, ranks, strict=True):
        present = np.isfinite(row)
        _, level, counts = np.unique(row[present], return_inverse=True, return_counts=True)
        if len(counts) > 2:
            ranked[present] = ((counts.cumsum() - counts / 2) / len(level) - 0.5)[level]
    return ranks


def _offsets(values: Matrix, members: list[NDArray[np.intp]]) -> Matrix:
    """Give each sample's offsets from its batch's mean, on one scale for all batches."""
    scaled = np.full_like(values, np.nan)
    for rows in members:
        if len(rows) >= _FEWEST_SAMPLES:
            offsets = values[rows] - _mean(values[rows], axis=0)
            offsets -= _mean(offsets, axis=1)
            # No gene may outweigh the rest, and no flat gene's noise may be blown up.
            offsets /= _size(offsets, axis=0) + _size(offsets, axis=None) / 2
            scaled[rows] = offsets / _size(offsets, axis=None)
    return scaled


def _quirks(offsets: Matrix, members: list[NDArray[np.intp]]) -> Matrix:
    """Damp the patterns that a batch's samples share, which leaves what is each one's own."""
    quirks = np.full_like(offsets, np.nan)
    for rows in members:
        filled = np.nan_to_num(offsets[rows])
        gram = (filled @ filled.T).astype(float)
        ridge = (0.3 * gram.trace() / len(rows) + 1e-6) * np.eye(len(rows))
        own = np.where(np.isnan(offsets[rows]), np.nan, np.linalg.solve(gram + ridge, filled))
        quirks[rows] = own / _size(own, axis=1)
        # What sets apart the only sample of a class is its class, which other batches may have.
        quirks[rows[_is_loner(gram)]] = np.nan
    return quirks


def _is_loner(gram: NDArray[np.float64]) -> NDArray[np.bool_]:
    distances = gram.diagonal() + gram.diagonal()[:, None] - 2 * gram
    np.fill_diagonal(distances, np.inf)
    nearest = distances.min(axis=1)
    return nearest > 1.8 * np.median(nearest)


def _size(values: NDArray[np.floating[Any]], axis: int | None) -> NDArray[np.floating[Any]]:
    return np.maximum(np.sqrt(_mean(values**2, axis)), 1e-12)


def _close_pairs(
    profiles: Matrix, members: list[NDArray[np.intp]], *, ratio: float, least_correlation: float
) -> set[tuple[int, int]]:
    """Find pairs whose mean squared difference is under `ratio` of the usual one near both."""
    nearest, distances, correlations, shared = _neighbours(profiles)
    usual = distances[:, -1].copy()
    few = np.full(len(profiles), len(profiles) < 12)
    for rows in members:
        few[rows] |= len(rows) < _FEWEST_SAMPLES
        # Two samples of a rare class have far neighbours, but are no closer than others are.
        usual[rows] = np.minimum(usual[rows], np.median(usual[rows]))
    around = np.minimum(usual[:, None], usual[nearest])
    # Among few samples, two or three may be a whole class. Twins must then be all but equal.
    around[few[:, None] & few[nearest]] /= 1000
    # The fewer the genes, the further a distance strays by chance.
    genes = np.maximum(shared, 1)
    limit = ratio * around * np.exp(-4 / np.sqrt(genes)) - 2 / genes**2
    close = np.isfinite(limit) & (distances < limit) & (correlations > least_correlation)
    return {(min(i, j), max(i, j)) for i, j in zip(close.nonzero()[0], nearest[close], strict=True)}


def _neighbours(profiles: Matrix) -> list[NDArray[Any]]:
    """Give each sample's nearest few, in order, with distance, correlation and shared genes."""
    present = np.isfinite(profiles).astype(np.float32)
    filled = np.nan_to_num(profiles)
    squares = filled**2
    count = min(_NEIGHBOUR, len(profiles) - 1)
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
        distances[shared < _FEWEST_GENES] = np.inf
        np.fill_diagonal(distances[:, rows], np.inf)
        nearest = np.argpartition(distances, range(count), axis=1)[:, :count]
        at = np.arange(len(nearest))[:, None], nearest
        correlations = products[at] / np.sqrt(np.maximum(mine[at] * theirs[at], 1e-12))
        blocks.append((nearest, distances[at], correlations, shared[at]))
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def _correlation(first: NDArray[np.floating[Any]], second: NDArray[np.floating[Any]]) -> float:
    both = np.isfinite(first) & np.isfinite(second)
    return float(np.corrcoef(first[both], second[both])[0, 1])
