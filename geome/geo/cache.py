"""The cache. A file enters it whole and verified, beside its SHA-256, or not at all."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from geome.errors import GeomeError
from geome.files import cache_folder, whole_file
from geome.geo.accessions import Remote
from geome.geo.faults import Damaged, Unavailable, Unreachable, not_cached
from geome.geo.lines import CachedFile
from geome.geo.records import Origin
from geome.io.batch import sha256_of

T = TypeVar("T")
#: Tries that may end in a bad file, or bring no new bytes, before a download is given up.
_TRIES = 3


def _mirror() -> str:
    mirror = os.environ.get("GEOME_MIRROR", "").strip().rstrip("/")
    if mirror and not re.fullmatch(
        r"https?://([^\s/@\[\]]+@)?([\w.-]+|\[[\da-f:]+\])(:\d+)?(/\S*)?", mirror
    ):
        raise GeomeError("GEOME_MIRROR must be an address such as https://mirror.example.org.")
    return mirror


def _shelf() -> str:
    """Name the server's own part of the cache, so that a mirror's files never pass as NCBI's."""
    if not (mirror := _mirror()):
        return "ncbi"
    url = urlsplit(mirror)
    local = url.hostname in ("127.0.0.1", "localhost", "::1")  # Its port changes between runs.
    server = ("loopback" if local else url.netloc.rpartition("@")[2]) + url.path
    return f"mirror-{hashlib.sha256(server.encode()).hexdigest()[:12]}"


def _place(key: str) -> Path:
    if not all(re.fullmatch(r"\w[\w.+=, -]*", step) for step in key.split("/")):
        raise GeomeError(f"{key!r} cannot name a file in the cache.")
    return cache_folder() / _shelf() / key


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}.{suffix}")


def _intact(path: Path) -> str:
    """Give a cached file's SHA-256, or "" if it is absent or has changed since it entered."""
    try:
        recorded = _beside(path, "sha256").read_text("latin-1")
        return recorded if recorded == sha256_of(path) else ""
    except OSError:
        return ""


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(_beside(path, "lock")):
            yield
    except OSError as error:
        raise GeomeError(
            f"Cannot write to the cache at {path.parent}: {error.strerror or error}. "
            "Set GEOME_CACHE to another folder."
        ) from error


def derived_file(name: str, build: Callable[[Path], object]) -> Path:
    """Give a file in the cache, which ``build(draft_path)`` makes if it is absent or damaged."""
    path = _place(f"derived/{name}")
    if not _intact(path):
        with _locked(path):
            if not _intact(path):
                with whole_file(path) as draft:
                    build(draft)
                    _beside(path, "sha256").write_text(sha256_of(draft))
    return path


def fetch(
    remote: Remote,
    read: Callable[[CachedFile], T],
    *,
    offline: bool,
    enough: Callable[[CachedFile], bool] | None = None,
    verify: Callable[[CachedFile], object] | None = None,
) -> T:
    """Read a remote file through the cache.

    A download is kept only if ``read`` accepts it, or ``verify`` where that is given. It stops
    early once ``enough`` accepts the part that has come.
    """
    path = _place(remote.key)
    if not (sha256 := _intact(path)):
        if offline:
            raise not_cached(remote.name)
        with _locked(path):
            if not (sha256 := _intact(path)):
                result, sha256 = _download(remote, path, verify or read, enough)
                if not verify:
                    return result  # type: ignore[return-value]
    return read(CachedFile(path, Origin(remote.address, sha256), remote.name))


def _download(
    remote: Remote,
    path: Path,
    read: Callable[[CachedFile], T],
    enough: Callable[[CachedFile], bool] | None,
) -> tuple[T, str]:
    part = _beside(path, "part")
    for tries_left in reversed(range(_TRIES)):
        origin = None
        try:
            _complete(remote, part, enough)
            origin = Origin(remote.address, sha256_of(part))
            result = read(CachedFile(part, origin, remote.name))
            break
        except GeomeError as error:
            # What came before the server failed is kept, to be resumed.
            if origin or not isinstance(error, Unavailable):
                part.unlink(missing_ok=True)
            if not (tries_left and isinstance(error, Damaged)):
                raise
    assert origin
    _beside(path, "sha256").write_text(origin.sha256)
    part.replace(path)
    return result, origin.sha256


def _complete(remote: Remote, part: Path, enough: Callable[[CachedFile], bool] | None) -> None:
    """Resume a download for as long as it gets further."""
    from geome.geo.network import download  # A warm cache never pays for importing requests.

    head = CachedFile(part, Origin(remote.address, ""), remote.name)
    furthest, stalls = 0, 0
    while download(remote, part, _mirror(), (lambda: enough(head)) if enough else None):
        size = part.stat().st_size if part.exists() else 0
        furthest, stalls = max(size, furthest), 0 if size > furthest else stalls + 1
        if stalls == _TRIES - 1:
            raise Unreachable(
                f"{remote.name} is incomplete: the connection keeps breaking. Try again later."
            )
