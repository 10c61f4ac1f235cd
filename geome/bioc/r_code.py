"""The R code that the R package, the rpy2 hooks and the reader of R's files all run."""

from importlib import resources
from pathlib import Path


def r_code_folder() -> Path:
    """Give the folder ``r/R``: inside the package in a wheel, and beside it in a checkout."""
    package = Path(str(resources.files("geome")))
    installed = package / "r" / "R"
    return installed if installed.is_dir() else package.parent / "r" / "R"
