"""Showing the results of describe and label, as text and in a notebook."""

import html
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

import pandas as pd

from geome.display import printable

_WIDEST_CELL = 120


class Sectioned(ABC):
    """A result that is shown as headings, each with a table or none."""

    @abstractmethod
    def sections(self) -> Iterator[tuple[str, pd.DataFrame | None]]:
        """Yield the headings and their tables."""

    def __repr__(self) -> str:
        return "\n\n".join(
            "\n".join([printable(heading), *([] if table is None else _lines(table))])
            for heading, table in self.sections()
        )

    def _repr_html_(self) -> str:
        parts = [
            f"<p><b>{html.escape(heading)}</b></p>"
            + ("" if table is None else table.to_html(index=False, escape=True))
            for heading, table in self.sections()
        ]
        # The classes keep a notebook from reading "$" as the start of a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def without_numbers(text: str) -> str:
    """Put ``*`` for each number, so that "tumour 1" and "tumour 2" count as one."""
    return re.sub(r"\d+", "*", text)


def _lines(table: pd.DataFrame) -> list[str]:
    """Lay out a table with numbers to the right and text to the left."""
    columns = []
    for name, column in table.items():
        cells = [_shortened(printable(cell)) for cell in (name, *column)]
        pad = str.rjust if pd.api.types.is_numeric_dtype(column) else str.ljust
        width = max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return [f"  {'  '.join(row)}".rstrip() for row in zip(*columns, strict=True)]


def _shortened(text: str) -> str:
    half = _WIDEST_CELL // 2
    return text if len(text) <= _WIDEST_CELL else f"{text[: half - 3]}...{text[-half:]}"
