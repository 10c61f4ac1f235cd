"""Walking through GEO's text, gzipped or not, a line or a run of table rows at a time."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from geome.errors import GeomeError
from geome.files import decode_text, unzipped
from geome.geo.faults import Damaged, incomplete, web_page
from geome.geo.records import Origin

LONGEST_LINE = 2**27
_CHUNK = 2**18
_AFTER_ROWS = re.compile(
    rb"!\w+_table_(?:begin|end)|\^(?:database|series|platform|sample|dataset|subset)\b", re.I
)


@dataclass(frozen=True)
class CachedFile:
    """A file on disk, where it came from, and what messages call it."""

    path: Path
    origin: Origin
    name: str


def _starts_with(stream: BinaryIO, *signs: bytes) -> bool:
    start = stream.read(2)
    stream.seek(0)
    return start in signs


class Cursor:
    """A place in a text. Only LF ends a line, because GEO's values can hold a bare CR."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        if _starts_with(stream, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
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
            chunk, rest = self._stream.read(_CHUNK), self._stream.readline(LONGEST_LINE)
            if len(rest) == LONGEST_LINE:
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

    def rows(self) -> Iterator[memoryview]:
        """Give runs of whole lines, up to the next table marker or entity."""
        while self._fill():
            start = self._at
            self._at = self._find_marker(b"^", self._find_marker(b"!", len(self._chunk)))
            stopped = self._at < len(self._chunk)
            yield memoryview(self._chunk)[start : self._at]
            if stopped:
                return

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


def check_is_data(start: bytes, name: str) -> None:
    """Refuse what a failed download leaves behind."""
    if not start:
        raise Damaged(f"{name} is empty. Download it again.")
    if re.match(rb"\s*<", start) and b"<MINiML" not in start:
        raise web_page(name, start)


@contextmanager
def opened(file: CachedFile) -> Iterator[Cursor]:
    """Open a GEO file at its first line."""
    with unzipped(file.path, file.name) as stream:
        cursor = Cursor(stream, file.name)
        check_is_data(cursor.start, file.name)
        yield cursor
