"""Bioconductor objects and geome's R functions, in an R that rpy2 embeds."""

import importlib.util
import os
import shutil
import sysconfig
import threading
from functools import cache
from typing import Any

import numpy as np
from anndata import AnnData

from geome.errors import GeomeError
from geome.io.bioconductor import from_parts, r_code_folder, to_parts
from geome.io.r_values import from_r, plain, serialize, to_r, unserialize

_LOAD_CODE = """
function(folder) {
  code <- new.env(parent = asNamespace("stats"))
  for (file in dir(folder, full.names = TRUE)) sys.source(file, code)
  code
}
"""


def to_anndata(experiment: Any) -> AnnData:
    """Convert an ExpressionSet, a SummarizedExperiment or a genes x samples matrix from rpy2.

    Parameters
    ----------
    experiment
        The R object. Of several assays, ``exprs`` or else the first is taken.

    Returns
    -------
    AnnData
        The values as they are, samples x features; `geome.fetch` logs and maps them. ``obs`` is
        the sample data, with ``study`` and ``platform`` added where the object states them.
        ``var`` is the feature data.

    Examples
    --------
    >>> import geome
    >>> from rpy2.robjects import r
    >>> geome.r.to_anndata(r("Biobase::ExpressionSet(matrix(1:6 / 2, nrow = 3))")).shape
    (2, 3)
    """
    code = _r_code()
    if not isinstance(experiment, _rinterface().Sexp):
        raise GeomeError(f"Expected an R object from rpy2, not a {type(experiment).__name__}.")
    reply = from_r(unserialize(np.array(code["pack_parts"](experiment))))
    if "error" in reply:
        raise GeomeError(plain(reply["error"]))
    return from_parts(reply["parts"])


def to_expression_set(adata: AnnData) -> Any:
    """Convert ``X``, ``obs``, ``var`` and ``uns["geome"]`` to an ExpressionSet for rpy2.

    Parameters
    ----------
    adata
        Samples x genes. R gets them as genes x samples.

    Examples
    --------
    >>> import geome
    >>> from rpy2.robjects import r
    >>> experiment = geome.r.to_expression_set(geome.simulate(genes=200))
    >>> list(r["dim"](experiment))
    [200, 90]
    """
    return _assemble(adata, "as_expression_set")


def to_summarized_experiment(adata: AnnData) -> Any:
    """Convert ``X``, ``obs``, ``var`` and ``uns["geome"]`` to a SummarizedExperiment for rpy2.

    Parameters
    ----------
    adata
        Samples x genes. R gets them as genes x samples.

    Examples
    --------
    >>> import geome
    >>> from rpy2.robjects import r
    >>> experiment = geome.r.to_summarized_experiment(geome.simulate(genes=200))
    >>> list(r["dim"](experiment))
    [200, 90]
    """
    return _assemble(adata, "as_summarized_experiment")


def attach() -> None:
    """Put ``geome_me``, ``geome_mama`` and the R package's other functions on R's search path.

    They run in this Python process. Neither the R package nor reticulate need be installed.

    Examples
    --------
    >>> import geome
    >>> from rpy2.robjects import r
    >>> geome.r.attach()
    >>> r('nrow(coef(geome_me(geome_simulate(studies = 1, genes = 200), "label", genes = 5)))')[0]
    5
    """
    _r_code()["attach_embedded"](_exchange_for_r())


def _assemble(adata: AnnData, builder: str) -> Any:
    if not isinstance(adata, AnnData) or adata.X is None:
        raise GeomeError("Give an AnnData that has values in X.")
    code = _r_code()
    built, complaint = code["unpack_parts"](_raw(serialize(to_r(to_parts(adata)))), code[builder])
    if len(complaint):
        raise GeomeError(complaint[0])
    from rpy2.robjects.methods import RS4

    return RS4(built)


def _raw(data: bytearray) -> Any:
    return _rinterface().ByteSexpVector.from_memoryview(memoryview(data))


@cache  # rpy2 aborts the process if R calls a function that Python has let go of.
def _exchange_for_r() -> Any:
    from geome.r.service import exchange

    return _rinterface().rternalize(lambda request: _raw(exchange(np.array(request))))


def _r_code() -> Any:
    if threading.current_thread() is not threading.main_thread():
        raise GeomeError("An embedded R serves only Python's main thread. Call this from there.")
    return _loaded_code()


@cache
def _loaded_code() -> Any:
    rinterface = _rinterface()
    return rinterface.evalr(_LOAD_CODE, envir=rinterface.baseenv)(str(r_code_folder()))


@cache
def _rinterface() -> Any:
    """Start R, and give rpy2's low-level interface, which no user's converters affect."""
    if not importlib.util.find_spec("rpy2"):
        raise GeomeError("This needs R and rpy2, and rpy2 is missing. Run: pip install rpy2")
    if not (os.environ.get("R_HOME") or shutil.which("R")):
        raise GeomeError("This needs R, which was not found. Put it on the PATH, or set R_HOME.")
    try:
        from rpy2 import rinterface, robjects  # noqa: F401 (importing robjects starts R)
    except Exception as error:  # What a mismatch raises depends on how rpy2 was built.
        raise GeomeError(
            f"rpy2 cannot start R: {error}. Install an rpy2 that suits your R, such as "
            "rpy2==3.5.17 for R 4.2."
        ) from error
    # R puts the system's libraries first, so a Dask worker would load another Python's library.
    if (own := sysconfig.get_config_var("LIBDIR")) and "LD_LIBRARY_PATH" in os.environ:
        os.environ["LD_LIBRARY_PATH"] = own + os.pathsep + os.environ["LD_LIBRARY_PATH"]
    return rinterface
