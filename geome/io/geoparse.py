"""GEOparse's objects as sources. They are read as the entities of a SOFT file."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData
from numpy.typing import NDArray

from geome.errors import GeomeError
from geome.io.batch import Origin
from geome.io.geo_samples import Entity, usable_batches
from geome.io.geo_text import by_probe, number, tidy_numbers
from geome.io.soft import EntityTable, read_soft


def is_geoparse(obj: object) -> bool:
    """Say whether this is one of GEOparse's objects."""
    return any(kind.__module__.partition(".")[0] == "GEOparse" for kind in type(obj).__mro__)


def from_geoparse(obj: Any) -> list[AnnData]:
    """Give the batches of a GEOparse GSE, GDS or GSM."""
    name = f"The GEOparse object {obj.name}"
    if hasattr(obj, "gsms") and not obj.gsms:
        raise GeomeError(
            f"{name} has no samples. GEOparse reads a series matrix or a failed download as an "
            "empty series, so give the accession or the file itself."
        )
    address = f"GEOparse:{obj.name}"
    batches = read_soft(_entities(obj, name), Origin(address, ""), name, str(obj.name))
    for batch in batches:  # There is no file to hash, so the values stand for it.
        batch.uns["origins"] = (Origin(address, hashlib.sha256(batch.X.tobytes()).hexdigest()),)
    return usable_batches(batches, name)


def _entities(obj: Any, name: str) -> Iterator[tuple[Entity, EntityTable | None]]:
    if hasattr(obj, "subsets"):
        records = [("dataset", obj), *(("subset", subset) for subset in obj.subsets.values())]
    else:
        records = [] if obj.geotype == "SAMPLE" else [(str(obj.geotype).lower(), obj)]
        records += [("platform", gpl) for gpl in getattr(obj, "gpls", {}).values()]
        records += [("sample", gsm) for gsm in getattr(obj, "gsms", {obj.name: obj}).values()]
    for kind, record in records:
        entity = Entity(kind, str(record.name))
        for key, values in record.metadata.items():
            for value in values:
                entity.add(key.lower(), str(value).strip())
        if kind == "dataset":
            entity.notes = record.columns["description"].dropna().astype(str).to_dict()
        frame = getattr(record, "table", pd.DataFrame())
        yield entity, None if frame.empty else _ParsedTable(frame, name)


@dataclass(frozen=True)
class _ParsedTable:
    """An `EntityTable` that GEOparse has read with pandas."""

    frame: pd.DataFrame
    name: str

    @property
    def header(self) -> list[str]:
        return [str(column) for column in self.frame.columns]

    def is_empty(self) -> bool:
        return self.frame.empty

    def numbers(
        self, ids: int, columns: Sequence[int], *, pad: bool
    ) -> tuple[pa.StringArray, NDArray[np.float64]]:
        probes = _as_text(self.frame.iloc[:, ids])
        values = [self._floats(self.frame.iloc[:, at], probes) for at in columns]
        return tidy_numbers(probes, np.array(values, np.float64))

    def _floats(self, column: pd.Series, probes: pa.ChunkedArray) -> Any:
        if pd.api.types.is_numeric_dtype(column):
            return column.to_numpy(np.float64)
        cells = zip(_as_text(column).to_pylist(), probes.to_pylist(), strict=True)
        return [number(cell, probe, self.name) for cell, probe in cells]

    def texts(self) -> pd.DataFrame:
        columns = [_as_text(column) for _, column in self.frame.items()]
        return by_probe(pa.table(columns, self.header), self.header)


def _as_text(column: pd.Series) -> pa.ChunkedArray:
    """Undo what pandas did: Entrez 101 became 101.0, and the probe NA became missing."""
    plain = column if pd.api.types.is_numeric_dtype(column) else column.astype("string")
    missing = "NA" if column.name in ("ID", "ID_REF") else ""
    return pa.chunked_array(pa.array(plain).cast(pa.string()).fill_null(missing))
