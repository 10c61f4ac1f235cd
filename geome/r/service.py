"""The one function that R calls, through reticulate or rpy2: bytes in, bytes out."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from geome.errors import GeomeError
from geome.io.r_values import from_r, plain, serialize, to_r, unserialize
from geome.progress import log
from geome.r import kept
from geome.r.console import safe_console
from geome.r.operations import OPERATIONS

#: Rises whenever a request or a reply changes its shape. ``R/exchange.R`` has the same number.
PROTOCOL = 1


def exchange(request: Any) -> bytearray:
    """Answer a serialized request. An error is part of the answer, since rpy2 would lose it."""
    try:
        return serialize(to_r({"value": _answer(from_r(unserialize(request)))}))
    except GeomeError as error:
        return serialize(to_r({"error": str(error)}))
    except Exception as error:
        return serialize(to_r({"error": f"{type(error).__name__}: {error}"}))


def _answer(request: dict[str, Any]) -> Any:
    if plain(request["protocol"]) != PROTOCOL:
        raise GeomeError(
            "The R package and the Python package are from different versions of geome. "
            "Install both from one source: see ?geome_setup."
        )
    kept.release(request["released"])
    variables = plain(request["variables"]) or {}
    with safe_console(), _as_in_r(variables, quiet=plain(request["quiet"])):
        return OPERATIONS[plain(request["operation"])](**(request["arguments"] or {}))


@contextmanager
def _as_in_r(variables: dict[str, str], *, quiet: bool) -> Iterator[None]:
    """Follow R's options, and the variables that R has set since Python copied them."""
    for name in {name for name in os.environ if name.startswith("GEOME_")} - set(variables):
        del os.environ[name]
    os.environ.update(variables)
    level = log.level
    log.setLevel(max(level, logging.WARNING) if quiet else level)
    try:
        yield
    finally:
        log.setLevel(level)
