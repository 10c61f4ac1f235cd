"""Telling the kinds of source apart, and opening each."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from geome import geo
from geome.bioc.saved import R_SUFFIXES, read_experiments
from geome.errors import GeomeError
from geome.files import local_path
from geome.harmonize.choices import Choice
from geome.harmonize.parts import Part, from_anndata, from_batches
from geome.io.h5ad import read_pooled, with_name
from geome.io.table import read_table

_PARALLEL_SOURCES = 4


def open_sources(sources: list[object], genes_in: Choice, *, offline: bool) -> list[Part]:
    """Open the sources, downloading side by side. One that is given twice is opened once."""
    distinct: dict[object, object] = {}
    for source in sources:
        distinct.setdefault(_identity(source), source)
    if not distinct:
        raise GeomeError("Give at least one source: an accession such as GSE2280, or a file.")

    def open_one(number: int, source: object) -> list[Part]:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"source {number}"
        return _open(source, name, genes_in, offline=offline)

    numbered = dict(enumerate(distinct.values(), 1))
    remote = {number: source for number, source in numbered.items() if geo.is_accession(source)}
    # Files come first, so that a fault in one shows before any download.
    opened = {n: open_one(n, source) for n, source in numbered.items() if n not in remote}
    with ThreadPoolExecutor(_PARALLEL_SOURCES) as pool:
        opened |= zip(remote, pool.map(open_one, remote, remote.values()), strict=True)
    return [part for number in numbered for part in opened[number]]


def _identity(source: object) -> object:
    """Give what two mentions of one source have in common. Refuse a missing file at once."""
    if not isinstance(source, str | os.PathLike):
        return id(source)
    if geo.is_accession(source):
        return str(source).strip().upper()
    path = local_path(source)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        cause = "is a folder" if os.path.isdir(path) else "does not exist"  # noqa: PTH112
        raise GeomeError(f"{source} {cause}. Give a file, or an accession such as GSE2280.")
    return path.resolve()


def _open(source: object, name: str, genes_in: Choice, *, offline: bool) -> list[Part]:
    if isinstance(source, AnnData):
        return from_anndata(with_name(source)[0], name)
    if geo.is_geoparse(source):
        return from_batches(geo.from_geoparse(source), name, from_geo=True)
    if not isinstance(source, str | os.PathLike):
        raise GeomeError(
            f"A {type(source).__name__} is not a source. Give accessions, files, AnnData or "
            "GEOparse objects."
        )
    if geo.is_accession(source):
        return from_batches(geo.fetch_batches(name, offline=offline), name, from_geo=True)
    path = local_path(name)
    if path.suffix.lower() == ".h5ad":
        return from_anndata(read_pooled(path), name, geo.local_file(path).origin)
    if path.suffix.lower() in R_SUFFIXES:
        return _open_r_file(path, name)
    if geo.is_geo_file(path):
        return from_batches(geo.read_batches(path), name, from_geo=True)
    axis = genes_in.of((name, path.name, path.name.partition(".")[0])) or None
    table = read_table(path, genes_in=axis)
    uns, var = table.uns, pd.DataFrame(table.var)
    beside = None if var.empty else geo.Platform("", var, "", uns["origins"][0])
    batch = geo.Batch(
        uns["study"],
        "",
        np.asarray(table.X),
        var.index,
        table.obs,
        uns["origins"],
        annotation=beside,
    )
    return from_batches([batch], name, from_geo=False)


def _open_r_file(path: Path, name: str) -> list[Part]:
    origin = geo.local_file(path).origin
    parts: list[Part] = []
    for adata in read_experiments(path):
        start = sum(len(part.positions) for part in parts)
        found = from_anndata(adata, name, origin)
        parts += [replace(part, positions=start + part.positions) for part in found]
    return parts
