"""The record of a fetch in ``uns["geome"]``: the files that it used and what it decided."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from geome.errors import name_some
from geome.geo.records import Origin
from geome.harmonize.genes.annotating import OWN_ROWS, Annotation
from geome.harmonize.genes.gene_ids import is_date
from geome.harmonize.genes.gene_tables import NoTableError
from geome.harmonize.genes.placing import NO_GENE
from geome.harmonize.parts import Part
from geome.io.h5ad import FORMAT_VERSION
from geome.progress import log

_SOURCE_COLUMNS = ["study", "platform", "address", "sha256"]
_DECISION_COLUMNS = [
    *("study", "platform", "samples", "scale", "scale_by", "floored", "ids", "annotation"),
    *("probes", "mapped", "ambiguous", "unmapped", "genes"),
]


@dataclass
class Record:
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

    def add_files(self, study: str, platform: str, origins: tuple[Origin, ...]) -> None:
        """Note files that were used."""
        rows = [(study, platform, origin.address, origin.sha256) for origin in origins]
        self.sources += [dict(zip(_SOURCE_COLUMNS, row, strict=True)) for row in rows]

    def add_batch(self, part: Part, genes: Annotation | None, decision: dict[str, Any]) -> None:
        """Note a batch, after anything that an earlier fetch noted of its study."""
        self._carry_over(part)
        if part.earlier and not genes:
            return
        origins = (() if part.earlier else part.batch.origins) + (genes.origins if genes else ())
        self.add_files(part.batch.study, part.batch.platform, origins)
        for text in [*_spoilt_symbols(part, genes), *_missing_tables(genes)] if genes else []:
            self.note(f"{part.title}: {text}")
        self.decisions.append(decision)

    def _carry_over(self, part: Part) -> None:
        self.earlier |= part.earlier
        self.notes += list(part.earlier.get("notes", {}).get("note", []))
        present_names = {"": "", part.first_names[0]: part.batch.study}
        for name, rows in (("sources", self.sources), ("decisions", self.decisions)):
            found = pd.DataFrame(part.earlier.get(name)).to_dict("records")
            # If the study was renamed by hand, any of the rows may be its own.
            renamed = all(row.get("study") != part.first_names[0] for row in found)
            for row in found:
                study = row.get("study", "")
                if renamed or study in present_names:
                    rows.append(row | {"study": present_names.get(study, study)})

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


def _spoilt_symbols(part: Part, genes: Annotation) -> list[str]:
    if genes.basis != OWN_ROWS:
        return []
    rows = part.batch.probes
    # Saved as a number, a date since 2000 is a count of days from 36526 on.
    counts_of_days = range(36526, 55000) if rows.str.isdecimal().mean() < 0.5 else ()
    dates = [
        name
        for name in rows[genes.columns == NO_GENE].unique()
        if is_date(name) or (name.isdecimal() and int(name) in counts_of_days)
    ]
    if not dates:
        return []
    return [
        f"Left out {name_some(dates, 30)}: a spreadsheet turned these gene symbols into dates "
        "(MARCH1 into 1-Mar, SEPT2 into 2-Sep). Type the symbols back as text to keep them."
    ]


def _missing_tables(genes: Annotation) -> list[str]:
    causes = dict.fromkeys(str(e) for e in genes.missed if not isinstance(e, NoTableError))
    return [f"Some ids were not looked up. {cause}" for cause in causes]
