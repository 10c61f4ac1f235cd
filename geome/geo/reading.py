"""Local GEO files, known by their content."""

import re
from contextlib import nullcontext, suppress
from pathlib import Path

from geome.errors import GeomeError, name_some
from geome.files import PathLike, local_path, unzipped
from geome.geo.batches import Reading, make_batches
from geome.geo.family import read_soft
from geome.geo.faults import Damaged, Unavailable
from geome.geo.lines import CachedFile, Cursor, opened
from geome.geo.matrix import read_matrix
from geome.geo.records import Batch, Origin, Platform
from geome.geo.soft import leading_platforms, read_entities, to_platform
from geome.io.batch import sha256_of

_SOFT = re.compile(rb"\^(database|series|platform|sample|dataset|annotation)\b", re.I)
_MATRIX = re.compile(rb'^"?!(series|sample)_(?!matrix_table_end)', re.I | re.M)
_GEO_NAME = re.compile(r"(_series_matrix.*\.txt|\.soft|\.annot)(\.txt)?(\.gz)?$", re.I)
_ACCESSION_NAME = re.compile(r"(GSE|GDS|GPL|GSM)\d+", re.I)


def is_geo_file(path: PathLike) -> bool:
    """Say whether this is SOFT or a series matrix, or a failed download of one."""
    file = local_path(path)
    if not file.is_file():
        return False
    try:
        with unzipped(file, file.name) as stream:
            start = Cursor(stream, file.name).start
    except GeomeError:
        start = b""
    if _SOFT.match(start) or _MATRIX.search(start):
        return True
    # A user's own table may well be named after its series, or be cut out of its matrix.
    if _GEO_NAME.search(file.name):
        return start.startswith(b"<") or b"\0" in start or not re.search(rb"[\t,;]", start)
    return bool(_ACCESSION_NAME.match(file.name)) and start[:1] in (b"", b"<")


def local_file(path: PathLike) -> CachedFile:
    """Give a user's file with its address and checksum."""
    file = local_path(path)
    try:
        return CachedFile(file, Origin(str(file.absolute()), sha256_of(file)), str(file))
    except OSError as error:
        raise GeomeError(f"Cannot read {file}: {error.strerror or error}.") from error


def _unknown_format(name: str) -> Damaged:
    return Damaged(
        f"{name} is neither a series matrix nor SOFT text. Download one of those from GEO."
    )


def read_file(file: CachedFile) -> Reading:
    """Read a matrix or SOFT file, whichever it is."""
    stem = Path(file.name).name.partition(".")[0]
    with opened(file) as cursor:
        if _SOFT.match(cursor.start):
            return read_soft(read_entities(cursor), file.origin, file.name, stem)
        if _MATRIX.search(cursor.start):
            return read_matrix(cursor, file.origin, stem)
    raise _unknown_format(file.name)


def read_batches(path: PathLike) -> list[Batch]:
    """Read a series matrix, a family SOFT file or a DataSet: a batch for each platform."""
    file = local_file(path)
    return make_batches([read_file(file)], file.name)


def find_platform(file: CachedFile, accession: str = "", *, whole: bool = True) -> Platform:
    """Read one platform's table. Unless ``whole``, the file may stop soon after it."""
    found = []
    with opened(file) as cursor:
        if not _SOFT.match(cursor.start):
            raise _unknown_format(file.name)
        for entity in leading_platforms(read_entities(cursor)):
            if accession and accession != (entity.name or entity.first("platform")).upper():
                continue
            if platform := to_platform(entity, file.origin, file.name):
                found.append(platform)
                if not whole:
                    break
            elif entity.first("data_row_count") != "0":
                raise Damaged(f"{file.name} has no platform table, so it may be incomplete.")
        # Reading to the end checks the gzip checksum.
        with nullcontext() if whole else suppress(EOFError):
            cursor.skip_rest()
    if not found:
        raise Unavailable(f"{file.name} has no table for {accession or 'any platform'}.")
    if len(found) > 1:
        names = name_some(platform.accession for platform in found)
        raise GeomeError(f"{file.name} has several platforms ({names}). Give one's own file.")
    return found[0]


def read_platform(path: PathLike) -> Platform:
    """Read a platform's table from an .annot file, a GPL record or a family file."""
    return find_platform(local_file(path))
