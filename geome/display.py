"""Making users' text safe to show, and laying out tables for a terminal."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# Controls steer a terminal and are not allowed in XML. Direction overrides turn the text around.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object, *, keep: str = "") -> str:
    """Put a space for each control character that is not in ``keep``."""
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else " ", str(text))


def titled_table(title: str, table: pd.DataFrame, *, index: bool = True) -> str:
    """Lay out a titled, indented table for a terminal."""
    body = table.to_string(index=index, na_rep="-", float_format="{:.3f}".format)
    return f"{title}\n" + "\n".join(f"  {line}".rstrip() for line in body.splitlines())
