"""Finding the columns of an annotation table that name genes, by their names and their values."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from geome.errors import GeomeError, name_some
from geome.io.axes import PROBE
from geome.io.batch import Platform
from geome.io.missing import NO_ID
from geome.pool import gene_ids
from geome.pool.gene_ids import GENE_KINDS, KINDS, SEQUENCE_KINDS, SPECIES, Ids
from geome.pool.gene_tables import GeneInfo

#: What the probe ids are called when they are themselves the gene column.
ROW_NAMES = "ID"

# For each kind, the names that promise it, surest first: in lower case, letters and digits only.
_NAMES = {
    "entrez": (
        r"(?!.*(symbol|name|desc|title)).*(entrez|locuslink|ncbigene).*|llid",
        r".*(?<!uni)(?<!ensembl)(?<!compu)geneids?|.*locusid|genes?|orf",
    ),
    "symbol": (
        r"(official|hgnc|hugo|mgi|rgd)?(gene)?(symbols?|sym|sybmol)|hugo(name)?|hgnc",
        r".*(symbol|genesym).*|ilmngene",
        r"(associated|common|external)?genenames?|genes?|orf(list)?|.*preferredname",
    ),
    "unigene": (r"(?!.*(build|type|title|name|symbol|desc)).*(unigene|ugcluster).*|clusterid",),
    "accession": (r".*refseq.*", r"gb(acc.*|list)|.*gene?bank.*", r".*acc.*|.*publicid"),
    "clone": (r"(?!.*(plate|well|position|order|source$)).*(clone|image).*",),
}
# These hold other genes than the probe's, a design-time cluster, or a stretch of the genome.
_MISLEADING = re.compile(
    r"archival|alias|synonym|alternat|previous|related|homolog|ortholog|genetargets|"
    r"targetdescription|range|genome|chrom|prot|ptacc|spacc|chimeric|ontology|sequence$"
)
# Probes' names, and samples' in a matrix that is the wrong way round.
_NOT_A_SYMBOL = re.compile(rf"GSM\d+.*|{PROBE.pattern}")
_CELLS_JUDGED = 100


class NoSuchColumnError(GeomeError):
    """The user named a column that the table lacks."""


@dataclass(frozen=True)
class GeneColumn:
    """A column that holds one kind of gene id."""

    name: str
    kind: str
    pick: Callable[[str], Ids]
    cells: Sequence[str]


def name_rank(name: str, kind: str) -> int | None:
    """Say how surely a column's name promises a kind of id: 0 is surest, None is not at all.

    >>> name_rank("Entrez_Gene_ID", "entrez"), name_rank("GENE", "entrez")
    (0, 1)
    >>> name_rank("Archival UniGene Cluster", "unigene") is None
    True
    """
    plain = _plain(name)
    ranks = (rank for rank, names in enumerate(_NAMES[kind]) if re.fullmatch(names, plain))
    return None if _MISLEADING.search(plain) else next(ranks, None)


def _plain(name: str) -> str:
    return re.sub(r"\.\d+$|[^a-z0-9]", "", name.lower())


class ColumnJudge:
    """Judges columns for one species. Its gene table, if any, settles what names leave open."""

    def __init__(self, organism: str, genes: GeneInfo) -> None:
        self._prefix = SPECIES[organism].unigene_prefix if organism in SPECIES else ""
        self._genes = genes

    def evidence(self, platform: Platform, column: str, owner: str) -> list[GeneColumn]:
        """List the columns to use: the one that the user named, or else those found."""
        table = platform.table
        if column:
            return self._named(table, column, owner)
        found = _worth_trying(self.find(table))
        is_mapping = platform.accession and not platform.accession.startswith("GPL")
        if not found and is_mapping and len(table.columns) == 1:
            return self._named(table, table.columns[0], owner)
        return found

    def find(self, table: pd.DataFrame) -> list[GeneColumn]:
        """List a table's gene columns, best first: one of each kind, and all with sequences."""
        ranked: list[tuple[int, GeneColumn]] = []
        for name, cells in [*table.items(), (ROW_NAMES, table.index)]:
            if not _MISLEADING.search(_plain(name)):
                ranked += self._readings(name, cells.tolist())
        found: list[GeneColumn] = []
        for _, column in sorted(ranked, key=_merit):
            if column.kind in SEQUENCE_KINDS or column.kind not in {c.kind for c in found}:
                found.append(column)
        if _is_custom_cdf(table, alone=not found) and "entrez" not in {c.kind for c in found}:
            ids = table.index.tolist()
            found.insert(0, GeneColumn(ROW_NAMES, "entrez", gene_ids.custom_cdf_ids, ids))
        return found

    def _named(self, table: pd.DataFrame, name: str, owner: str) -> list[GeneColumn]:
        """Read the column that the user named, whatever it is called."""
        columns = {ROW_NAMES: table.index, **dict(table.items())}
        match = [c for c in columns if c == name] or [
            c for c in columns if _plain(c) == _plain(name)
        ]
        if not match:
            listed = name_some(columns, most=30)
            raise NoSuchColumnError(f"{owner} has no column {name!r}. Its columns are {listed}.")
        cells = columns[match[0]].tolist()
        if name_rank(name, "clone") is not None:
            return [GeneColumn(name, "clone", partial(gene_ids.clones, bare_numbers=True), cells)]
        readings = [column for _, column in sorted(self._readings(match[0], cells), key=_merit)]
        return readings or by_values(match[0], cells, insist=True)

    def _readings(self, name: str, cells: list[str]) -> Iterator[tuple[int, GeneColumn]]:
        """Yield each way in which the column can be read, with how sure that reading is."""
        sample = _sample(cells)
        for rank, kind, pick in self._candidates(name, sample):
            if _share(sample, pick) >= 0.5:
                yield rank, GeneColumn(name, kind, pick, cells)

    def _candidates(
        self, name: str, sample: list[str]
    ) -> Iterator[tuple[int, str, Callable[[str], Ids]]]:
        if "geneassignment" in _plain(name):
            yield 0, "entrez", gene_ids.assigned_entrez_ids
            yield 0, "symbol", gene_ids.assigned_symbols
            return
        yield 9, "symbol", gene_ids.titled_symbols
        if "mrnaassignment" in _plain(name) or any(" // RefSeq // " in cell for cell in sample):
            return
        rank = {kind: name_rank(name, kind) for kind in _NAMES}
        yield 0, "ensembl", gene_ids.ensembl_ids
        yield 9, "unigene", gene_ids.clusters
        if rank["unigene"] is not None and _plain(name) != "clusterid":
            yield 0, "unigene", partial(gene_ids.clusters, prefix=self._prefix)
        if rank["entrez"] == 0 or (rank["entrez"] and self._are_entrez_ids(sample)):
            yield rank["entrez"], "entrez", gene_ids.entrez_ids
        if self._are_symbols(sample, rank["symbol"]):
            yield 8 if rank["symbol"] is None else rank["symbol"], "symbol", gene_ids.symbols
        if rank["accession"] is not None:
            yield rank["accession"], "accession", gene_ids.accessions
        if rank["clone"] is not None or _share(sample, lambda cell: cell.startswith("IMAGE")) > 0.5:
            yield 0, "clone", partial(gene_ids.clones, bare_numbers="image" in _plain(name))

    def _are_entrez_ids(self, sample: list[str]) -> bool:
        """Tell Entrez ids from a laboratory's own numbers, most of which are no gene's."""
        numbers = [number for cell in sample for number in gene_ids.entrez_ids(cell)]
        if len(numbers) < 50:
            return not is_numbering(numbers)
        known = _share(numbers, self._genes.symbols.__contains__) if self._genes.symbols else 1.0
        return known > 0.6 and not is_numbering(numbers)

    def _are_symbols(self, sample: list[str], rank: int | None) -> bool:
        if rank is not None and rank < 2:
            return True
        if _share(sample, gene_ids.symbols) < 0.5 or _other_kind(sample):
            return False
        if not self._genes.symbols or len(sample) < 10:
            return rank is not None
        official = _share(sample, lambda cell: cell.upper() in self._genes.official)
        return official > (0.5 if rank is None else 0.2)


def by_values(name: str, cells: list[str], *, insist: bool = False) -> list[GeneColumn]:
    """Read ids whose heading says nothing, such as a table's row names. Probe ids give nothing.

    With ``insist``, the user has said that they are gene ids.
    """
    sample = _sample(cells)
    if _share(sample, gene_ids.numbers_after_symbols) >= 0.5:
        return [
            GeneColumn(name, "entrez", gene_ids.numbers_after_symbols, cells),
            GeneColumn(name, "symbol", gene_ids.symbols, cells),
        ]
    picks: dict[str, Callable[[str], Ids]] = {
        "ensembl": gene_ids.ensembl_ids,
        "unigene": gene_ids.clusters,
        "accession": gene_ids.accessions,
        "entrez": gene_ids.custom_cdf_ids if insist else _numbers_alone,
        "clone": lambda cell: gene_ids.clones(cell) if cell.startswith("IMAGE") else (),
        "symbol": lambda cell: () if _NOT_A_SYMBOL.fullmatch(cell) else gene_ids.symbols(cell),
    }
    kind = next((kind for kind, pick in picks.items() if _share(sample, pick) >= 0.5), None)
    if kind is None or (kind == "entrez" and not insist and is_numbering(cells)):
        return []
    return [GeneColumn(name, kind, picks[kind], cells)]


def _numbers_alone(cell: str) -> Ids:
    return () if gene_ids.symbols(cell) else gene_ids.entrez_ids(cell)


def _worth_trying(columns: list[GeneColumn]) -> list[GeneColumn]:
    """Leave out sequences, which need a large download, unless few probes have a named gene."""

    def filled(kinds: Sequence[str]) -> int:
        return max((_filled(c.cells) for c in columns if c.kind in kinds), default=0)

    if 3 * filled(GENE_KINDS) < filled(SEQUENCE_KINDS):
        return columns
    return [column for column in columns if column.kind not in SEQUENCE_KINDS]


def is_numbering(cells: Sequence[str]) -> bool:
    """Tell whether these count rows. Entrez ids have wide gaps, however many there are."""
    numbers = {int(cell) for cell in cells if cell.isdecimal()}
    counts_from_one = len(numbers) >= 4 and min(numbers) <= 1
    return (counts_from_one or len(numbers) >= 50) and len(numbers) > 0.95 * (
        max(numbers) - min(numbers)
    )


def has_local_numbers(probes: pd.Index, pattern: str) -> bool:
    """Tell whether all probes, bar Affymetrix's controls, are numbered in this way."""
    numbered = re.compile(pattern).fullmatch
    return all(numbered(p) or p.startswith("AFFX") for p in probes) and any(map(numbered, probes))


def _is_custom_cdf(table: pd.DataFrame, *, alone: bool) -> bool:
    """Vendors' ids look the same, so the number must recur in a column or be all that there is."""
    if not has_local_numbers(table.index, r"\d+_at"):
        return False
    rows = table[table.index.str.fullmatch(r"\d+_at")]
    numbers = rows.index.str.removesuffix("_at")
    recurs = any((cells.to_numpy() == numbers).mean() > 0.9 for _, cells in rows.items())
    return recurs or (alone and len(rows) >= 1000)


def _other_kind(sample: list[str]) -> bool:
    picks = (gene_ids.ensembl_ids, gene_ids.clusters, gene_ids.accessions, _NOT_A_SYMBOL.fullmatch)
    return any(_share(sample, pick) >= 0.5 for pick in picks)


def _merit(reading: tuple[int, GeneColumn]) -> tuple[int, int, int]:
    rank, column = reading
    return KINDS.index(column.kind), rank, -_filled(column.cells)


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - sum(map(cells.count, ("", "---", "NA")))


def _sample(cells: list[str]) -> list[str]:
    """Take distinct, filled cells from all over a column: its first rows are often controls."""
    step = max(len(cells) // (5 * _CELLS_JUDGED), 1)
    distinct = [cell for cell in dict.fromkeys(cells[::step]) if cell.lower() not in NO_ID]
    return distinct[:: max(len(distinct) // _CELLS_JUDGED, 1)]


def _share(sample: Sequence[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(cell)) for cell in sample) / max(len(sample), 1)
