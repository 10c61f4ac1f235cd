"""Reading a small table of text, such as a label sheet or a probe mapping."""

import re

import pandas as pd

from geome.files import PathLike
from geome.harmonize.tables.grids import Row, column_names, fit_row, open_grid, plain_name
from geome.io.batch import numbered

#: Matches the `plain_name` of a column that holds sample ids.
SAMPLE_COLUMN = re.compile(
    r"(geo)?(samples?|gsm|array|specimen|hybridi[sz]ation)(ids?|names?|(geo)?accession)?"
    r"|geoaccession"
)


def read_sheet(path: PathLike) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx file, gzipped or not, with every cell as text.

    Titles above the header, empty rows and empty columns with no name are left out. An empty cell
    is "". A repeated column name gains ".1". The index is each row's line in the file.
    """
    grid = open_grid(path, numeric=False)
    head = grid.head()
    header = _find_header(head)
    body = [row for row in grid.rows() if row.line > header.line]
    names = column_names(header, body)
    sheet = pd.DataFrame(
        [fit_row(grid, row, len(names)) for row in body],
        index=pd.Index([row.line for row in body], name="line"),
        columns=range(len(names)),
        dtype=object,
    )
    kept = [i for i, name in enumerate(names) if name or sheet[i].ne("").any()]
    return sheet[kept].set_axis(numbered([names[i] for i in kept]), axis=1)


def _find_header(head: list[Row]) -> Row:
    """Pass over lines such as "Exported by, Ann", which are as wide as a narrow sheet."""
    for row in head[:10]:
        names = [plain_name(cell) for cell in row.cells if cell]
        is_named = any(SAMPLE_COLUMN.fullmatch(name) or name == "label" for name in names)
        if is_named and len(names) > 1 and not any(map(_has_number, names)):
            return row
        if row is head[0] and is_named and not any(map(str.isdigit, names)):
            return row
    return head[0]


def _has_number(name: str) -> bool:
    return bool(re.search(r"\d", name))
