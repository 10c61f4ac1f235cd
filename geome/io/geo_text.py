"""GEO's text, which SOFT files and series matrices share: its lines, and its tables."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from geome.errors import Damaged, GeomeError, incomplete
from geome.files import decode_text, unzipped
from geome.io.batch import SourceFile, numbered
from geome.io.download import check_is_data
from geome.io.missing import FORMULA_ERRORS, NO_NUMBER

_LONGEST_LINE = 2**27
_CHUNK = 2**18
_AFTER_ROWS = re.compile(
    rb"!\w+_table_(?:begin|end)|\^(?:database|series|platform|sample|dataset|subset)\b", re.I
)
_MISSING = sorted(NO_NUMBER | FORMULA_ERRORS)
_NO_QUOTING = csv.ParseOptions(delimiter="\t", quote_char=False)


class Cursor:
    """A place in a text. Only LF ends a line, because GEO's values can hold a bare CR."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        mark = stream.read(2)
        stream.seek(0)
        if mark in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            stream = io.BytesIO(decode_text(stream.read()).encode())
        self.name = name
        self._stream, self._chunk, self._at = stream, b"", 0
        self._fill()
        self._chunk = self._chunk.removeprefix(codecs.BOM_UTF8).lstrip()
        if b"\n" not in self._chunk:  # Saved by a spreadsheet on an old Mac.
            self._chunk = self._chunk.replace(b"\r", b"\n")
        #: The opening of the text, by which its format is known.
        self.start = self._chunk[:65536]

    def _fill(self) -> bool:
        """Make sure that whole lines are at hand, unless the text has ended."""
        if self._at == len(self._chunk):
            chunk, rest = self._stream.read(_CHUNK), self._stream.readline(_LONGEST_LINE)
            if len(rest) == _LONGEST_LINE:
                raise GeomeError(f"{self.name} is not a GEO file: a line runs past 128 MB.")
            self._chunk, self._at = chunk + rest, 0
        return bool(self._chunk)

    def peek(self) -> bytes:
        """Give the next line without moving on; b"" at the end."""
        self._fill()
        return self._chunk[self._at : self._chunk.find(b"\n", self._at) + 1 or None]

    def line(self) -> bytes:
        """Give the next line with its line end; b"" at the end."""
        line = self.peek()
        self._at += len(line)
        return line

    def filled_line(self) -> bytes:
        """Give the next line that is not blank."""
        while (line := self.line()).isspace():
            pass
        return line

    def take(self, pattern: re.Pattern[bytes]) -> bytes:
        """Give the lines at hand that match, in one step."""
        self._fill()
        taken = found[0] if (found := pattern.match(self._chunk, self._at)) else b""
        self._at += len(taken)
        return taken

    def rows(self) -> bytes:
        """Give the lines up to the next table marker or entity."""
        runs = io.BytesIO()
        while self._fill():
            start = self._at
            self._at = self._find_marker(b"^", self._find_marker(b"!", len(self._chunk)))
            runs.write(memoryview(self._chunk)[start : self._at])
            if self._at < len(self._chunk):
                break
        return runs.getvalue()

    def _find_marker(self, sign: bytes, stop: int) -> int:
        # A search for one rare byte is many times faster than a regular expression.
        chunk, at = self._chunk, self._at
        while (at := chunk.find(sign, at, stop)) >= 0:
            line = at - chunk.endswith(b'"', 0, at)  # Some programs quote every cell.
            if (line == 0 or chunk[line - 1] == ord("\n")) and _AFTER_ROWS.match(chunk, at):
                return line
            at += 1
        return stop

    def skip_rest(self) -> None:
        """Move to the end of the text."""
        while self._fill():
            self._at = len(self._chunk)

    def end_table(self) -> None:
        """Step over the marker that proves a table whole."""
        if not re.match(rb'"?!\w+_table_end', self.line(), re.I):
            raise incomplete(self.name, "a table stops before its end marker")


@contextmanager
def opened(file: SourceFile) -> Iterator[Cursor]:
    """Open a GEO file at its first line."""
    with unzipped(file.path, file.name) as stream:
        cursor = Cursor(stream, file.name)
        check_is_data(cursor.start, file.name)
        yield cursor


def unquote(cell: str) -> str:
    """Remove blanks and one outer pair of quotes."""
    cell = cell.strip()
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def split_header(line: bytes) -> list[str]:
    """Give a table's column names."""
    return [unquote(cell) for cell in decode_text(line).rstrip().split("\t")]


@dataclass(frozen=True)
class TextTable:
    """Tab-separated rows. They are read with quoting off, since stray quotes are common."""

    header: list[str]
    rows: bytes
    #: What messages call the file.
    name: str

    def is_empty(self) -> bool:
        """Say whether there are no rows."""
        return not self.rows or self.rows.isspace()

    def numbers(
        self, ids: int, columns: Sequence[int], *, pad: bool
    ) -> tuple[pa.StringArray, NDArray[np.float64]]:
        """Give the probes in the column ``ids``, and the numbers of ``columns`` x probes.

        With ``pad``, a row may lack its last cells. Between samples, a lost tab would shift values.
        """
        try:
            probes, values = self._parsed_numbers(ids, columns)
        except pa.ArrowInvalid:
            tidy = self._tidy_rows(pad=pad)
            probes = pa.chunked_array([[row[ids] for row in tidy]], pa.string())
            values = np.array([[number(r[at], r[ids], self.name) for r in tidy] for at in columns])
        return tidy_numbers(probes, values)

    def _parsed_numbers(
        self, ids: int, columns: Sequence[int]
    ) -> tuple[pa.ChunkedArray, NDArray[np.float64]]:
        types = {ids: pa.string()} | dict.fromkeys(columns, pa.float64())
        probes, stop = [], 0
        lines = self.rows.count(b"\n")
        values = np.empty((len(columns), lines + (not self.rows.endswith(b"\n"))))
        for block in _parse(self.rows, len(self.header), types):
            if stop + len(block) > values.shape[1]:
                raise pa.ArrowInvalid("A bare CR was taken for the end of a row.")
            numbers = block.remove_column(0).to_tensor(null_to_nan=True, row_major=False)
            values[:, stop : stop + len(block)] = np.asarray(numbers).T
            probes.append(block[0])
            stop += len(block)
        return pa.chunked_array(probes, pa.string()), values[:, :stop]

    def texts(self) -> pd.DataFrame:
        """Give a platform's table: all text, indexed by its ID column."""
        types = dict.fromkeys(range(len(self.header)), pa.string())
        try:
            table = _parse(self.rows, len(self.header), types).read_all()
        except pa.ArrowInvalid:
            tidy = self._tidy_rows(pad=True)
            table = pa.table(
                {str(at): pa.array([r[at] for r in tidy], pa.string()) for at in types}
            )
        return by_probe(table, self.header)

    def _tidy_rows(self, *, pad: bool) -> list[list[str]]:
        """Split rows slowly, forgiving what editors do to them and naming any other fault."""
        tidy, width = [], len(self.header)
        for line in decode_text(self.rows).split("\n"):
            if not line.strip():
                continue
            cells = [cell.strip() for cell in line.replace("\r", " ").split("\t")]
            if any(cells[width:]) or (len(cells) < width and not pad):
                raise Damaged(
                    f"{self.name} is damaged: the row {cells[0][:40]!r} has {len(cells)} cells "
                    f"under {width} headings. Download it again."
                )
            tidy.append(cells[:width] + [""] * (width - len(cells)))
        return tidy


def _parse(rows: bytes, width: int, types: dict[int, pa.DataType]) -> pa.RecordBatchReader:
    names = [str(at) for at in range(width)]
    wanted = {names[at]: kind for at, kind in types.items()}
    # The parser pays for each column of each block, so a wider table gets larger blocks.
    block_size = min(max(2**21, width * 2**13), 2**30)
    return csv.open_csv(
        pa.BufferReader(rows or b"\n"),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size),
        _NO_QUOTING,
        csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), null_values=_MISSING),
    )


def number(cell: str, probe: str, name: str) -> float:
    """Read one cell, in the row of ``probe`` in the file ``name``."""
    cell = unquote(cell)
    try:
        return np.nan if cell in _MISSING else float(cell.replace("_", " "))
    except ValueError:
        raise Damaged(
            f"{name} has {cell[:40]!r} in the row {probe[:40]!r}, where a number such as 1234.5 "
            "belongs. Correct it, or download the file again."
        ) from None


def tidy_numbers(
    ids: pa.ChunkedArray, values: NDArray[np.float64]
) -> tuple[pa.StringArray, NDArray[np.float64]]:
    """Unquote the probes, and drop infinities and a spreadsheet's empty rows."""
    values[np.isinf(values)] = np.nan  # The submitter's log of zero.
    probes = _tidy_ids(ids)
    if pc.any(unnamed := pc.equal(probes, "")).as_py():
        kept = ~(np.asarray(unnamed) & np.isnan(values).all(axis=0))
        return probes.filter(kept), values[:, kept]
    return probes, values


def by_probe(table: pa.Table, header: list[str]) -> pd.DataFrame:
    """Index a platform's columns of text by the one called ID, or else by the first."""
    at = next((at for at, column in enumerate(header) if column.upper() == "ID"), 0)
    frame = table.rename_columns(numbered(header)).remove_column(at).to_pandas()
    frame.index = pd.Index(_tidy_ids(table[at]).to_pandas(), name="ID")
    return frame


def _tidy_ids(column: pa.ChunkedArray) -> pa.StringArray:
    """Do what `unquote` does, to a whole column."""
    ids = pc.ascii_trim_whitespace(column.combine_chunks())
    if not pc.any(quoted := pc.starts_with(ids, '"')).as_py():
        return ids
    inner = pc.ascii_trim_whitespace(pc.utf8_slice_codeunits(ids, 1, -1))
    return pc.if_else(pc.and_(quoted, pc.ends_with(ids, '"')), inner, ids)
