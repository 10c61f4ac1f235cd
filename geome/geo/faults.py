"""The kinds of failure that a download must tell apart, and what NCBI's web pages mean."""

from geome.errors import Damaged as Damaged
from geome.errors import GeomeError
from geome.errors import incomplete as incomplete

_PAGE_MEANINGS = {
    b"could not find a public or private accession": (
        "was not found: GEO has no such accession. Check its spelling."
    ),
    b"is currently private": "is private: GEO has not released it yet. Ask its authors for it.",
    b"was deleted by the geo staff": "was deleted from GEO. Look for a record that replaced it.",
}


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


def not_cached(name: str) -> NotCached:
    """Make the error for a file that is needed offline."""
    return NotCached(
        f"{name} is not in the cache, or is damaged there. "
        "Fetch it once without the offline option."
    )


def web_page(name: str, page: bytes) -> WebPage:
    """Make the error for a web page. NCBI sends these with status 200."""
    for phrase, meaning in _PAGE_MEANINGS.items():
        if phrase in page.lower():
            return WebPage(f"{name} {meaning}")
    return WebPage(
        f"{name} came as a web page instead of data, perhaps a challenge to robots or a network's "
        "sign-in page. Try again later, or download the file in a browser and give its path."
    )
