"""Reading a user's own files: an expression table as a batch, and a sheet as text."""

import re
import statistics
from collections import Counter
from dataclasses import dataclass
from itertools import compress, islice, takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from geome.errors import GeomeError, name_some
from geome.files import PathLike
from geome.io import axes
from geome.io.axes import Marks, Values, are_named, names_ids, plain_name
from geome.io.batch import Origin, new_batch, numbered, sha256_of
from geome.io.cells import NUMBER_LIKE, Cells, Notation, Row, as_text, is_number, open_cells
from geome.io.missing import NO_NUMBER
from geome.progress import log

_EXTENSIONS = r"(?i)(\.(csv|tsv|tab|txt|dat|gct|xls[xmb]?|gz))+$"
_HEAD_ROWS = 200
_HEAD_CELLS = 100_000


def read_table(path: PathLike, *, genes_in: str | None = None) -> AnnData:
    """Read one study's values as the file has them, as a batch.

    Parameters
    ----------
    path
        CSV, TSV, xlsx or GCT, gzipped or not. Its name without extensions names the study.
    genes_in
        "rows" or "columns". By default it is told from the ids, the header and the shape.
    """
    if genes_in not in (None, "rows", "columns"):
        raise GeomeError(f"Genes are in 'rows' or in 'columns', not in {genes_in!r}.")
    cells = open_cells(path, numeric=True)
    header = _gct_header(cells) or _find_header(cells)
    columns = cells.columns(header.last_row, header.names, header.numeric, header.notation)
    ids = as_text(columns[header.id_column]).to_pylist()
    genes_in = genes_in or _gene_axis(cells.path, header, ids)
    values, across, down = _split(cells, header, columns, ids, genes_in)
    if genes_in == "rows":
        return _as_batch(cells.path, values, samples=across, genes=down)
    return _as_batch(cells.path, values.T, samples=down, genes=across)


def read_sheet(path: PathLike) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx file, gzipped or not, with every cell as text.

    Titles above the header, empty rows and empty columns with no name are left out. An empty cell
    is "". A repeated column name gains ".1". The index is each row's line in the file.
    """
    cells = open_cells(path, numeric=False)
    header = _sheet_header(_head(cells))
    body = [row for row in cells.rows() if row.line > header.line]
    names = _column_names(header, body)
    sheet = pd.DataFrame(
        [cells.fit(row, len(names)) for row in body],
        index=pd.Index([row.line for row in body], name="line"),
        columns=range(len(names)),
        dtype=object,
    )
    kept = [i for i, name in enumerate(names) if name or sheet[i].ne("").any()]
    return sheet[kept].set_axis(numbered([names[i] for i in kept]), axis=1)


# The header


@dataclass(frozen=True)
class _Header:
    """What the first rows show of an expression table."""

    names: list[str]
    id_column: int
    #: Rows of text between the names and the values, such as each sample's class.
    text_rows: list[list[str]]
    #: The last row before the values.
    last_row: Row
    #: The columns whose first cells are numbers or missing.
    numeric: list[int]
    notation: Notation
    #: The number of rows that a GCT file states. Its samples are then just the numeric columns.
    stated_rows: int | None = None


def _head(cells: Cells) -> list[Row]:
    """Give the first rows, from the first that is wide enough to be the header."""
    rows: list[Row] = []
    for row in islice(cells.rows(), _HEAD_ROWS):
        rows.append(row)
        if len(rows) >= 30 and len(rows) * len(row.cells) > _HEAD_CELLS:
            break
    if not rows:
        raise GeomeError(f"{cells.path} is empty.")
    usual = statistics.median_high([row.filled for row in rows if row.filled > 1] or [1])
    # A header may leave its corner, and a few more columns, without a name.
    enough = max(min(usual, 2), min(usual - 1, 0.7 * usual))
    wide = (i for i, row in enumerate(rows) if row.filled >= enough and not _is_remark(row))
    start = next(wide, 0)
    if start and usual == 2 and _heads_one_column(rows[start - 1], rows[start]):
        start -= 1
    return rows[start:]


def _is_remark(row: Row) -> bool:
    first = next(filter(None, row.cells))
    return first.endswith(":") or first.startswith(("# ", "##", "#1.", "!"))


def _heads_one_column(row: Row, below: Row) -> bool:
    """Tell a title from the lone name that R and pandas put above one column."""
    has_empty_corner = len(row.cells) == 2 and not row.cells[0]
    return has_empty_corner or bool(re.fullmatch(r"-?\d+[.,]\d+", below.cells[-1]))


def _column_names(header: Row, body: list[Row]) -> list[str]:
    """Give a name, perhaps "", to each column. R leaves out the name of the first."""
    widths = Counter(len(row.cells) for row in body if row.filled > 1)
    names = header.cells
    one_short = bool(widths) and widths.most_common(1)[0][0] == len(names) + 1
    last_in_use = len(names) - (names[-1] == "")
    if one_short and any(any(row.cells[last_in_use:]) for row in body):
        return ["", *names]
    return names


def _sheet_header(head: list[Row]) -> Row:
    """Pass over lines such as "Exported by, Ann", which are as wide as a narrow sheet."""
    for row in head[:10]:
        names = [plain_name(cell) for cell in row.cells if cell]
        if not any(axes.SAMPLE_COLUMN.fullmatch(name) or name == "label" for name in names):
            continue
        if len(names) > 1 and not re.search(r"\d", "".join(names)):
            return row
        if row is head[0] and not any(map(str.isdigit, names)):
            return row
    return head[0]


def _gct_header(cells: Cells) -> _Header | None:
    """Read the layout that a GCT file states in its second line."""
    rows = cells.rows()
    start = list(islice(rows, 3))
    if len(start) < 3 or start[0].cells[0] not in ("#1.2", "#1.3"):
        return None
    sizes, names = " ".join(start[1].cells).split(), start[2].cells
    if len(sizes) not in (2, 4) or not all(size.isdecimal() and len(size) < 9 for size in sizes):
        raise cells.fault(start[1].line, "a GCT file states its numbers of rows and columns here.")
    genes, samples, about_genes, about_samples = [*map(int, sizes), 1, 0][:4]
    numeric = [i for i, name in enumerate(names) if name and i > about_genes]
    if len(numeric) != samples:
        raise cells.fault(2, f"it states {samples} samples, but the header names another number.")
    traits, body = list(islice(rows, about_samples)), list(islice(rows, 50))
    if not any(row.filled > 1 for row in body):
        raise _no_numbers(cells.path)
    text_rows = [cells.fit(row, len(names)) for row in traits]
    notation = cells.notation(body, numeric[:50])
    return _Header(names, 0, text_rows, [*start, *traits][-1], numeric, notation, genes)


def _find_header(cells: Cells) -> _Header:
    first, *rest = _head(cells)
    lead = [first, *takewhile(lambda row: not _holds_numbers(row), rest)]
    body = [row for row in rest[len(lead) - 1 :] if row.filled > 1]
    if not body:
        raise _no_numbers(cells.path)
    # Of several rows above the values, the samples' names differ the most from each other.
    top = max(lead, key=lambda row: len(set(row.cells) - {""}))
    names = _column_names(top, body)
    columns = list(zip(*(cells.fit(row, len(names)) for row in body), strict=True))
    id_column = _id_column(cells.path, names, columns)
    numeric = [i for i, column in enumerate(columns) if i != id_column and _is_numeric(column)]
    measured = [i for i in numeric[:50] if not axes.ABOUT_GENES.fullmatch(plain_name(names[i]))]
    notation = cells.notation(body, measured)
    if _is_data(names[id_column], [names[i] for i in measured]):
        raise cells.fault(top.line, "numbers stand where the header should. Add a row of names.")
    below = [cells.fit(row, len(names)) for row in lead if row.line > top.line and row.filled > 1]
    # Read as text, a patient called 007 keeps the zeros.
    is_trait = are_named(axes.ABOUT_SAMPLES, names)
    numeric = [i for i in numeric if not is_trait[i]]
    return _Header(names, id_column, below, lead[-1], numeric, notation)


def _no_numbers(path: Path) -> GeomeError:
    return GeomeError(f"{path} has no rows of numbers below a header.")


def _holds_numbers(row: Row) -> bool:
    cells = [cell for cell in row.cells if cell][1:]
    # Annotation can outnumber the samples, but a row of names has no numbers at all.
    has_number = any(is_number(cell) or cell in NO_NUMBER for cell in cells)
    return has_number or is_number(row.cells[0]) or (row.filled == 1 and len(row.cells) > 1)


def _is_numeric(cells: tuple[str, ...]) -> bool:
    present = list(islice((cell for cell in cells if cell not in NO_NUMBER), 9))
    return 2 * sum(map(is_number, present)) >= len(present)


def _is_data(corner: str, names: list[str]) -> bool:
    """Tell a first row of values from a header whose samples or genes have numbers for names."""
    if not corner or names_ids(corner) or not any(map(is_number, names)):
        return False
    if all(name.isdecimal() for name in names):
        return not _is_rising(names)
    return all(is_number(name) or name in NO_NUMBER for name in names)


def _is_rising(cells: list[str]) -> bool:
    in_order = sorted(set(cells), key=lambda cell: (len(cell), cell))
    return all(map(str.isdecimal, cells)) and cells == in_order


def _id_column(path: Path, names: list[str], columns: list[tuple[str, ...]]) -> int:
    """Take the first column, unless it only counts the rows or plainly holds something else."""
    used = [i for i, cells in enumerate(columns) if any(cells)]
    first, cells = used[0], list(filter(None, columns[used[0]]))
    if names_ids(names[first]):
        return first
    counts_rows = _is_rising(cells)
    varied = [i for i in used[:50] + used[-50:] if 2 * len(set(columns[i])) > len(columns[i])]
    texts = [i for i in varied if not _is_numeric(columns[i])]
    if first in texts or (not names[first] and not counts_rows):
        return first
    others = [i for i in varied if i != first and names_ids(names[i])]
    # Sorted Entrez ids rise too, so only 1, 2, 3 gives way to text that is not called an id.
    if not counts_rows or cells[-1] in (str(len(cells)), str(len(cells) - 1)):
        others = others or texts
    if others:
        return others[0]
    is_whole = all(cell.isdecimal() for cell in cells if cell not in NO_NUMBER)
    if is_whole or not _is_numeric(columns[first]):
        return first
    raise GeomeError(f"{path} has no column of gene or sample ids. Add one as the first.")


def _gene_axis(path: Path, header: _Header, ids: list[str]) -> str:
    if header.stated_rows is not None:
        return "rows"
    names = [header.names[i] for i in header.numeric]
    # A column of symbols beside the ids says as much as a corner that is called "gene".
    beside = filter(re.compile("(?i)symbol|entrez").search, header.names)
    corner = next(filter(names_ids, beside), header.names[header.id_column])
    if axis := axes.find_gene_axis(corner, ids, names):
        return axis
    raise GeomeError(
        f"{path}: cannot tell whether the genes are its rows ({name_some(ids, 2)}) or its "
        f"columns ({name_some(names, 2)}). Set --genes-in (genes_in in Python) to rows or columns."
    )


# The values


@dataclass(frozen=True)
class _Edge:
    """The ids along one edge of the values, and the named columns that run beside them."""

    ids: list[str]
    beside: list[tuple[str, pa.ChunkedArray]]

    def table(self, kept: Marks) -> pd.DataFrame:
        """Give the columns as text, bar those that are empty or hold totals."""
        texts = [(name, as_text(cells).to_numpy()) for name, cells in self.beside]
        used = [
            (name or "unnamed", cells[kept])
            for name, cells in texts
            if any(cells) and not axes.SUMMARY.fullmatch(plain_name(name))
        ]
        columns = dict(zip(numbered([name for name, _ in used]), (c for _, c in used), strict=True))
        return pd.DataFrame(columns, pd.Index(self.ids, dtype=object)[kept], dtype=object)


def _split(
    cells: Cells, header: _Header, columns: list[pa.ChunkedArray], ids: list[str], genes_in: str
) -> tuple[Values, _Edge, _Edge]:
    """Give the values as the file's columns x rows, the edge above them and the edge beside."""
    names, is_gct = header.names, header.stated_rows is not None
    if is_gct:
        if (found := sum(map(bool, ids))) != header.stated_rows:
            stated = f"it states {header.stated_rows} rows"
            raise cells.fault(2, f"{stated}, but {found} follow. Is it whole?")
        aside = ~np.isin(range(len(names)), header.numeric)
    else:
        aside = are_named(axes.ABOUT_GENES if genes_in == "rows" else axes.ABOUT_SAMPLES, names)
    values = np.empty((len(columns), len(ids)))
    kept: list[int] = []
    beside: list[int] = []
    for i, column in enumerate(columns):
        if i == header.id_column or (i < header.id_column and not names[i]):  # Row numbers.
            continue
        if not aside[i]:
            numbers, stray = header.notation.read(column)
        if aside[i] or (not is_gct and _is_text(column, numbers, stray)):
            beside.append(i)
        elif (stray := stray | (numbers == np.inf)).any():
            raise _stray_cell(cells, header, ids, int(stray.argmax()), i)
        else:
            values[len(kept)] = numbers
            kept.append(i)
    values = values[: len(kept)]
    if not is_gct and (codes := axes.find_codes([names[i] for i in kept], values)).any():
        beside += compress(kept, codes)
        kept, values = list(compress(kept, ~codes)), values[~codes]
    above = [
        (row[header.id_column], pa.chunked_array([[row[i] for i in kept]], pa.string()))
        for row in header.text_rows
    ]
    across = _Edge([names[i] for i in kept], above)
    return values, across, _Edge(ids, [(names[i], columns[i]) for i in beside])


def _is_text(column: pa.ChunkedArray, numbers: Values, stray: Marks) -> bool:
    """Tell a column of words from a column of measurements with some cells spoilt."""
    if not stray.any():
        return False
    words = (stray & ~pc.match_substring_regex(column, NUMBER_LIKE.pattern).to_numpy()).sum()
    present = numbers[np.isfinite(numbers)]
    return bool(2 * words > stray.sum() + len(present) and 20 * (present % 1 > 0).sum() <= words)


def _stray_cell(cells: Cells, header: _Header, ids: list[str], at: int, column: int) -> GeomeError:
    namesakes = (
        row
        for row in cells.rows_below(header.last_row)
        if row.cells[header.id_column] == ids[at]
        and (ids[at] or row.cells[column : column + 1] != [""])
    )
    row = next(islice(namesakes, ids[:at].count(ids[at]) if ids[at] else 0, None))
    return cells.fault(
        row.line,
        f"{row.cells[column][:60]!r} in column {header.names[column]!r} is not a number. "
        "Correct it, or leave the cell empty if the value is missing.",
    )


def _as_batch(path: Path, values: Values, samples: _Edge, genes: _Edge) -> AnnData:
    """Keep the samples and the genes, and make the rest columns of ``obs`` or leave it out."""
    # These are NaN only where there is no value at all.
    lowest_of_sample = np.fmin.reduce(values, axis=1, initial=np.nan)
    lowest_of_gene = np.fmin.reduce(values, axis=0, initial=np.nan)
    is_sample = _find_samples(path, samples.ids, ~np.isnan(lowest_of_sample))
    is_trait = are_named(axes.ABOUT_SAMPLES, genes.ids)
    # A line with no id cannot be mapped, and a sentence with no values is a footnote.
    is_gene = np.fromiter(map(bool, genes.ids), bool) & ~is_trait
    for i in np.flatnonzero(np.isnan(lowest_of_gene)):
        is_gene[i] &= " " not in genes.ids[i]
    if not is_sample.any() or not is_gene.any():
        raise GeomeError(f"{path} has no expression values.")
    traits = [
        (genes.ids[i], pa.chunked_array([pa.array(values[:, i], from_pandas=True)]))
        for i in np.flatnonzero(is_trait)
    ]
    samples = _Edge(samples.ids, samples.beside + traits)
    if aside := [name for name, _ in genes.beside + samples.beside if name]:
        log.info(f"{path.name}: not read as expression values: {name_some(aside, 8)}")
    if not (is_sample.all() and is_gene.all()):
        values = values[np.ix_(is_sample, is_gene)]
    if (lowest_of_gene[is_gene] == -np.inf).any():
        values = _floor_log_of_zero(path, values)
    obs = samples.table(is_sample)
    return new_batch(
        np.ascontiguousarray(values),
        obs.assign(**{name: "" for name in ("title", "source") if name not in obs}),
        genes.table(is_gene),
        study=re.sub(_EXTENSIONS, "", path.name) or path.name,
        origins=[Origin(str(path), sha256_of(path))],
    )


def _find_samples(path: Path, ids: list[str], measured: Marks) -> Marks:
    names = pd.Index(ids, dtype=object)
    if empty := [name for name in names[~measured] if name]:
        log.warning(f"{path.name}: left out, having no values: {name_some(empty)}")
    is_sample = measured & ~are_named(axes.ABOUT_GENES, ids)
    if summaries := list(names[measured & ~is_sample]):
        log.info(f"{path.name}: not read as samples: {name_some(summaries)}")
    names = names[is_sample]
    if "" in names:
        raise GeomeError(f"{path}: some values have no sample name. Name or remove them.")
    if names.has_duplicates:
        raise GeomeError(
            f"{path}: these sample names repeat: "
            f"{name_some(names[names.duplicated()].unique())}. Give each sample its own."
        )
    return is_sample


def _floor_log_of_zero(path: Path, values: Values) -> Values:
    """Keep -Inf as a measurement below all others."""
    below = values == -np.inf
    lowest = values.min(where=np.isfinite(values), initial=np.finfo(float).max)
    log.info(f"{path.name}: raised {below.sum()} values of -Inf to the lowest other, {lowest:g}")
    return np.where(below, lowest, values)
