"""The record of a fetch in ``uns["geome"]``: the files that it used and what it decided."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from anndata import AnnData

from geome.io.batch import Origin
from geome.io.h5ad import FORMAT_VERSION
from geome.progress import log

#: Tells the user of something done to their data.
Note = Callable[[str], None]

_SOURCE_COLUMNS = ["study", "platform", "address", "sha256"]
_DECISION_COLUMNS = [
    *("study", "platform", "samples", "technology", "scale", "scale_by", "floored", "ids"),
    *("annotation", "probes", "mapped", "ambiguous", "unmapped", "genes"),
]


@dataclass
class Provenance:
    """The rows of the tables in ``uns["geome"]``."""

    sources: list[dict[str, Any]] = field(default_factory=list)
    decisions: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: Whatever else earlier records held, such as that the data are simulated.
    earlier: dict[str, Any] = field(default_factory=dict)

    def note(self, text: str) -> None:
        """Tell the user of something done to their data, and keep it."""
        log.warning(text)
        self.notes.append(text)

    def add_files(self, origins: Iterable[Origin], study: str = "", platform: str = "") -> None:
        """Record files that were used."""
        rows = [(study, platform, origin.address, origin.sha256) for origin in origins]
        self.sources += [dict(zip(_SOURCE_COLUMNS, row, strict=True)) for row in rows]

    def carry_over(self, batch: AnnData) -> None:
        """Keep whatever an earlier fetch recorded of a batch's study."""
        earlier, first = batch.uns["earlier"], batch.uns["first_study"]
        self.earlier |= earlier
        self.notes += list(earlier.get("notes", {}).get("note", []))
        present_names = {"": "", first: batch.uns["study"]}
        for name, rows in (("sources", self.sources), ("decisions", self.decisions)):
            found = pd.DataFrame(earlier.get(name)).to_dict("records")
            # If the study was renamed by hand, any of the rows may be its own.
            renamed = all(row.get("study") != first for row in found)
            for row in found:
                study = row.get("study", "")
                if renamed or study in present_names:
                    rows.append(row | {"study": present_names.get(study, study)})

    def technology(self, batch: AnnData) -> str:
        """Give the technology that an earlier fetch recorded for a batch, or ""."""
        place = batch.uns["study"], batch.uns["platform"]
        own = (row for row in self.decisions if (row["study"], row["platform"]) == place)
        return next(own, {}).get("technology", "")

    def as_uns(self, ids: str, organism: str) -> dict[str, Any]:
        """Give ``uns["geome"]``."""
        gene_tables_last = sorted(self.sources, key=lambda row: not row["study"])
        sources = pd.DataFrame(gene_tables_last, columns=_SOURCE_COLUMNS)
        decisions = pd.DataFrame(self.decisions, columns=_DECISION_COLUMNS)
        return self.earlier | {
            "format_version": FORMAT_VERSION,
            "ids": ids,
            "organism": organism,
            "sources": sources.drop_duplicates(ignore_index=True),
            "decisions": decisions.drop_duplicates(ignore_index=True),
            "notes": pd.DataFrame({"note": list(dict.fromkeys(self.notes))}, dtype=object),
        }
