"""A batch: one study on one platform, as an AnnData. Every reader gives these, made here."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from geome.errors import GeomeError


@dataclass(frozen=True)
class Origin:
    """Where a file came from: an address or a path, and the SHA-256 of its bytes."""

    address: str
    sha256: str


@dataclass(frozen=True)
class Platform:
    """A table of probes and what is known of each."""

    accession: str
    #: Indexed by probe id. Every cell is text, "" when empty. A repeated column name gains ".1".
    table: pd.DataFrame
    #: Such as "Homo sapiens"; "" when not stated.
    organism: str
    origin: Origin


def new_batch(
    values: NDArray[np.float64],
    samples: pd.DataFrame,
    probes: pd.DataFrame,
    *,
    study: str,
    origins: Iterable[Origin],
    platform: str = "",
    organism: str = "",
    channels: int = 1,
    value_type: str = "",
    platform_table: Platform | None = None,
) -> AnnData:
    """Make a batch. The keywords become its ``uns``, and the values are not copied.

    Parameters
    ----------
    values
        ``X``: samples x probes as submitted, NaN where missing.
    samples
        ``obs``: what the source says of each sample, indexed by unique text ids.
    probes
        ``var``: the columns that stand beside the values, indexed by text ids, which may repeat.
    study
        The study's name. A user's file gives its own name, without extensions.
    origins
        The files that were read.
    platform
        A GPL accession, if stated.
    organism
        Such as "Homo sapiens", if stated.
    channels
        2 for a two-colour array.
    value_type
        The source's own word for its values, if it has one: a DataSet's "log2 ratio", or a
        pipeline's "counts" or "tpm".
    platform_table
        The platform's whole table, if the same file held it.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")
        batch = AnnData(np.asarray(values, np.float64), obs=_by_id(samples), var=_by_id(probes))
    batch.uns.update(
        study=study,
        origins=tuple(origins),
        platform=platform,
        organism=organism,
        channels=channels,
        value_type=value_type,
        platform_table=platform_table,
    )
    return batch


def _by_id(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(pd.Index(table.index, dtype=object).rename(None))


def sha256_of(path: Path) -> str:
    """Hash a file's bytes."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def file_origin(path: Path) -> Origin:
    """Give the origin of a user's file."""
    try:
        return Origin(str(path.absolute()), sha256_of(path))
    except OSError as error:
        raise GeomeError(f"Cannot read {path}: {error.strerror or error}.") from error


def numbered(names: list[str]) -> list[str]:
    """Tell repeated column names apart.

    >>> numbered(["a", "a.1", "a"])
    ['a', 'a.1', 'a.2']
    """
    unique: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for name in names:
        free = name
        while free in unique:
            repeats[name] += 1
            free = f"{name}.{repeats[name]}"
        unique[free] = None
    return list(unique)
