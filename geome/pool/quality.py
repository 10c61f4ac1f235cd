"""Samples to check: scrambled, flat or outlying arrays, and a sex that expression contradicts.

A sample is compared only with its own batch, and no label is looked at.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geome.pool.neighbours import FEWEST_GENES, Matrix, mean_of, nearest_samples, size_of
from geome.pool.sex import expressed_sex, sex_genes

_GENES = 2000
#: A sample is judged by its second nearest, so that two bad arrays do not vouch for each other.
_NEIGHBOUR = 2
#: An outlier is this many times as far from it as three quarters of the batch are.
OUTLYING = 3
#: A correlation above this is never too low, however alike the other samples are.
_HIGH_ENOUGH = 0.95
#: Fewer samples than this do not show how far apart they usually are.
_FEWEST_SAMPLES = 8


def sample_quality(
    values: NDArray[np.floating[Any]],
    samples: pd.DataFrame,
    genes: pd.DataFrame,
    stated_sex: pd.Series,
) -> pd.DataFrame:
    """Check samples x genes in log2, given the pooled data's ``obs`` and ``var``.

    Gives the table that `Description.quality` documents.
    """
    y_genes, xist = sex_genes(genes)
    parts = []
    batches = samples.groupby(["study", "platform"], sort=False, observed=True).indices
    for rows in batches.values():
        measured = np.isfinite(values[rows[:: len(rows) // 24 + 1]]).mean(axis=0)
        usual = np.flatnonzero(measured >= 0.5)
        sketch = values[np.ix_(rows, usual[:: len(usual) // _GENES + 1])].astype(np.float32)
        part = _arrays(sketch)
        # A broken array says nothing of its sex, and would pull the two groups apart.
        is_broken = part["array"].isin(["scrambled", "flat"]).to_numpy()[:, None]
        level = np.where(is_broken, np.nan, mean_of(sketch, axis=1).astype(float))
        part["y_genes"], part["xist"], part["expressed_sex"] = expressed_sex(
            values[np.ix_(rows, y_genes)] - level, values[np.ix_(rows, xist)] - level
        )
        parts.append(part.set_axis(rows))
    table = pd.concat(parts).sort_index().set_axis(samples.index.rename("sample"))
    for place, name in enumerate(["study", "platform"]):
        table.insert(place, name, samples[name].to_numpy(object))
    table["stated_sex"] = stated_sex.reindex(samples.index, fill_value="").to_numpy(object)
    table["problem"] = [
        "; ".join(filter(None, [row.array, sex_problem(row.stated_sex, row.expressed_sex)]))
        for row in table.itertuples()
    ]
    return table


def _arrays(sketch: Matrix) -> pd.DataFrame:
    """Give each sample's ``correlation``, the batch's ``limit`` to it, and a verdict, ``array``."""
    table = pd.DataFrame({"correlation": np.nan, "limit": np.nan, "array": ""}, range(len(sketch)))
    if sketch.shape[1] < FEWEST_GENES:
        return table
    centred = sketch - mean_of(sketch, axis=1)
    varies = np.fmax.reduce(sketch, axis=1) > np.fmin.reduce(sketch, axis=1)
    table.loc[~varies, "array"] = "flat"
    if varies.sum() <= _NEIGHBOUR:
        return table
    # Among three samples, one bad array would be the second nearest of both the others.
    neighbour = _NEIGHBOUR if varies.sum() >= _FEWEST_SAMPLES else 1
    scaled = (centred / size_of(centred, axis=1))[varies]
    _, _, correlations, shared = (found[:, -1] for found in nearest_samples(scaled, neighbour))
    judged = shared >= FEWEST_GENES
    if not judged.any():
        return table
    rows, correlations = np.flatnonzero(varies)[judged], correlations[judged].clip(-1, 1)
    chance = 4.5 / np.sqrt(shared[judged])
    # Where each gene was centred, or is a ratio to a like tissue, sound arrays hardly correlate.
    scrambled = (correlations < chance) & (np.quantile(correlations, 0.75) > 2 * chance)
    sound = correlations[~scrambled]
    if len(sound) >= _FEWEST_SAMPLES:
        table["limit"] = min(1 - OUTLYING * (1 - float(np.quantile(sound, 0.25))), _HIGH_ENOUGH)
    table.loc[rows, "correlation"] = correlations.astype(float)
    table.loc[table["correlation"] < table["limit"], "array"] = "outlying"
    table.loc[rows[scrambled], "array"] = "scrambled"
    return table


def sex_problem(stated: str, expressed: str) -> str:
    """Say what is wrong with a sample's sex, if anything is.

    >>> sex_problem("male", "female"), sex_problem("", "female")
    ('stated male, looks female', '')
    """
    if expressed == "both":
        return f"stated {stated}, shows both sexes" if stated else "shows both sexes"
    differ = {stated, expressed} == {"female", "male"}
    return f"stated {stated}, looks {expressed}" if differ else ""
