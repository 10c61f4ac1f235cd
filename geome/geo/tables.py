"""Tab-separated tables, read with quoting off and ids as text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from geome.files import decode_text
from geome.geo.faults import Damaged
from geome.geo.stacking import Block
from geome.io.batch import numbered
from geome.io.missing import FORMULA_ERRORS, NO_NUMBER

_MISSING = sorted(NO_NUMBER | FORMULA_ERRORS)
_NO_QUOTING = csv.ParseOptions(delimiter="\t", quote_char=False)


@dataclass(frozen=True)
class Layout:
    """Which of a table's columns hold the probe ids and the numbers."""

    width: int
    ids: int
    numbers: Sequence[int]
    #: Whether a row may lack its last cells. Between samples, a lost tab would shift values.
    pad: bool = False


def unquote(cell: str) -> str:
    """Remove blanks and one outer pair of quotes."""
    cell = cell.strip()
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def split_header(line: bytes) -> list[str]:
    """Give a table's column names."""
    return [unquote(cell) for cell in decode_text(line).rstrip().split("\t")]


def _parse(rows: bytes, width: int, types: dict[int, pa.DataType]) -> pa.Table:
    names = [str(at) for at in range(width)]
    wanted = {names[at]: kind for at, kind in types.items()}
    return csv.read_csv(
        pa.BufferReader(rows or b"\n"),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(rows) + 2),
        _NO_QUOTING,
        csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), null_values=_MISSING),
    )


def _tidy_rows(rows: bytes, width: int, name: str, *, pad: bool) -> list[list[str]]:
    """Split rows slowly, forgiving what editors do to them and naming any other fault."""
    tidy = []
    for line in decode_text(rows).split("\n"):
        if not line.strip():
            continue
        cells = [cell.strip() for cell in line.replace("\r", " ").split("\t")]
        if any(cells[width:]) or (len(cells) < width and not pad):
            raise Damaged(
                f"{name} is damaged: the row {cells[0][:40]!r} has {len(cells)} cells under "
                f"{width} headings. Download it again."
            )
        tidy.append(cells[:width] + [""] * (width - len(cells)))
    return tidy


def _tidy_number(cell: str, probe: str, name: str) -> float:
    cell = unquote(cell)
    try:
        return np.nan if cell in _MISSING else float(cell.replace("_", " "))
    except ValueError:
        raise Damaged(
            f"{name} has {cell[:40]!r} in the row {probe[:40]!r}, where a number such as 1234.5 "
            "belongs. Correct it, or download the file again."
        ) from None


def read_numbers(rows: bytes, layout: Layout, name: str) -> Block:
    """Read a table's probes and numbers from its rows."""
    types = {layout.ids: pa.string()} | dict.fromkeys(layout.numbers, pa.float64())
    try:
        table = _parse(rows, layout.width, types)
        ids, values = table[0], np.array([column.to_numpy() for column in table.columns[1:]])
    except pa.ArrowInvalid:
        ids, values = _read_numbers_slowly(rows, layout, name)
    values[np.isinf(values)] = np.nan  # The submitter's log of zero.
    probes = _tidy_ids(ids)
    if pc.any(unnamed := pc.equal(probes, "")).as_py():  # A spreadsheet's empty rows.
        kept = ~(np.asarray(unnamed) & np.isnan(values).all(axis=0))
        return Block(probes.filter(kept), values[:, kept])
    return Block(probes, values)


def _read_numbers_slowly(
    rows: bytes, layout: Layout, name: str
) -> tuple[pa.ChunkedArray, NDArray[np.float64]]:
    tidy = _tidy_rows(rows, layout.width, name, pad=layout.pad)
    values = [
        [_tidy_number(row[at], row[layout.ids], name) for row in tidy] for at in layout.numbers
    ]
    return pa.chunked_array([[row[layout.ids] for row in tidy]], pa.string()), np.array(values)


def _tidy_ids(column: pa.ChunkedArray) -> pa.StringArray:
    """Do what `unquote` does, to a whole column."""
    ids = pc.ascii_trim_whitespace(column.combine_chunks())
    if not pc.any(quoted := pc.starts_with(ids, '"')).as_py():
        return ids
    inner = pc.ascii_trim_whitespace(pc.utf8_slice_codeunits(ids, 1, -1))
    return pc.if_else(pc.and_(quoted, pc.ends_with(ids, '"')), inner, ids)


def read_annotation(header: list[str], rows: bytes, name: str) -> pd.DataFrame:
    """Read a platform's table as text, indexed by its ID column."""
    types = dict.fromkeys(range(len(header)), pa.string())
    try:
        table = _parse(rows, len(header), types)
    except pa.ArrowInvalid:
        tidy = _tidy_rows(rows, len(header), name, pad=True)
        text = "".join("\t".join(cells) + "\n" for cells in tidy)
        table = _parse(text.encode(), len(header), types)
    at = next((at for at, column in enumerate(header) if column.upper() == "ID"), 0)
    probes = pd.Index(_tidy_ids(table[at]).to_pandas(), name="ID")
    frame = table.rename_columns(numbered(header)).remove_column(at).to_pandas()
    frame.index = probes
    return frame
