"""Compiling the inner loops: on first use, once a machine, and never in silence."""

import functools
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import event

from geome.progress import log

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}
_one_thread_compiles = threading.Lock()


@functools.cache
def _announce(*, kept: bool) -> None:
    again = "This happens once" if kept else "Set NUMBA_CACHE_DIR to a writable folder to keep them"
    log.info("Compiling geome's solvers for this machine, which takes some seconds. %s.", again)


class _Announcer(event.Listener):
    def __init__(self, *, kept: bool) -> None:
        self.kept = kept

    def on_start(self, event: event.Event) -> None:
        _announce(kept=self.kept)

    def on_end(self, event: event.Event) -> None:
        pass


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only compiled functions of its own file call.

    numba's cache would not notice a change to a helper in another file.
    """
    # Inlined, so that the process that compiles runs the very code that later ones load.
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return numba.njit(**options)(function)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It runs without the GIL."""
    try:  # numba keeps its code beside the source, or else in the user's cache folder
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither can be written
        dispatcher = numba.njit(**_OPTIONS)(function)
    ready = False

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal ready
        if not ready:
            with _one_thread_compiles:
                _load(dispatcher, tuple(map(numba.typeof, arguments)))
            ready = True
        return dispatcher(*arguments)

    return call


def _load(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    """Load or compile. Of processes that start together, one compiles and the others load."""
    folder = dispatcher.stats.cache_path
    lock: AbstractContextManager[Any] = (
        FileLock(Path(folder) / "compiling.lock", mode=0o666) if folder else nullcontext()
    )
    with lock, event.install_listener("numba:compile", _Announcer(kept=bool(folder))):
        dispatcher.compile(signature)
