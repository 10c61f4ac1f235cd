"""Downloads and their cache. A file enters it whole and checked, with its SHA-256, or not at all.

urllib3 retries a request that gets no good reply. `_download` retries a reply that breaks off or
proves damaged, which only geome can see.
"""

from __future__ import annotations

import hashlib
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from geome import __version__
from geome.errors import Damaged, GeomeError, incomplete
from geome.files import cache_folder, whole_file
from geome.io.batch import Origin, SourceFile, sha256_of
from geome.progress import progress_bar

if TYPE_CHECKING:
    import requests

T = TypeVar("T")

FILE_HOST = "https://ftp.ncbi.nlm.nih.gov"
WEB_HOST = "https://www.ncbi.nlm.nih.gov"

#: Seconds to wait for a connection, and then for each piece of the reply.
TIMEOUTS = (3.1, 20.0)
#: The settings of urllib3's Retry. The file host answers 403 under load.
RETRY: dict[str, Any] = {
    "total": 4,
    "connect": 2,
    "read": 1,
    "other": 0,
    "backoff_factor": 0.3,
    "status_forcelist": (403, 408, 429, 500, 502, 503, 504),
    "retry_after_max": 30,
    "raise_on_status": False,
}
# Replies that may end in a bad file, or bring no new bytes, before a download is given up.
_TRIES = 3
_PIECE = 2**16
_FIRST_LOOK = 2**20

_PAGE_MEANINGS = {
    b"could not find a public or private accession": (
        "was not found: GEO has no such accession. Check its spelling."
    ),
    b"is currently private": "is private: GEO has not released it yet. Ask its authors for it.",
    b"was deleted by the geo staff": "was deleted from GEO. Look for a record that replaced it.",
}


@dataclass(frozen=True)
class Remote:
    """A file at NCBI."""

    #: What messages call it.
    name: str
    #: Its place in the cache.
    key: str
    path: str
    host: str = FILE_HOST

    @property
    def address(self) -> str:
        """Give NCBI's own address, whichever mirror is in use."""
        return f"{self.host}/{self.path}"


def bulk_file(path: str) -> Remote:
    """Locate a file that belongs to no accession, such as "gene/DATA/gene_history.gz"."""
    return Remote(path.rpartition("/")[2], f"bulk/{path}", path)


class Unavailable(GeomeError):
    """One address gave no file, though another might."""


class NotOnServer(Unavailable):
    """The server has no such file."""


class NotCached(Unavailable):
    """The file is not in the cache, and downloads are off."""


class Unreachable(Unavailable):
    """The server did not answer."""


class WebPage(Unavailable):
    """A web page came in place of data."""


class _BrokenOff(Unreachable):
    """The reply stopped before its end."""


def not_cached(name: str) -> NotCached:
    """Make the error for a file that is needed offline."""
    return NotCached(
        f"{name} is not in the cache, or is damaged there. "
        "Fetch it once without the offline option."
    )


def check_is_data(start: bytes, name: str) -> None:
    """Refuse what a failed download leaves behind, given a file's first bytes."""
    if not start:
        raise Damaged(f"{name} is empty. Download it again.")
    if re.match(rb"\s*<", start) and b"<MINiML" not in start:
        raise _web_page(name, start)


def _web_page(name: str, page: bytes) -> WebPage:
    """Say what a page means. NCBI sends these with status 200."""
    for phrase, meaning in _PAGE_MEANINGS.items():
        if phrase in page.lower():
            return WebPage(f"{name} {meaning}")
    return WebPage(
        f"{name} came as a web page instead of data, perhaps a challenge to robots or a network's "
        "sign-in page. Try again later, or download the file in a browser and give its path."
    )


def read_remote(
    remote: Remote,
    read: Callable[[SourceFile], T],
    *,
    offline: bool,
    enough: Callable[[SourceFile], bool] | None = None,
) -> T:
    """Read a remote file through the cache.

    A download is kept only if ``read`` accepts it. It stops early once ``enough`` accepts the
    part that has come.
    """
    path = _cache_path(remote.key)
    if not (sha256 := _intact(path)):
        if offline:
            raise not_cached(remote.name)
        with _locked(path):
            if not (sha256 := _intact(path)):
                return _download(remote, path, read, enough)
    return read(SourceFile(path, Origin(remote.address, sha256), remote.name))


def derived_file(name: str, build: Callable[[Path], object]) -> Path:
    """Give a file in the cache, which ``build(draft_path)`` makes if it is absent or damaged."""
    path = _cache_path(f"derived/{name}")
    if not _intact(path):
        with _locked(path):
            if not _intact(path):
                with whole_file(path) as draft:
                    build(draft)
                    _beside(path, "sha256").write_text(sha256_of(draft))
    return path


def _mirror() -> str:
    mirror = os.environ.get("GEOME_MIRROR", "").strip().rstrip("/")
    if mirror and not re.fullmatch(
        r"https?://([^\s/@\[\]]+@)?([\w.-]+|\[[\da-f:]+\])(:\d+)?(/\S*)?", mirror
    ):
        raise GeomeError("GEOME_MIRROR must be an address such as https://mirror.example.org.")
    return mirror


def _cache_path(key: str) -> Path:
    if not all(re.fullmatch(r"\w[\w.+=, -]*", step) for step in key.split("/")):
        raise GeomeError(f"{key!r} cannot name a file in the cache.")
    if not (mirror := _mirror()):
        return cache_folder() / "ncbi" / key
    # Each server has its own folder, so that a mirror's files never pass as NCBI's.
    url = urlsplit(mirror)
    local = url.hostname in ("127.0.0.1", "localhost", "::1")  # Its port changes between runs.
    server = ("loopback" if local else url.netloc.rpartition("@")[2]) + url.path
    return cache_folder() / f"mirror-{hashlib.sha256(server.encode()).hexdigest()[:12]}" / key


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
    from filelock import FileLock  # Like requests, slow to import and of no use to a warm cache.

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(_beside(path, "lock")):
            yield
    except OSError as error:
        raise GeomeError(
            f"Cannot write to the cache at {path.parent}: {error.strerror or error}. "
            "Set GEOME_CACHE to another folder."
        ) from error


def _download(
    remote: Remote,
    path: Path,
    read: Callable[[SourceFile], T],
    enough: Callable[[SourceFile], bool] | None,
) -> T:
    """Bring a file into the cache, and give what ``read`` made of it."""
    part = SourceFile(_beside(path, "part"), Origin(remote.address, ""), remote.name)
    furthest, failures = 0, 0
    while True:
        try:
            _transfer(remote, part, enough)
            return _admit(part, path, read)
        except (_BrokenOff, Damaged) as error:
            if isinstance(error, Damaged):
                part.path.unlink(missing_ok=True)
            size = _size(part.path)
            failures, furthest = failures + (size <= furthest), max(size, furthest)
            if failures == _TRIES:
                raise


def _admit(part: SourceFile, path: Path, read: Callable[[SourceFile], T]) -> T:
    origin = Origin(part.origin.address, sha256_of(part.path))
    try:
        result = read(SourceFile(part.path, origin, part.name))
    except GeomeError:
        part.path.unlink()
        raise
    _beside(path, "sha256").write_text(origin.sha256)
    part.path.replace(path)
    return result


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _transfer(
    remote: Remote, part: SourceFile, enough: Callable[[SourceFile], bool] | None
) -> None:
    """Bring ``part`` up to the whole file, or until it is ``enough``."""
    import requests
    import urllib3

    version = _beside(part.path, "version")
    headers = _request_headers(remote, _size(part.path), version)
    with _reply(remote, headers) as reply:
        start = _size(part.path) if "Range" in headers and reply.status_code == 206 else 0
        given = reply.headers.get("Content-Range", "")
        if reply.status_code in (206, 416) and not given.startswith(f"bytes {start}-"):
            raise Damaged(f"The server sent the wrong part of {remote.name}. Try again later.")
        try:
            _check_status(reply, remote)
            if not start:
                part.path.write_bytes(b"")
                version.write_text(_version_stamp(reply), "latin-1")
            _save(reply, remote, part, enough)
        except urllib3.exceptions.DecodeError as error:
            raise incomplete(remote.name, "the reply was garbled") from error
        except (urllib3.exceptions.HTTPError, requests.RequestException) as error:
            raise _BrokenOff(
                f"{remote.name} is incomplete: the connection keeps breaking. Try again later."
            ) from error
    version.unlink(missing_ok=True)


def _request_headers(remote: Remote, held: int, version: Path) -> dict[str, str]:
    if remote.host != FILE_HOST:  # Other replies are made afresh, so they cannot be resumed.
        return {"Accept-Encoding": "gzip"}
    headers = {"Accept-Encoding": "identity"}
    stamp = version.read_text("latin-1") if version.exists() else ""
    # Pieces of two versions must never be joined. A stamp prevents it; a gzip checksum shows it.
    if held and (stamp or remote.key.endswith(".gz")):
        headers["Range"] = f"bytes={held}-"
        headers |= {"If-Range": stamp} if stamp else {}
    return headers


def _version_stamp(reply: requests.Response) -> str:
    """Give what identifies this version of the file, for a later If-Range."""
    if "Content-Encoding" in reply.headers:
        return ""
    tag = reply.headers.get("ETag", "")
    return tag if tag.startswith('"') else reply.headers.get("Last-Modified", "")


def _check_status(reply: requests.Response, remote: Remote) -> None:
    if reply.status_code in (404, 410):
        raise NotOnServer(f"{remote.name} was not found at {remote.address}.")
    if reply.status_code in (200, 206):
        return
    if reply.status_code == 403 and b"captcha" in reply.content.lower():
        raise _web_page(remote.name, reply.content)
    raise Unavailable(
        f"The server would not send {remote.name} (HTTP {reply.status_code}). Try again later."
    )


def _save(
    reply: requests.Response,
    remote: Remote,
    part: SourceFile,
    enough: Callable[[SourceFile], bool] | None,
) -> None:
    length, look_at = reply.headers.get("Content-Length", ""), _FIRST_LOOK
    total = int(length) if length.isdecimal() else None
    with part.path.open("ab") as stream, progress_bar(remote.name, total, "B") as bar:
        for piece in reply.raw.stream(_PIECE, decode_content=not remote.key.endswith(".gz")):
            stream.write(piece)
            stream.flush()
            bar.update(len(piece))
            if enough and stream.tell() >= look_at:
                if enough(part):
                    return
                look_at = 2 * stream.tell()


class RateLimit:
    """Lets no more than so many requests start in any second, over all threads."""

    def __init__(self, per_second: int) -> None:
        self._starts = deque([-float("inf")] * per_second, maxlen=per_second)
        self._lock = threading.Lock()

    def wait(self) -> None:
        """Return when another request may start."""
        with self._lock:
            time.sleep(max(0.0, self._starts[0] + 1 - time.monotonic()))
            self._starts.append(time.monotonic())


RATES = {FILE_HOST: RateLimit(20), WEB_HOST: RateLimit(3)}
_CONNECTIONS = threading.BoundedSemaphore(4)


@contextmanager
def _reply(remote: Remote, headers: dict[str, str]) -> Iterator[requests.Response]:
    import requests
    import urllib3

    url = f"{_mirror() or remote.host}/{remote.path}"
    with _CONNECTIONS, requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=urllib3.Retry(**RETRY)))
        session.headers["User-Agent"] = f"geome/{__version__}"
        RATES[remote.host].wait()
        try:
            reply = session.get(url, headers=headers, stream=True, timeout=TIMEOUTS)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise Unreachable(
                f"Cannot reach {urlsplit(url).hostname} for {remote.name}. {_advice(error)}"
            ) from error
        with reply:
            yield reply


def _advice(error: Exception) -> str:
    import requests

    if isinstance(error, requests.exceptions.SSLError):
        return "Its certificate is not trusted. Behind a company proxy, set REQUESTS_CA_BUNDLE."
    if isinstance(error, requests.exceptions.ProxyError):
        return "The proxy did not answer. Check HTTPS_PROXY and HTTP_PROXY."
    return f"Check {'GEOME_MIRROR' if _mirror() else 'the connection'}, and try again."
