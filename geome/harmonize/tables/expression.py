"""Reading a user's own expression table: CSV, TSV, xlsx or GCT."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geome.errors import GeomeError, name_some
from geome.files import PathLike
from geome.geo.records import Batch, Origin, Platform
from geome.harmonize.tables import table_axes
from geome.harmonize.tables.cell_numbers import NUMBER_LIKE
from geome.harmonize.tables.grids import Grid, open_grid
from geome.harmonize.tables.table_body import Layout, find_layout, read_columns, value_rows
from geome.io.batch import numbered
from geome.progress import log

_EXTENSIONS = r"(?i)(\.(csv|tsv|tab|txt|dat|gct|xls[xmb]?|gz))+$"


@dataclass(frozen=True)
class _Edge:
    """The names along one edge of the values, and the text that runs beside them."""

    ids: list[str]
    texts: list[tuple[str, list[str]]]


def read_table(path: PathLike, *, genes_in: str | None = None) -> Batch:
    """Read one study's values as the file has them.

    Parameters
    ----------
    path
        CSV, TSV, xlsx or GCT, gzipped or not. Its name without extensions names the study.
    genes_in
        "rows" or "columns". By default it is told from the ids, the header and the shape.
    """
    if genes_in not in (None, "rows", "columns"):
        raise GeomeError(f"Genes are in 'rows' or in 'columns', not in {genes_in!r}.")
    grid = open_grid(path, numeric=True)
    layout = find_layout(grid)
    columns = read_columns(grid, layout)
    ids = _texts(columns[layout.id_column])
    genes_in = genes_in or _find_gene_axis(grid, layout, ids)
    values, rows, across = _split(grid, layout, columns, genes_in)
    if genes_in == "rows":
        return _as_batch(grid, values, across, rows)
    return _as_batch(grid, values.T, rows, across)


def _find_gene_axis(grid: Grid, layout: Layout, ids: list[str]) -> str:
    names = [layout.names[i] for i in layout.numeric]
    # A column of symbols beside the ids says as much as a corner that is called "gene".
    beside = (name for name in layout.names if re.search("(?i)symbol|entrez", name))
    corner = next(filter(table_axes.names_ids, beside), layout.names[layout.id_column])
    axis = table_axes.find_gene_axis(corner, ids, names)
    if layout.stated or axis:
        return "rows" if layout.stated else str(axis)
    raise GeomeError(
        f"{grid.path}: cannot tell whether the genes are its rows ({name_some(ids, 2)}) or its "
        f"columns ({name_some(names, 2)}). Set --genes-in (genes_in in Python) to rows or columns."
    )


def _split(
    grid: Grid, layout: Layout, columns: list[pa.ChunkedArray], genes_in: str
) -> tuple[NDArray[np.float64], _Edge, _Edge]:
    """Part the values (columns x rows of the file) from the text beside and above them."""
    ids = _texts(columns[layout.id_column])
    is_aside = table_axes.is_about_genes if genes_in == "rows" else table_axes.is_about_samples
    values = np.empty((len(columns), len(ids)))
    kept: list[int] = []
    beside = []
    for i, (name, cells) in enumerate(zip(layout.names, columns, strict=True)):
        if i == layout.id_column or (i < layout.id_column and not name):  # Row numbers.
            continue
        numbers, stray = layout.notation.read(cells)
        if (
            i < layout.stated[1]
            if layout.stated
            else is_aside(name) or _is_text(cells, numbers, stray)
        ):
            beside.append((name, _texts(cells)))
        elif (stray := stray | (numbers == np.inf)).any():
            raise _stray_cell(grid, layout, ids, (int(stray.argmax()), i))
        else:
            values[len(kept)] = numbers
            kept.append(i)
    if layout.stated and (found := sum(map(bool, ids))) != layout.stated[0]:
        raise grid.fault(2, f"it states {layout.stated[0]} rows, but {found} follow. Is it whole?")
    first, last = (0, len(kept)) if layout.stated else _measured_span(values, layout.names, kept)
    beside += [(layout.names[i], _texts(columns[i])) for i in kept[:first] + kept[last:]]
    kept = kept[first:last]
    above = [(row[layout.id_column], [row[i] for i in kept]) for row in layout.text_rows]
    return values[first:last], _Edge(ids, beside), _Edge([layout.names[i] for i in kept], above)


def _measured_span(
    values: NDArray[np.float64], names: list[str], kept: list[int]
) -> tuple[int, int]:
    """Pass over outer columns of whole numbers, such as ids or class codes, among decimals."""
    stems = [re.sub(r"\d+", "", names[i]) for i in kept]

    def is_code(i: int) -> bool:
        numbers = values[i][np.isfinite(values[i])]
        varied = len(numbers) >= 10 and numbers.min() < numbers.max()
        return varied and not (numbers % 1).any() and stems.count(stems[i]) == 1

    inner = range(len(kept))
    first = next((i for i in inner[:30] if not is_code(i)), 0)
    last = next((i + 1 for i in inner[:-31:-1] if not is_code(i)), len(kept))
    some = values[first:last, :100][:100]
    among_decimals = 2 * (some[np.isfinite(some)] % 1 > 0).sum() > np.isfinite(some).sum()
    return (first, last) if among_decimals else (0, len(kept))


def _texts(cells: pa.ChunkedArray) -> list[str]:
    return pc.utf8_trim_whitespace(pc.cast(cells, pa.string())).fill_null("").to_pylist()


def _is_text(
    cells: pa.ChunkedArray, numbers: NDArray[np.float64], stray: NDArray[np.bool_]
) -> bool:
    """Tell a column of words from a column of measurements with some cells spoilt."""
    if not stray.any():
        return False
    words = (stray & ~pc.match_substring_regex(cells, NUMBER_LIKE).to_numpy()).sum()
    present = numbers[np.isfinite(numbers)]
    return bool(2 * words > stray.sum() + len(present) and 20 * (present % 1 > 0).sum() <= words)


def _stray_cell(grid: Grid, layout: Layout, ids: list[str], at: tuple[int, int]) -> GeomeError:
    position, column = at
    namesakes = (
        row
        for row in value_rows(grid, layout)
        if row.cells[layout.id_column] == ids[position]
        and (ids[position] or row.cells[column : column + 1] != [""])
    )
    row = next(islice(namesakes, ids[:position].count(ids[position]) if ids[position] else 0, None))
    return grid.fault(
        row.line,
        f"{row.cells[column][:60]!r} in column {layout.names[column]!r} is not a number. "
        "Correct it, or leave the cell empty if the value is missing.",
    )


def _as_batch(grid: Grid, values: NDArray[np.float64], samples: _Edge, genes: _Edge) -> Batch:
    present = ~np.isnan(values)
    is_sample = _find_samples(grid, samples.ids, present.sum(axis=1) > 0)
    is_trait = _mark(genes.ids, table_axes.is_about_samples)
    # A line with no id cannot be mapped, and a sentence with no values is a footnote.
    is_note = ~present.any(axis=0) & _mark(genes.ids, lambda name: " " in name)
    is_gene = _mark(genes.ids, bool) & ~is_trait & ~is_note
    if not is_sample.any() or not is_gene.any():
        raise GeomeError(f"{grid.path} has no expression values.")
    traits = samples.texts + [
        (genes.ids[i], _texts(pa.array(values[:, i], from_pandas=True)))
        for i in np.flatnonzero(is_trait)
    ]
    if aside := [name for name, _ in genes.texts + traits if name]:
        log.info(f"{grid.path.name}: not read as expression values: {name_some(aside, 8)}")
    if not (is_sample.all() and is_gene.all()):
        values = values[np.ix_(is_sample, is_gene)]
    origin = Origin(str(grid.path), grid.sha256)
    about_genes = _text_table(genes.ids, genes.texts)[is_gene]
    about_samples = _text_table(samples.ids, traits)[is_sample]
    absent = {name: "" for name in ("title", "source") if name not in about_samples}
    return Batch(
        study=re.sub(_EXTENSIONS, "", grid.path.name) or grid.path.name,
        platform="",
        values=_floor_log_of_zero(grid.path, np.ascontiguousarray(values)),
        probes=about_genes.index,
        samples=about_samples.assign(**absent),
        origins=(origin,),
        annotation=None if about_genes.empty else Platform("", about_genes, "", origin),
    )


def _mark(names: list[str], test: Callable[[str], bool]) -> NDArray[np.bool_]:
    return np.fromiter(map(test, names), dtype=bool, count=len(names))


def _find_samples(grid: Grid, ids: list[str], measured: NDArray[np.bool_]) -> NDArray[np.bool_]:
    names = pd.Index(ids, dtype=object)
    if empty := [name for name in names[~measured] if name]:
        log.warning(f"{grid.path.name}: left out, having no values: {name_some(empty)}")
    is_sample = measured & ~_mark(ids, table_axes.is_about_genes)
    if summaries := list(names[measured & ~is_sample]):
        log.info(f"{grid.path.name}: not read as samples: {name_some(summaries)}")
    names = names[is_sample]
    if "" in names:
        raise GeomeError(f"{grid.path}: some values have no sample name. Name or remove them.")
    if names.has_duplicates:
        raise GeomeError(
            f"{grid.path}: these sample names repeat: "
            f"{name_some(names[names.duplicated()].unique())}. Give each sample its own."
        )
    return is_sample


def _text_table(ids: list[str], texts: list[tuple[str, list[str]]]) -> pd.DataFrame:
    used = [
        (name, cells) for name, cells in texts if any(cells) and not table_axes.is_summary(name)
    ]
    names = numbered([name or "unnamed" for name, _ in used])
    columns = dict(zip(names, (cells for _, cells in used), strict=True))
    return pd.DataFrame(columns, index=pd.Index(ids, dtype=object), dtype=object)


def _floor_log_of_zero(path: Path, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Keep -Inf as a measurement below all others."""
    below = values == -np.inf
    if not below.any():
        return values
    lowest = values.min(where=np.isfinite(values), initial=np.finfo(float).max)
    log.info(f"{path.name}: raised {below.sum()} values of -Inf to the lowest other, {lowest:g}")
    return np.where(below, lowest, values)
