"""A source's batches, with what pooling must know of where each came from."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from geome.errors import GeomeError, name_some
from geome.geo.records import Batch, Origin, Platform
from geome.harmonize.choices import Choice
from geome.io.h5ad import UNNAMED_STUDY, dense_values, text_column

#: Tells the user of something done to their data.
Note = Callable[[str], None]


@dataclass(frozen=True)
class Part:
    """One batch of one source."""

    batch: Batch
    #: The source as the user gave it.
    source: str
    #: Each sample's place in its source.
    positions: NDArray[np.intp]
    from_geo: bool = False
    #: The study is only named after the file.
    named_by_default: bool = False
    #: An AnnData's ``var``.
    var: pd.DataFrame | None = None
    #: The ``uns["geome"]`` of data that were pooled before.
    earlier: dict[str, Any] = field(default_factory=dict)
    #: The study and the platform before the user named them.
    first_names: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """The names by which an option can single this batch out, the most particular first."""
        batch, path = self.batch, Path(self.source)
        both = f"{batch.study}-{batch.platform}"
        return (both, self.source, path.name, *self.first_names, batch.study, batch.platform)

    @property
    def title(self) -> str:
        """What messages call this batch."""
        if self.from_geo and self.batch.platform:
            return f"{self.batch.study} on {self.batch.platform}"
        return self.source

    def keeps_rows(self, ids: str) -> bool:
        """Tell whether the rows are already what these ids ask for."""
        return ids in ("native", self.earlier.get("ids"))

    def changed(self, **changes: Any) -> "Part":
        """Give a copy with some fields of the batch replaced."""
        return replace(self, batch=replace(self.batch, **changes))


def from_batches(batches: list[Batch], source: str, *, from_geo: bool) -> list[Part]:
    """Wrap what a reader gave."""
    ends = np.cumsum([len(batch.samples) for batch in batches])
    return [
        Part(batch, source, np.arange(end - len(batch.samples), end), from_geo, not from_geo)
        for batch, end in zip(batches, ends, strict=True)
    ]


def from_anndata(adata: AnnData, source: str, origin: Origin | None = None) -> list[Part]:
    """Split an AnnData by its ``study`` and ``platform`` columns, if it has them."""
    values = dense_values(adata, source)
    obs = pd.DataFrame(adata.obs, copy=True).rename(columns=str)
    obs.index = pd.Index(obs.index.astype(str), dtype=object).rename(None)
    if obs.index.has_duplicates:
        repeated = name_some(obs.index[obs.index.duplicated()].unique())
        raise GeomeError(f"{source} repeats the sample names {repeated}. Give each its own.")
    probes = pd.Index(adata.var_names.astype(str), dtype=object).rename(None)
    var = pd.DataFrame(adata.var, copy=True).rename(columns=str).set_axis(probes)
    record = adata.uns.get("geome", {})
    origins = (
        origin or Origin(source, hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()),
    )
    cells = {name: text_column(var.reset_index(drop=True), name, "").to_numpy() for name in var}
    annotation = Platform("", pd.DataFrame(cells, index=probes, dtype=object), "", origins[0])
    studies = text_column(obs, "study", Path(source).stem if origin else UNNAMED_STUDY)
    batches = obs.groupby([studies, text_column(obs, "platform", "")], sort=False).indices
    samples = obs.drop(columns=["study", "platform"], errors="ignore")
    return [
        Part(
            Batch(
                study=study,
                platform=platform,
                values=values if len(batches) == 1 else values[rows],
                probes=probes,
                samples=samples.iloc[rows],
                origins=origins,
                organism=str(record.get("organism", "")),
                annotation=annotation,
            ),
            source,
            rows,
            named_by_default="study" not in obs,
            var=var,
            earlier=record if record.get("ids") else {},
        )
        for (study, platform), rows in sorted(batches.items(), key=lambda item: item[1][0])
    ]


def name_studies(parts: list[Part], choice: Choice, note: Note) -> list[Part]:
    """Apply the user's study names, and keep apart the files that only happen to share a name."""
    chosen = [choice.of(part.names) for part in parts]
    owners = _stated_studies(parts)
    named = []
    for part, study in zip(parts, chosen, strict=True):
        first = part.batch.study
        if not study and part.named_by_default and not re.fullmatch(r"GSE\d+", first):
            study = _free_name(part, owners, note)
        named.append(replace(part.changed(study=study or first), first_names=(first,)))
    return named


def _stated_studies(parts: list[Part]) -> dict[str, set[str]]:
    """Give the studies that sources state, each with the checksums of its files."""
    owners: dict[str, set[str]] = {}
    for part in parts:
        if not part.named_by_default:
            files = part.earlier.get("sources", {})
            owners.setdefault(part.batch.study, set()).update(files.get("sha256", ()))
    return owners


def _free_name(part: Part, owners: dict[str, set[str]], note: Note) -> str:
    name, number = part.batch.study, 1
    marks = {part.source, part.batch.origins[0].sha256}
    while not owners.setdefault(name, {part.source}) & marks:
        number += 1
        name = f"{part.batch.study}-{number}"
    if number > 1:
        note(f"{part.source} is the study {name}, since its own name is taken.")
    return name


def name_platforms(parts: list[Part]) -> list[Part]:
    """Make files of one study that list different rows into different batches.

    Files with the same rows stay one batch: they may well hold one class each.
    """
    files: dict[str, list[int]] = {}
    for number, part in enumerate(parts):
        if not part.batch.platform and not part.earlier:
            files.setdefault(part.batch.study, []).append(number)
    named = list(parts)
    for numbers in (numbers for numbers in files.values() if len(numbers) > 1):
        layouts = {number: frozenset(parts[number].batch.probes) for number in numbers}
        names: dict[frozenset[str], str] = {}
        for number, rows in layouts.items():
            name = parts[number].first_names[0]
            names.setdefault(rows, parts[number].source if name in names.values() else name)
        for number, rows in layouts.items() if len(names) > 1 else ():
            named[number] = parts[number].changed(platform=names[rows])
    return named
