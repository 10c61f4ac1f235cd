"""Probes to genes: each probe's column in the pooled data, and each column's mean.

Nothing here downloads. `probe_tables` gathers the evidence and the tables, and hands them over.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from geome.errors import GeomeError
from geome.io.batch import Origin
from geome.io.download import NotOnServer
from geome.pool.gene_columns import GeneColumn
from geome.pool.gene_ids import GENE_KINDS, Ids
from geome.pool.gene_tables import NEEDED, GeneTables, NoTableError
from geome.pool.scale import Matrix

#: Stand in for a column. No id looks like either.
NO_GENE, SEVERAL_GENES = "", " several"

#: A probe's column, and its Entrez ids.
_Verdict = tuple[str, Ids]


@dataclass(frozen=True)
class GeneMap:
    """What the probes of a table, or the rows of a batch, measure."""

    #: Each one's column, `NO_GENE` or `SEVERAL_GENES`.
    columns: NDArray[np.object_]
    #: ``symbol`` and ``entrez``, by column.
    var: pd.DataFrame
    #: The share of probes whose genes NCBI's tables know.
    share_known: float
    #: The annotation that placed a probe, such as "GPL96: ENTREZ_GENE_ID".
    basis: str
    organism: str
    #: Why tables that would have helped could not be had.
    missed: list[GeomeError]
    #: The annotation's file, if it is not the batch's own.
    origins: tuple[Origin, ...] = ()


def map_probes(evidence: list[GeneColumn], ids: str, tables: GeneTables) -> GeneMap:
    """Let the first column of the evidence that names a current gene decide each probe.

    A probe that none decides keeps the id written for it, if that is of the kind asked for.
    """
    verdicts: list[_Verdict] = [(NO_GENE, ())] * len(evidence[0].cells)
    undecided: Sequence[int] = range(len(verdicts))
    used, missed = [], []
    for column in evidence:
        named = _ids_by_cell(column, undecided)
        needed = NEEDED[ids] + (NEEDED[column.kind] if named else ())
        if fault := next((tables.faults[name] for name in needed if name in tables.faults), None):
            # A passing fault must not swap the best evidence for worse.
            lasting = isinstance(fault, NotOnServer | NoTableError)
            if column is evidence[0] and not lasting and ids != "symbol":
                raise fault
            missed.append(fault)
            continue
        found = _decide(named, column.kind, ids, tables)
        for probe in undecided:
            verdicts[probe] = found.get(column.cells[probe], verdicts[probe])
        undecided = [probe for probe in undecided if column.cells[probe] not in found]
        if any(place not in (NO_GENE, SEVERAL_GENES) for place, _ in found.values()):
            used.append(column.name)
    # Beside Entrez ids, a cluster that has no gene today is most often one since retired.
    stale = ids == "unigene" and evidence[0].kind == "entrez"
    for column in (column for column in evidence if column.kind == ids and not stale):
        if named := _ids_by_cell(column, undecided):
            used.append(column.name)
        for probe in undecided:
            written = named.get(column.cells[probe], (NO_GENE,))
            verdicts[probe] = written[0] if len(written) == 1 else SEVERAL_GENES, ()
    if missed and not used:
        raise missed[0]
    return GeneMap(
        columns=np.array([place for place, _ in verdicts], object),
        var=_describe(verdicts, evidence, ids, tables),
        share_known=sum(bool(genes) for _, genes in verdicts) / max(len(verdicts), 1),
        basis=", ".join(dict.fromkeys(used)),
        organism=tables.organism,
        missed=missed,
    )


def _ids_by_cell(column: GeneColumn, probes: Sequence[int]) -> dict[str, Ids]:
    cells = {column.cells[probe] for probe in probes}
    return {cell: found for cell in cells if (found := column.pick(cell))}


def _decide(named: dict[str, Ids], kind: str, ids: str, tables: GeneTables) -> dict[str, _Verdict]:
    """Give a verdict on each cell that names a current gene."""
    genes_of, column_of = _gene_finder(kind, ids, tables), _column_finder(ids, tables)
    verdicts = {}
    for cell, some in named.items():
        found = [genes_of(one) for one in some]
        genes = tuple(dict.fromkeys(gene for genes in found for gene in genes))
        places = {column_of(gene) for gene in genes}
        unknown_among_several = len(some) > 1 and kind in GENE_KINDS and not all(found)
        if len(places) > 1 or unknown_among_several:
            verdicts[cell] = SEVERAL_GENES, genes
        elif places:
            verdicts[cell] = places.pop(), genes
    return verdicts


def _gene_finder(kind: str, ids: str, tables: GeneTables) -> Callable[[str], Sequence[str]]:
    """Give the function from an id of this kind to the current genes that it stands for."""
    info, clusters = tables.genes, tables.clusters

    def if_current(gene: str) -> Sequence[str]:
        # An id that NCBI has withdrawn is no verdict, so that other evidence is heard.
        listed = gene in clusters.of_gene if ids == "unigene" else not info.symbols
        return [gene] if listed or gene in info.symbols else []

    def through_clusters(sequence: str) -> Sequence[str]:
        found = tables.sequences.get(sequence, [])
        genes = [gene for cluster in found for gene in clusters.genes_meant(cluster)]
        # A cluster of ESTs has no gene, but it is a UniGene id all the same.
        return genes or (found if ids == "unigene" else [])

    if kind in ("symbol", "ensembl"):
        find = info.gene_named if kind == "symbol" else info.by_ensembl.get
        return lambda name: [gene] if (gene := find(name)) else []
    return {"entrez": if_current, "unigene": clusters.genes_meant}.get(kind, through_clusters)


def _column_finder(ids: str, tables: GeneTables) -> Callable[[str], str]:
    if ids == "entrez":
        return lambda gene: gene
    if ids == "symbol":
        return lambda gene: tables.genes.symbols.get(gene, f"LOC{gene}")
    return lambda gene: tables.clusters.of_gene.get(gene, NO_GENE if gene.isdecimal() else gene)


def _describe(
    verdicts: list[_Verdict], evidence: list[GeneColumn], ids: str, tables: GeneTables
) -> pd.DataFrame:
    """Give ``symbol`` and ``entrez`` for each column, listing every gene that shares one."""
    places = dict.fromkeys(place for place, _ in verdicts)
    columns = [place for place in places if place not in (NO_GENE, SEVERAL_GENES)]
    if ids == "symbol":
        names = columns
        entrez = [tables.genes.official.get(name.upper(), "") for name in columns]
    else:
        symbols = _platform_symbols(verdicts, evidence, ids, tables) | tables.genes.symbols
        genes = [[c] if ids == "entrez" else tables.clusters.genes_placed(c) for c in columns]
        names = [" /// ".join(symbols[gene] for gene in some if gene in symbols) for some in genes]
        entrez = [" /// ".join(some) for some in genes]
    index = pd.Index(columns, dtype=object)
    return pd.DataFrame({"symbol": names, "entrez": entrez}, index, dtype=object)


def _platform_symbols(
    verdicts: list[_Verdict], evidence: list[GeneColumn], ids: str, tables: GeneTables
) -> dict[str, str]:
    """Give the platform's own symbols for the genes that NCBI's table does not name."""
    symbols: dict[str, str] = {}
    for column in (column for column in evidence if column.kind == "symbol"):
        for cell, (place, genes) in zip(column.cells, verdicts, strict=True):
            genes = genes or ((place,) if ids == "entrez" and place.isdecimal() else ())
            unnamed = len(genes) == 1 and genes[0] not in tables.genes.symbols
            if unnamed and len(written := column.pick(cell)) == 1:
                symbols.setdefault(genes[0], written[0])
    return symbols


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
