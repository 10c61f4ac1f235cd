"""Stacking blocks into one matrix, on the union of their genes."""

import numpy as np
import pandas as pd
from anndata import AnnData

from geome.errors import GeomeError, name_some
from geome.harmonize.genes.gene_columns import has_local_numbers
from geome.harmonize.genes.probe_tables import is_gpl
from geome.harmonize.pooling.blocks import Block, merge_var
from geome.harmonize.pooling.chips import ARRAYS
from geome.io.h5ad import check_size, text_column

_FIRST_COLUMNS = ["study", "platform", "title", "source"]


def stack(blocks: list[Block], *, in_order: bool) -> AnnData:
    """Put the samples in the order of their sources, with NaN where a gene was not measured."""
    var = merge_var(blocks, in_order=in_order)
    order = np.argsort(np.concatenate([block.order for block in blocks]))
    check_size(len(order), len(var), "The pooled data")
    places = np.split(np.argsort(order), np.cumsum([len(block.obs) for block in blocks]))
    values = np.empty((len(order), len(var)))
    for block, rows in zip(blocks, places, strict=False):
        columns = block.var.index.get_indexer(var.index)
        absent = np.flatnonzero(columns < 0)
        for row, sample in zip(rows, block.values, strict=True):
            np.take(sample, columns, out=values[row], mode="wrap")
            values[row, absent] = np.nan
    obs = _stack_tables([block.obs for block in blocks]).iloc[order].copy()
    if ARRAYS in obs:
        obs[ARRAYS] = np.where(obs[ARRAYS].isna(), obs.index, obs[ARRAYS].astype(object))
    return AnnData(values, obs=obs, var=var)


def _stack_tables(tables: list[pd.DataFrame]) -> pd.DataFrame:
    names = dict.fromkeys([*_FIRST_COLUMNS, *(name for table in tables for name in table)])
    # Through plain objects, a column that only some tables have keeps its values as they are.
    obs = pd.concat([table.reindex(columns=list(names)).astype(object) for table in tables])
    for name in names:
        kinds = {table[name].dtype if name in table else None for table in tables}
        if name in _FIRST_COLUMNS:
            obs[name] = text_column(obs, name, "").to_numpy()
        elif len(kinds) == 1:
            obs[name] = obs[name].astype(kinds.pop())
        elif all(kind is None or kind.kind in "iuf" for kind in kinds):
            obs[name] = pd.to_numeric(obs[name].where(obs[name].notna(), np.nan))
    return obs


def check_shared_genes(blocks: list[Block], ids: str) -> None:
    """Refuse studies that no chain of shared genes links to the first."""
    genes: dict[str, set[str]] = {}
    for block in blocks:
        measured = block.var.index[~np.isnan(block.values).all(axis=0)]
        genes.setdefault(block.study, set()).update(measured.tolist())
    linked, reached = [blocks[0].study], genes.pop(blocks[0].study)
    while found := [study for study, some in genes.items() if not reached.isdisjoint(some)]:
        linked += found
        reached.update(*(genes.pop(study) for study in found))
    if genes:
        advice = "Choose gene ids, such as unigene" if ids == "native" else "Check their gene ids"
        raise GeomeError(
            f"Cannot pool {name_some(genes)} with {name_some(linked)}: they share no gene. "
            f"{advice}, or fetch them separately."
        )


def check_native_ids(blocks: list[Block]) -> None:
    """Refuse to match probes by a number that means something only on its own platform."""
    probes = {block.platform: block.var.index for block in blocks if is_gpl(block.platform)}
    for platform, names in probes.items():
        if has_local_numbers(names, r"\d+(_at)?"):
            others = [
                p for p, theirs in probes.items() if p != platform and names.isin(theirs).any()
            ]
            if others:
                raise GeomeError(
                    f"Cannot pool {platform} with {name_some(others)} on native ids: its probe "
                    "numbers name other probes there. Choose gene ids, such as unigene."
                )
