"""Series, DataSets, platforms and bulk files by name, from the cache or from NCBI."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from geome.errors import GeomeError
from geome.files import decode_text, unzipped
from geome.geo.accessions import (
    Remote,
    family_file,
    is_accession,
    matrix_names,
    record_file,
    record_query,
    tidy_accession,
)
from geome.geo.batches import Reading, make_batches
from geome.geo.cache import fetch
from geome.geo.faults import (
    Damaged,
    NotCached,
    NotOnServer,
    Unavailable,
    Unreachable,
    WebPage,
    incomplete,
    not_cached,
)
from geome.geo.lines import CachedFile, check_is_data, opened
from geome.geo.matrix import read_head
from geome.geo.reading import find_platform, read_file
from geome.geo.records import Batch, Platform
from geome.geo.samples import other_assay

T = TypeVar("T")


def fetch_batches(accession: str, *, offline: bool = False) -> list[Batch]:
    """Fetch a series or a DataSet: a batch for each of its expression-array platforms.

    A SuperSeries is one study, since its SubSeries tend to share a laboratory and patients.
    A DataSet belongs to the study of the series that it was curated from.
    """
    accession = tidy_accession(accession)
    if accession.startswith(("GPL", "GSM")):
        kind = "a platform" if accession.startswith("GPL") else "one sample"
        raise GeomeError(
            f"{accession} is {kind}, not a study. Give a series (GSE) or DataSet (GDS)."
        )
    if accession.startswith("GDS"):
        routes = [partial(_soft, record_file(accession, "soft", f"{accession}.soft.gz"))]
    else:
        routes = [partial(_matrices, accession), partial(_soft, family_file(accession))]
    try:
        readings = _first_of(routes, accession, offline=offline, stop_at=(Unreachable, WebPage))
    except NotOnServer as error:
        raise _why_absent(accession) from error
    return make_batches(readings, accession)


def _first_of(
    routes: Sequence[Callable[..., T]],
    name: str,
    *,
    offline: bool,
    stop_at: tuple[type[Unavailable], ...] = (),
) -> T:
    """Take the first route that the cache can serve, or else the first that the server can."""
    for route in routes:
        try:
            return route(offline=True)
        except Unavailable:
            continue
    if offline:
        raise not_cached(name)
    failures: list[GeomeError] = []
    for route in routes:
        try:
            return route(offline=False)
        except stop_at:
            raise
        except (Unavailable, Damaged) as error:
            failures.append(error)
    raise next((error for error in failures if not isinstance(error, NotOnServer)), failures[0])


def _why_absent(accession: str) -> GeomeError:
    """Ask acc.cgi, since the file host treats private, deleted and unknown records alike."""
    if accession.startswith("GDS"):
        return NotOnServer(f"{accession} was not found: GEO has no such DataSet.")

    unfiled = GeomeError(f"{accession} is public, but GEO has no files for it yet. Try later.")

    def read_record(file: CachedFile) -> None:
        with opened(file):
            raise unfiled  # Raised, so that the record is never cached.

    try:
        fetch(record_query(accession, "brief"), read_record, offline=False)
    except GeomeError as error:
        if error is unfiled or isinstance(error, WebPage):
            return error
    return NotOnServer(f"{accession} was not found among GEO's public series. Check its spelling.")


def _soft(remote: Remote, *, offline: bool) -> list[Reading]:
    return [fetch(remote, read_file, offline=offline)]


def _read_listing(series: str, file: CachedFile) -> list[str]:
    page = file.path.read_bytes()
    names = matrix_names(series, decode_text(page))
    if not names and not re.search(rb"index of|listing", page, re.I):
        check_is_data(page, series)
    if not names:
        raise NotOnServer(f"{series} has no series matrix.")
    if b"<html" in page.lower() and b"</html>" not in page.lower():
        raise incomplete(f"The list of the files of {series}", "it stops early")
    return names


def _matrices(series: str, *, offline: bool) -> list[Reading]:
    try:
        names = fetch(
            record_file(series, "matrix"), partial(_read_listing, series), offline=offline
        )
    except (Unreachable, WebPage):
        raise
    except (Unavailable, Damaged):  # Only a series on one platform has a file of this name.
        names = [f"{series}_series_matrix.txt.gz"]
    get = partial(fetch, read=read_file, offline=offline, enough=_is_other_assay)
    remotes = [record_file(series, "matrix", name) for name in names]
    if len(remotes) == 1:
        return [get(remotes[0])]
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(get, remotes))


def _is_other_assay(head: CachedFile) -> bool:
    """Say whether a matrix's head shows that the rest, perhaps gigabytes, is of no use."""
    try:
        with opened(head) as cursor:
            series, samples = read_head(cursor)
    except Damaged:
        return False
    return all(other_assay(sample, series) for sample in samples)


def fetch_platform(accession: str, *, series: str | None = None, offline: bool = False) -> Platform:
    """Fetch a platform's table: its .annot file, its record, or the head of a series' family."""
    accession = tidy_accession(accession)
    if not accession.startswith("GPL"):
        raise GeomeError(f"{accession} is not a platform. Give one such as GPL96.")
    read = partial(find_platform, accession=accession)
    annot = record_file(accession, "annot", f"{accession}.annot.gz")
    routes = [partial(fetch, annot, read), partial(fetch, record_query(accession, "full"), read)]
    if series and is_accession(series) and tidy_accession(series).startswith("GSE"):
        routes.append(partial(_family_head, tidy_accession(series), accession, offline))
    return _first_of(routes, f"The table of {accession}", offline=offline)


def _family_head(series: str, platform: str, downloads_off: bool, *, offline: bool) -> Platform:
    read = partial(find_platform, accession=platform, whole=False)

    def has_table(head: CachedFile) -> bool:
        try:
            return bool(read(head))
        except Damaged:
            return False

    # A whole family that happens to be cached must not win over the routes still to be tried.
    if downloads_off or not offline:
        with suppress(NotCached):
            return fetch(family_file(series), read, offline=True)
    head = replace(family_file(series), key=f"{platform}/{series}_head.soft.gz")
    return fetch(head, read, offline=offline, enough=has_table)


def fetch_ncbi_file(path: str, *, offline: bool = False) -> CachedFile:
    """Fetch a bulk text file from NCBI's file host, such as "gene/DATA/gene_history.gz"."""
    remote = Remote(path.rpartition("/")[2], f"bulk/{path}", path)
    return fetch(remote, lambda file: file, offline=offline, verify=_check_bulk_file)


def _check_bulk_file(file: CachedFile) -> None:
    with unzipped(file.path, file.name) as stream:
        last = stream.read(2**16)
        check_is_data(last, file.name)
        while chunk := stream.read(2**20):
            last = chunk
    if not (last.endswith(b"\n") or file.name.endswith(".gz")):
        raise incomplete(file.name, "it stops in the middle of a line")
