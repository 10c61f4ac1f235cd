"""What the user chose for a fetch. Most choices can be made for all sources, or one by one."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from geome.errors import GeomeError, name_some
from geome.files import PathLike
from geome.harmonize.species import organism_name
from geome.pool.scale import SCALES

IDS = ("unigene", "entrez", "symbol", "native")

#: One value for every source, or values by a source's name.
PerSource = PathLike | Mapping[PathLike, PathLike] | None


class Choice:
    """One option's values. A key is a source, a study or a platform, and may hold ``*``."""

    def __init__(self, option: str, given: PerSource, allowed: Iterable[str] = ()) -> None:
        self.option = option
        pairs = given if isinstance(given, Mapping) else {} if given is None else {"*": given}
        self._values = {self._text(key): self._text(value) for key, value in pairs.items()}
        self._unused = set(self._values) - {"*"}
        for value in self._values.values():
            check_among(option, value, list(allowed))

    def _text(self, value: object) -> str:
        if not isinstance(value, str | os.PathLike) or not os.fspath(value).strip():
            raise GeomeError(f"{self.option} takes text, or text for each source, not {value!r}.")
        return os.fspath(value)

    def named(self, names: Iterable[str]) -> str:
        """Give the value that was chosen for one of these names in particular, or ""."""
        known = [name.lower() for name in names if name]
        exact = [key for name in known for key in self._values if key.lower() == name]
        patterns = [k for k in self._values if any(fnmatchcase(n, k.lower()) for n in known)]
        keys = [key for key in exact + patterns if key != "*"]
        self._unused -= set(keys)
        return self._values[keys[0]] if keys else ""

    def of(self, names: Iterable[str]) -> str:
        """Give the value for these names, or else the one for all sources, or ""."""
        return self.named(names) or self._values.get("*", "")

    def check_used(self, names: Iterable[str]) -> None:
        """Refuse a key that matched nothing, such as a misspelt one."""
        if self._unused:
            raise GeomeError(
                f"{self.option} was given for {name_some(sorted(self._unused))}, but no source, "
                f"study or platform has that name. The sources are {name_some(names, 10)}."
            )


def check_among(option: str, value: str, allowed: list[str]) -> None:
    """Refuse a value that is not among those allowed, if any are listed."""
    if allowed and value not in allowed:
        raise GeomeError(f"{option} must be one of {', '.join(allowed)}, not {value!r}.")


@dataclass
class Choices:
    """The keywords of `geome.fetch`, checked."""

    ids: str
    offline: bool
    organism: str
    join_chips: bool | str
    per_source: dict[str, PerSource]
    by_option: dict[str, Choice] = field(init=False)

    def __post_init__(self) -> None:
        check_among("ids", self.ids, list(IDS))
        self.organism = organism_name(self.organism)
        allowed: dict[str, Iterable[str]] = {"scale": SCALES, "genes_in": ("rows", "columns")}
        self.by_option = {
            option: Choice(option, given, allowed.get(option, ()))
            for option, given in self.per_source.items()
        }
        for option in ("gene_column", "mapping"):
            if self.ids == "native" and self.per_source[option]:
                raise GeomeError(f"{option} has no use with native ids. Choose other ids.")

    def __getitem__(self, option: str) -> Choice:
        return self.by_option[option]
