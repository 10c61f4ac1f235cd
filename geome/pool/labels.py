"""Giving each sample its label or group, from a column, a sheet, a Series or a mapping."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from geome.errors import GeomeError, name_some
from geome.files import PathLike, local_path, unquote_formula
from geome.io.axes import SAMPLE_COLUMN, plain_name
from geome.io.missing import NO_CLASS
from geome.io.table import read_sheet
from geome.progress import log

if TYPE_CHECKING:
    from anndata import AnnData

Labels: TypeAlias = PathLike | pd.Series | Mapping[Any, Any]

_COLUMN_OF_ROLE = {
    "label": re.compile(
        r"(class|sample)?labels?|class(name)?|diagnosis|condition|phenotype|(sample)?group"
        r"|(disease|clinical)(state|status)?|status|outcome|(sample|sub)?type"
    ),
    "group": re.compile(r"(group|patient|subject|donor|individual|participant|pair)(id|number)?"),
}


def resolve_labels(adata: AnnData, label: Labels, *, role: str = "label") -> pd.Series:
    """Give each sample's class as text, NA for a sample that has none.

    Parameters
    ----------
    adata
        The samples.
    label
        A column of ``obs``, a sheet's path, or a Series or mapping keyed by sample id.
    role
        "label", or "group" for such things as patients. It picks the column of a sheet.

    Returns
    -------
    A categorical indexed like ``obs``. Its categories are the classes in use: in their own order
    if `label` was categorical, and sorted otherwise.
    """
    samples = adata.obs_names
    if isinstance(label, str) and (column := find_column(adata.obs, label)) is not None:
        source = f"The column {column!r}"
        classes = as_classes(adata.obs[column])
    else:
        source, given = _keyed_by_sample(adata, label, role)
        classes = _align(given, samples, source, role)
    if classes.isna().all():
        raise GeomeError(f"{source} gives no sample a {role}.")
    return classes.rename(role)


def find_column(table: pd.DataFrame, name: str) -> str | None:
    """Find a column by its name, or else by its name in another case or spacing."""
    if name in table.columns:
        return name
    alike = [column for column in table.columns if plain_name(column) == plain_name(name)]
    return alike[0] if len(alike) == 1 else None


def _keyed_by_sample(adata: AnnData, label: Labels, role: str) -> tuple[str, pd.Series]:
    if isinstance(label, Mapping):
        return f"The mapping of {role}s", pd.Series(dict(label), dtype=object)
    if isinstance(label, pd.Series):
        # Row numbers would match samples called 1, 2, 3 one place off.
        numbered = isinstance(label.index, pd.RangeIndex) and label.index.start == 0
        if numbered and "0" not in adata.obs_names:
            raise GeomeError(
                f"The Series of {role}s is indexed by position. Index it by sample id."
            )
        return f"The Series of {role}s", label
    if not isinstance(label, str | os.PathLike):
        raise GeomeError(
            f"Give the {role} as a column's name, a sheet's path, or a Series or mapping keyed by "
            f"sample id. A {type(label).__name__} does not say which sample each {role} is for."
        )
    if isinstance(label, str) and not os.path.exists(local_path(label)):  # noqa: PTH110
        raise GeomeError(
            f"The {role} {label!r} is neither a file nor a column of the data. "
            f"The columns are: {name_some(adata.obs.columns, 30) or 'none'}."
        )
    return str(label), _read_label_sheet(Path(label), adata.obs_names, role)


def _read_label_sheet(path: Path, samples: pd.Index, role: str) -> pd.Series:
    sheet = read_sheet(path).map(unquote_formula)
    ids = _id_column(path, sheet, samples)
    column = _role_column(path, sheet.drop(columns=ids), role)
    given = pd.Series(sheet[column].to_numpy(), index=sheet[ids].to_numpy(), dtype=object)
    # If the sheet has no header, that was its first sample.
    if _loose_id(ids) in map(_loose_id, samples):
        return pd.concat([pd.Series({ids: unquote_formula(column)}, dtype=object), given])
    return given


def _id_column(path: Path, sheet: pd.DataFrame, samples: pd.Index) -> str:
    """Find the column that holds the data's ids. Row numbers can pass for samples 1, 2, 3."""
    known = set(map(_loose_id, samples))
    counts = {name: len(known.intersection(map(_loose_id, [name, *sheet[name]]))) for name in sheet}
    found = [name for name, count in counts.items() if count > 0.6 * max(counts.values())]
    if not found:
        raise _no_match(str(path), sheet.iloc[:, 0], samples)
    named = [name for name in found if SAMPLE_COLUMN.fullmatch(plain_name(name))]
    found = named or [name for name in found if plain_name(name) == "id"] or found
    found = [name for name in found if name] or found
    if any(not sheet[name].equals(sheet[found[0]]) for name in found):
        raise GeomeError(
            f"{path}: the sample ids could be in any of {name_some(found)}. "
            "Name one column, and only one, sample."
        )
    return found[0]


def _role_column(path: Path, sheet: pd.DataFrame, role: str) -> str:
    names = list(sheet.columns)

    def fitting(wanted: str) -> list[str]:
        return [name for name in names if _COLUMN_OF_ROLE[wanted].fullmatch(plain_name(name))]

    exact = [name for name in names if re.fullmatch(r"label(\.\d+)?", name.casefold())]
    rest = [name for name in names if name not in fitting("group" if role == "label" else "label")]
    found = (exact if role == "label" else []) or fitting(role) or rest
    if len(found) != 1:
        raise GeomeError(
            f"{path}: cannot tell which column holds the {role}s. Beside the sample ids it has: "
            f"{name_some(names, 12) or 'nothing'}. Name one column, and only one, "
            f"{'label' if role == 'label' else 'patient or group'}."
        )
    if found[0].casefold() != role:
        log.info(f"{path.name}: took the {role}s from the column {found[0]!r}")
    return found[0]


def _align(given: pd.Series, samples: pd.Index, source: str, role: str) -> pd.Series:
    """Put each value beside its sample, and refuse a sample that is given two."""
    keys = _match_ids(given.index, samples)
    if keys.isna().all():
        raise _no_match(source, given.index, samples)
    classes = as_classes(given.set_axis(keys)[keys.notna()]).dropna()
    classes = classes[~pd.MultiIndex.from_arrays([classes.index, classes]).duplicated()]
    twice = classes.index[classes.index.duplicated()].unique()
    if len(twice):
        conflicts = (f"{sample} ({' and '.join(classes[sample])})" for sample in twice)
        raise GeomeError(
            f"{source} gives a sample more than one {role}: {name_some(conflicts)}. Keep one."
        )
    absent, unknown = samples.difference(keys.dropna()), given.index[keys.isna()]
    if len(absent) and len(unknown):  # Together they suggest a slip of the hand.
        log.warning(
            f"{source} lacks {name_some(absent, 3)}, "
            f"and names {name_some(unknown, 3)}, which the data lacks"
        )
    return classes.reindex(samples)


def _match_ids(given: pd.Index, samples: pd.Index) -> pd.Index:
    """Find each id among the samples: as it is, or else loosely if that leaves no doubt."""
    exact = set(samples)
    counts = Counter(map(_loose_id, samples))
    loose = {key: sample for sample in samples if counts[key := _loose_id(sample)] == 1}
    found = [name if name in exact else loose.get(_loose_id(name)) for name in given]
    return pd.Index(found, dtype=object)


def _loose_id(name: object) -> str:
    """Look past letter case, and the leading zeros that a spreadsheet drops."""
    return re.sub(r"^0+(?=\d+$)", "", cell_text(name).casefold())


def _no_match(source: str, given: Iterable[object], samples: pd.Index) -> GeomeError:
    return GeomeError(
        f"{source} names none of the samples. It has {name_some(given, 3) or 'no rows'}; "
        f"the data has {name_some(samples, 3)}. Use the data's sample ids."
    )


def cell_text(cell: object) -> str:
    """Give a cell as tidy text.

    >>> cell_text(" normal  tissue "), cell_text(1.0), cell_text("1.0"), cell_text(None)
    ('normal tissue', '1', '1', '')
    """
    text = "" if pd.isna(cell) is True else unicodedata.normalize("NFC", str(cell))
    return re.sub(r"^([+-]?\d+)[.,]0+$", r"\1", " ".join(text.split()))


def as_classes(cells: pd.Series) -> pd.Series:
    """Give a categorical of text, in which spellings of one name are one class.

    >>> as_classes(pd.Series(["RA", "ra ", "RA", "n/a", "None"])).tolist()
    ['RA', 'RA', 'RA', nan, 'None']
    """
    texts = [cell_text(cell) for cell in cells.astype(object)]
    spellings = defaultdict(list)
    for text, _ in Counter(texts).most_common():
        spellings[_meaning(text)].append(text)
    names: dict[str, str] = {}
    for meaning, forms in spellings.items():
        # Beside "+", a dash means negative.
        if NO_CLASS.fullmatch(meaning) and not (meaning == "-" and "+" in spellings):
            continue
        names |= dict.fromkeys(forms, forms[0])
        if len(forms) > 1:
            log.warning(f"Read {', '.join(map(repr, forms[1:]))} as {forms[0]!r}")
    classes = [names.get(text) for text in texts]
    return pd.Series(pd.Categorical(classes, _in_order(cells, names)), index=cells.index)


def _meaning(text: str) -> str:
    if re.fullmatch(r"(?i)(([a-z])\2)+", text):  # The genotypes AA, Aa and aa differ.
        return text
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def _in_order(cells: pd.Series, names: dict[str, str]) -> list[str]:
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return sorted(set(names.values()))
    levels = map(cell_text, cells.cat.categories)
    return list(dict.fromkeys(names[level] for level in levels if level in names))
