"""Tables of probes and their genes: a platform's, or a user's own."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geome import geo
from geome.errors import GeomeError, name_some
from geome.geo.records import Platform
from geome.harmonize.choices import Choices
from geome.harmonize.parts import Part
from geome.io.table import read_sheet

# A wrong platform still matches its vendor's control probes.
_LEAST_MATCHED = 0.05


def is_gpl(platform: str) -> bool:
    """Tell a GEO platform's accession from a name that the user made up."""
    return bool(re.fullmatch(r"GPL\d+", platform))


def matched_rows(probes: pd.Index, listed: pd.Index) -> NDArray[np.intp]:
    """Give each probe's first row in a table, or -1. Letter case is ignored only if it must be.

    >>> matched_rows(pd.Index(["B", "a", "A", "c"]), pd.Index(["a", "A", "b"])).tolist()
    [2, 0, 1, -1]
    """
    first = np.flatnonzero(~listed.duplicated())
    rows = listed[first].get_indexer(probes)
    if (rows < 0).any():
        folded = listed[first].str.upper()
        alone = np.flatnonzero(~folded.duplicated(keep=False))
        loose = folded[alone].get_indexer(probes.str.upper())
        rows = np.where(rows < 0, np.append(alone, -1)[loose], rows)
    return np.append(first, -1)[rows]


def fits(table: Platform, part: Part) -> bool:
    """Tell whether a table is about this batch's rows."""
    rows = matched_rows(part.batch.probes, table.table.index)
    return int((rows >= 0).sum()) > _LEAST_MATCHED * min(len(rows), len(table.table))


def misfit(table: Platform, part: Part) -> str:
    """Say that a table is not about this batch's rows."""
    return (
        f"{table.accession} lists few or none of the rows of {part.title} "
        f"({name_some(part.batch.probes, 3)}). Name their platform, or bring a mapping table."
    )


class ProbeTables:
    """Reads each table once."""

    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        self._read_platform, self._read_sheet = cache(geo.read_platform), cache(read_sheet)
        self._tables: dict[object, Platform] = {}

    def platform(self, name: str, part: Part) -> Platform:
        """Give a platform by its accession or its file."""
        if not geo.is_accession(name):
            return self._read_platform(name)
        if name not in self._tables:
            series, offline = part.first_names[0], self._choices.offline
            try:
                self._tables[name] = geo.fetch_platform(name, series=series, offline=offline)
            except GeomeError as error:
                raise GeomeError(
                    f"Cannot map the probes of {part.title}. {error} If you have the platform's "
                    "file or a mapping table, give that (--platform, --mapping)."
                ) from error
        return self._tables[name]

    def own(self, part: Part) -> Platform | None:
        """Give the columns that stand beside a source's values, if it has any."""
        table = part.batch.annotation
        if not (table or part.from_geo) and self._choices["gene_column"].of(part.names):
            return self.mapping(part.source, part)
        return table if table and len(table.table.columns) else None

    def mapping(self, path: str, part: Part) -> Platform:
        """Give a user's table, keyed by whichever column lists most of the batch's rows."""
        if geo.is_geo_file(path):
            return self._read_platform(path)
        sheet = self._read_sheet(path)
        if sheet.shape[1] < 2:
            raise GeomeError(f"{path} needs a column of probes and a column of their genes.")
        probes = part.batch.probes
        key = max(sheet, key=lambda name: probes.isin([name, *sheet[name]]).sum())
        if (path, key) not in self._tables:
            if key in probes:  # The file has no header, so its first line is a probe's too.
                rows = [sheet.columns.tolist(), *sheet.to_numpy().tolist()]
                sheet = pd.DataFrame(rows, columns=sheet.columns, dtype=object)
            table = sheet.set_index(key).rename_axis(None)
            origin = geo.local_file(path).origin
            self._tables[path, key] = Platform(Path(path).name, table, "", origin)
        return self._tables[path, key]

    def chosen(self, part: Part) -> Platform | None:
        """Give the user's table for this batch. One given for all sources serves those it fits."""
        for option, read in (("mapping", self.mapping), ("platform", self.platform)):
            if name := self._choices[option].named(part.names):
                if not fits(table := read(name, part), part):
                    raise GeomeError(misfit(table, part))
                return table
        return next((table for table in self.given_for_all(part) if fits(table, part)), None)

    def given_for_all(self, part: Part) -> list[Platform]:
        """List the tables given for all sources, bar a platform that this batch is not on."""
        tables = []
        if path := self._choices["mapping"].of(()):
            tables.append(self.mapping(path, part))
        if name := self._choices["platform"].of(()):
            table = self.platform(name, part)
            if part.batch.platform == table.accession or not is_gpl(part.batch.platform):
                tables.append(table)
        return tables
