"""Printing results. Users' text is never read as markup or as a terminal code."""

from __future__ import annotations

from typing import TYPE_CHECKING, TextIO

from geome.display import printable, titled_table

if TYPE_CHECKING:
    import pandas as pd


def show(text: object = "", *, file: TextIO | None = None) -> None:
    """Print a paragraph, with control characters made harmless."""
    print(printable(text, keep="\t\n"), file=file, flush=True)


def show_table(title: str, table: pd.DataFrame, *, index: bool = True) -> None:
    """Print a titled, indented table after an empty line."""
    show("\n" + titled_table(title, table, index=index))
