"""R's vectors, matrices and data frames to and from pandas and NumPy, with every NA kept.

The converters of reticulate and rpy2 turn NA into ordinary values, so only bytes go through them.
The layout is that of ``serialize(x, NULL, xdr = FALSE, version = 2)``: see "R Internals", 1.8.
"""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geome.errors import GeomeError
from geome.files import decode_text

#: reticulate counts the bytes of a raw vector in 32 bits.
MOST_BYTES = 2**31 - 1

_INTEGER, _TWO_INTEGERS = struct.Struct("=i"), struct.Struct("=2i")
_HEADER = b"B\n" + struct.pack("=3i", 2, 0x040200, 0x020300)
_SYMBOL, _PAIR, _TEXT, _NULL, _REFERENCE = 1, 2, 9, 254, 255
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG = 1 << 8, 1 << 9, 1 << 10
_LATIN_1, _UTF_8 = 1 << 14, 1 << 15

_NA_INTEGER = -(2**31)
# R's NA is a NaN whose low bits are 1954. Python has one NaN, and it means NA. So that R's other
# NaN comes back as itself, it has low bits of its own while it is in Python.
_NA_MARK, _NAN_MARK = 1954, 1955
_NA_BITS, _NAN_BITS = 0x7FF0 << 48 | _NA_MARK, 0x7FF8 << 48
_SECONDS_A_DAY = 86_400


class Kind(IntEnum):
    """R's numbers for its types of vector."""

    LOGICAL = 10
    INTEGER = 13
    DOUBLE = 14
    CHARACTER = 16
    LIST = 19
    RAW = 24


_DTYPES = {Kind.LOGICAL: "i4", Kind.INTEGER: "i4", Kind.DOUBLE: "f8", Kind.RAW: "u1"}


@dataclass(frozen=True)
class Vector:
    """An R vector. R's NULL is None."""

    kind: Kind
    #: An array of R's own bit patterns; or a list of text (None for NA), or of vectors.
    cells: Any
    attributes: dict[str, "Vector"] = field(default_factory=dict)

    def attribute(self, name: str) -> Any:
        """Give an attribute's cells, or an empty list."""
        return self.attributes[name].cells if name in self.attributes else []


def unserialize(data: Any) -> Vector | None:
    """Read what R serialized. The arrays are views of `data`."""
    return _Reader(memoryview(data).cast("B")).item()


def serialize(vector: Vector | None) -> bytearray:
    """Write what R can unserialize.

    >>> unserialize(serialize(Vector(Kind.CHARACTER, ["NA", None, "µ"]))).cells
    ['NA', None, 'µ']
    """
    chunks = [_HEADER]
    _write(vector, chunks)
    if (size := sum(map(len, chunks))) > MOST_BYTES:
        raise GeomeError(
            f"The result takes {size / 1e9:.1f} GB, and at most 2 GB can pass to R at once. "
            "Use fewer samples or genes."
        )
    return bytearray().join(chunks)


class _Reader:
    def __init__(self, data: memoryview) -> None:
        self._data, self._at = data, len(_HEADER)
        self._symbols: list[str] = []

    def item(self) -> Vector | None:
        flags = self._integer()
        if flags == _NULL:
            return None
        if flags & 255 not in list(Kind):
            raise GeomeError(
                "geome cannot take a function, a formula or another such object from R. "
                "Give data, numbers or text."
            )
        kind = Kind(flags & 255)
        cells = self._cells(kind, self._integer())
        return Vector(kind, cells, self._attributes() if flags & _HAS_ATTRIBUTES else {})

    def _integer(self) -> int:
        self._at += 4
        return _INTEGER.unpack_from(self._data, self._at - 4)[0]

    def _cells(self, kind: Kind, count: int) -> Any:
        if kind not in _DTYPES:
            read = self.item if kind == Kind.LIST else self._text
            return [read() for _ in range(count)]
        cells = np.frombuffer(self._data, _DTYPES[kind], count, self._at)
        self._at += cells.nbytes
        return cells

    def _text(self) -> str | None:
        flags, size = _TWO_INTEGERS.unpack_from(self._data, self._at)
        start = self._at = self._at + 8
        if size < 0:
            return None
        self._at += size
        text = self._data[start : self._at]
        try:
            # What R marks as Latin-1, it takes for the Windows superset.
            return str(text, "cp1252" if flags & _LATIN_1 else "utf-8")
        except UnicodeDecodeError:
            return decode_text(bytes(text))

    def _attributes(self) -> dict[str, Any]:
        attributes = {}
        while self._integer() != _NULL:
            name = self._symbol()
            attributes[name] = self.item()
        return attributes

    def _symbol(self) -> str:
        flags = self._integer()
        if flags & 255 == _REFERENCE:
            return self._symbols[(flags >> 8) - 1]
        self._symbols.append(self._text() or "")
        return self._symbols[-1]


def _write(vector: Vector | None, chunks: list[Any]) -> None:
    if vector is None:
        chunks.append(_INTEGER.pack(_NULL))
        return
    flags = _HAS_ATTRIBUTES * bool(vector.attributes) | _IS_OBJECT * ("class" in vector.attributes)
    chunks.append(_TWO_INTEGERS.pack(vector.kind | flags, len(vector.cells)))
    if vector.kind == Kind.LIST:
        for cell in vector.cells:
            _write(cell, chunks)
    elif vector.kind == Kind.CHARACTER:
        chunks.extend(map(_text_bytes, vector.cells))
    else:
        chunks.append(np.ascontiguousarray(vector.cells, _DTYPES[vector.kind]).view("u1").data)
    for name, value in vector.attributes.items():
        chunks.append(_TWO_INTEGERS.pack(_PAIR | _HAS_TAG, _SYMBOL) + _text_bytes(name))
        _write(value, chunks)
    if vector.attributes:
        _write(None, chunks)


def _text_bytes(text: str | None) -> bytes:
    if text is None:
        return _TWO_INTEGERS.pack(_TEXT, -1)
    # R's text cannot hold a zero byte.
    encoded = text.replace("\0", " ").encode(errors="replace")
    return _TWO_INTEGERS.pack(_TEXT | _UTF_8, len(encoded)) + encoded


def from_r(vector: Vector | None) -> Any:
    """Give a DataFrame, a dict or list, a matrix (transposed), bytes, or else a Series."""
    if vector is None:
        return None
    names = vector.attribute("names")
    if vector.kind == Kind.RAW:
        return vector.cells.data
    if "data.frame" in vector.attribute("class"):
        return _from_frame(vector)
    if vector.kind == Kind.LIST:
        items = [from_r(cell) for cell in vector.cells]
        return dict(zip(names, items, strict=True)) if names else items
    if vector.kind == Kind.DOUBLE and len(shape := vector.attribute("dim")) == 2:
        return _from_doubles(vector.cells).reshape(shape[::-1])
    return _series(vector, pd.Index(names, dtype=object) if names else None)


def plain(value: Any) -> Any:
    """Turn the vectors that `from_r` gave into lists, and those of length one into scalars."""
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if not isinstance(value, pd.Series):
        return value
    return value.tolist()[0] if len(value) == 1 else value.tolist()


def to_r(value: Any) -> Vector | None:
    """Reverse `from_r`. A scalar, or a list of scalars, becomes a vector."""
    if value is None or isinstance(value, Vector):
        return value
    if isinstance(value, bytes):
        return Vector(Kind.RAW, np.frombuffer(value, np.uint8))
    if isinstance(value, pd.DataFrame):
        return _to_frame(value)
    if isinstance(value, Mapping):
        return Vector(Kind.LIST, list(map(to_r, value.values())), {"names": _texts(value)})
    if isinstance(value, np.ndarray) and value.ndim == 2:
        shape = Vector(Kind.INTEGER, np.array(value.shape[::-1]))
        return replace(_to_doubles(value.ravel()), attributes={"dim": shape})
    if isinstance(value, pd.Series):
        column = _to_column(value)
        names = {} if isinstance(value.index, pd.RangeIndex) else {"names": _texts(value.index)}
        return replace(column, attributes=column.attributes | names)
    items = list(value) if isinstance(value, list | tuple | np.ndarray | pd.Index) else [value]
    if any(isinstance(item, Mapping | list | tuple | pd.DataFrame) for item in items):
        return Vector(Kind.LIST, list(map(to_r, items)))
    return _to_column(pd.Series(items, dtype=object))


def _series(vector: Vector, index: pd.Index | None) -> pd.Series:
    column = _from_column(vector)
    return pd.Series(column, index, dtype=column.dtype)


def _from_frame(vector: Vector) -> pd.DataFrame:
    rows = vector.attribute("row.names")
    # R writes the row names 1 to n as NA and n.
    count = abs(int(rows[1])) if len(rows) == 2 and rows[0] == _NA_INTEGER else len(rows)
    index = pd.Index(rows, dtype=object) if isinstance(rows, list) else pd.RangeIndex(count)
    columns = {number: _series(cell, index) for number, cell in enumerate(vector.cells)}
    names = pd.Index(vector.attribute("names"), dtype=object)
    return pd.DataFrame(columns, index).set_axis(names, axis=1)


def _from_column(vector: Vector) -> Any:
    classes, cells = vector.attribute("class"), vector.cells
    if vector.kind == Kind.CHARACTER:
        return np.array(cells, dtype=object)
    if "factor" in classes:
        levels = pd.Index(vector.attribute("levels"), dtype=object)
        return pd.Categorical.from_codes(np.maximum(cells, 0) - 1, levels, "ordered" in classes)
    if "Date" in classes:
        return pd.to_datetime(_from_doubles(cells) * _SECONDS_A_DAY, unit="s").array
    if "POSIXct" in classes:
        times = pd.to_datetime(_from_doubles(cells), unit="s", utc=True)
        return times.tz_convert([*vector.attribute("tzone"), ""][0] or "UTC").array
    if vector.kind == Kind.DOUBLE:
        return _from_doubles(cells)
    missing = cells == _NA_INTEGER
    if vector.kind == Kind.LOGICAL:
        return pd.arrays.BooleanArray(cells != 0, missing) if missing.any() else cells != 0
    return pd.arrays.IntegerArray(cells.copy(), missing) if missing.any() else cells.copy()


def _from_doubles(cells: NDArray[np.float64]) -> NDArray[np.float64]:
    return _renamed_nans(cells, _NA_MARK, (_NAN_BITS, _NAN_BITS | _NAN_MARK))


def _to_doubles(cells: NDArray[np.float64]) -> Vector:
    return Vector(Kind.DOUBLE, _renamed_nans(cells, _NAN_MARK, (_NAN_BITS, _NA_BITS)))


def _renamed_nans(cells: NDArray[Any], mark: int, bits: tuple[int, int]) -> NDArray[np.float64]:
    """Copy numbers, giving a NaN the first bits if it has the mark, and else the second."""
    values = np.array(cells, np.float64)
    patterns, gaps = values.view(np.int64), np.isnan(values)
    patterns[gaps] = np.where(patterns[gaps] & 0xFFFFFFFF == mark, *bits)
    return values


def _to_frame(table: pd.DataFrame) -> Vector:
    if isinstance(table.index, pd.RangeIndex) or not len(table):
        rows = Vector(Kind.INTEGER, np.array([_NA_INTEGER, -len(table)] if len(table) else []))
    else:
        rows = _texts(table.index)
    attributes = {"names": _texts(table), "class": _texts(["data.frame"]), "row.names": rows}
    return Vector(Kind.LIST, [_to_column(column) for _, column in table.items()], attributes)


def _to_column(column: pd.Series) -> Vector:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, classes = column.cat.codes.to_numpy(np.int32), ["ordered"] * column.cat.ordered
        attributes = {
            "levels": _texts(column.cat.categories),
            "class": _texts([*classes, "factor"]),
        }
        return Vector(Kind.INTEGER, np.where(codes < 0, _NA_INTEGER, codes + 1), attributes)
    if pd.api.types.is_datetime64_any_dtype(column):
        return _to_times(column)
    # Pooling leaves numbers and booleans as objects in a column that only some studies have.
    found = pd.api.types.infer_dtype(column, skipna=True)
    if found not in ("boolean", "integer", "floating", "mixed-integer-float"):
        return _texts(column)
    if column.dtype.kind == "f" and isinstance(column.dtype, np.dtype):
        return _to_doubles(column.to_numpy())
    numbers = column.to_numpy(np.float64, na_value=np.nan)
    if found == "boolean" or (found == "integer" and not (abs(numbers) >= -_NA_INTEGER).any()):
        kind = Kind.LOGICAL if found == "boolean" else Kind.INTEGER
        return Vector(kind, np.nan_to_num(numbers, nan=_NA_INTEGER).astype(np.int32))
    # A column of nothing but NaN objects is text that is missing throughout.
    return (
        _texts(column) if column.dtype == object and column.isna().all() else _to_doubles(numbers)
    )


def _to_times(column: pd.Series) -> Vector:
    zone = column.dt.tz
    seconds = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    if zone is None and not (seconds.dropna() % _SECONDS_A_DAY).any():
        days = _to_doubles(seconds.to_numpy() / _SECONDS_A_DAY)
        return replace(days, attributes={"class": _texts(["Date"])})
    attributes = {"class": _texts(["POSIXct", "POSIXt"]), "tzone": _texts([zone or "UTC"])}
    return replace(_to_doubles(seconds.to_numpy()), attributes=attributes)


def _texts(cells: Iterable[Any]) -> Vector:
    texts = [c if type(c) is str else None if pd.isna(c) is True else str(c) for c in cells]
    return Vector(Kind.CHARACTER, texts)
