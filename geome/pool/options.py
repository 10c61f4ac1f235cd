"""What the user chose for a fetch. Most options can be set for all sources, or one by one."""

import os
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from anndata import AnnData

from geome.errors import GeomeError, name_some
from geome.files import PathLike
from geome.pool.gene_ids import organism_name
from geome.pool.scale import SCALES

IDS = ("unigene", "entrez", "symbol", "native")

#: One value for every source, or values by a source's name.
PerSource = PathLike | Mapping[PathLike, PathLike] | None


class Option:
    """One option's values. A key is a source, a study or a platform, and may hold ``*``."""

    def __init__(self, name: str, given: PerSource, allowed: Collection[str] = ()) -> None:
        self._name = name
        pairs = given if isinstance(given, Mapping) else {} if given is None else {"*": given}
        self._values = {self._text(key): self._text(value) for key, value in pairs.items()}
        for value in self._values.values():
            _check_among(name, value, allowed)
        #: The value for all sources, or "".
        self.general = self._values.pop("*", "")
        self._unused = set(self._values)

    def _text(self, value: object) -> str:
        if not isinstance(value, str | os.PathLike) or not os.fspath(value).strip():
            raise GeomeError(f"{self._name} takes text, or text for each source, not {value!r}.")
        return os.fspath(value)

    def named(self, batch: AnnData) -> str:
        """Give the value that was chosen for this batch in particular, or ""."""
        source, study, platform = (batch.uns[key] for key in ("source", "study", "platform"))
        first = batch.uns["first_study"]
        return self._find(f"{study}-{platform}", source, Path(source).name, first, study, platform)

    def of(self, batch: AnnData) -> str:
        """Give the value for this batch, or else the one for all sources, or ""."""
        return self.named(batch) or self.general

    def of_file(self, path: str) -> str:
        """Do as `of`, for a file that is yet to be read."""
        name = Path(path).name
        return self._find(path, name, name.partition(".")[0]) or self.general

    def _find(self, *names: str) -> str:
        """Look for the names in turn, and for patterns only after that."""
        known = [name.lower() for name in names if name]
        exact = [key for name in known for key in self._values if key.lower() == name]
        patterns = [k for k in self._values if any(fnmatchcase(n, k.lower()) for n in known)]
        self._unused -= {*exact, *patterns}
        return next((self._values[key] for key in exact + patterns), "")

    def check_keys(self, batches: Iterable[AnnData]) -> None:
        """Refuse a key that has matched nothing, such as a misspelt one."""
        sources = {batch.uns["source"]: self.named(batch) for batch in batches}
        if self._unused:
            raise GeomeError(
                f"{self._name} was given for {name_some(sorted(self._unused))}, but no source, "
                f"study or platform has that name. The sources are {name_some(sources, 10)}."
            )


def _check_among(option: str, value: str, allowed: Collection[str]) -> None:
    if allowed and value not in allowed:
        raise GeomeError(f"{option} must be one of {', '.join(allowed)}, not {value!r}.")


class FetchOptions:
    """The keywords of `geome.fetch`, checked."""

    def __init__(
        self,
        *,
        ids: str,
        offline: bool,
        scale: PerSource,
        platform: PerSource,
        gene_column: PerSource,
        mapping: PerSource,
        study: PerSource,
        genes_in: PerSource,
        signal: PerSource,
        join_chips: bool | str,
        organism: str | None,
    ) -> None:
        _check_among("ids", ids, IDS)
        self.ids, self.offline, self.join_chips = ids, offline, join_chips
        self.organism = organism_name(organism or "")
        self.scale = Option("scale", scale, SCALES)
        self.platform = Option("platform", platform)
        self.gene_column = Option("gene_column", gene_column)
        self.mapping = Option("mapping", mapping)
        self.study = Option("study", study)
        self.genes_in = Option("genes_in", genes_in, ("rows", "columns"))
        self.signal = Option("signal", signal)
        for name, given in (("gene_column", gene_column), ("mapping", mapping)):
            if ids == "native" and given:
                raise GeomeError(f"{name} has no use with native ids. Choose other ids.")

    def of_file(self, path: str) -> dict[str, str]:
        """Give each option's value for a file or folder that is yet to be read."""
        return {name: o.of_file(path) for name, o in vars(self).items() if isinstance(o, Option)}

    def keeps_rows(self, batch: AnnData) -> bool:
        """Tell whether a batch's rows are already what ``ids`` asks for."""
        return self.ids in ("native", batch.uns["earlier"].get("ids"))

    def check_keys(self, batches: list[AnnData]) -> None:
        """Refuse an option that was given for no source that is there."""
        for option in vars(self).values():
            if isinstance(option, Option):
                option.check_keys(batches)
