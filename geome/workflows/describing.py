"""What a pooled data set holds: studies, shared genes, possible labels and samples to check."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from geome.errors import GeomeError, name_some
from geome.files import PathLike, check_writable
from geome.io.h5ad import as_pooled
from geome.pool.duplicates import find_duplicates
from geome.pool.quality import sample_quality
from geome.pool.rules import NAMING_COLUMNS, description_cells
from geome.pool.scale import log2_values
from geome.pool.sex import stated_sex
from geome.workflows.sectioned import Sectioned, without_numbers

if TYPE_CHECKING:
    from geome.report.quality import DescriptionPage

_MOST_CLASSES = 20
_MOST_ROWS_SHOWN = 30
_MOST_BATCHES_SHOWN = 8


@dataclass(frozen=True, repr=False, eq=False)
class Description(Sectioned):
    """The result of `describe`. Print it, or use its tables."""

    #: A row for each study and platform: ``samples``, ``genes`` measured and the share ``missing``.
    studies: pd.DataFrame
    #: The number of genes that each two of those rows both measure.
    overlap: pd.DataFrame
    genes: int
    #: The number of genes that every study and platform measures.
    shared_genes: int
    #: The columns that could be labels: ``study``, ``column``, ``value``, ``samples``.
    labels: pd.DataFrame
    #: The columns with too many values for that: ``study``, ``column``, ``values``, ``example``.
    other_columns: pd.DataFrame
    #: Samples that look like one array: ``first``, ``second``, their studies and ``correlation``.
    duplicates: pd.DataFrame
    #: A row for each sample, with its ``problem`` in words, or "". The evidence is its
    #: ``correlation`` with its second nearest sample, the batch's ``limit`` to that and the verdict
    #: ``array``; and ``y_genes``, ``xist``, ``expressed_sex`` and ``stated_sex``.
    quality: pd.DataFrame
    #: Whether the data came from `simulate`.
    simulated: bool

    @property
    def _report(self) -> "DescriptionPage":
        # Only the page needs the report's modules, which take a while to load.
        from geome.report.quality import DescriptionPage

        return DescriptionPage(self)

    @staticmethod
    def check_path(path: PathLike) -> Path:
        """Refuse a page that cannot be written, or whose name suggests another kind of file."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise GeomeError(f"Cannot write {path}: this is a web page, so end its name in .html.")
        return check_writable(path)

    def save(self, path: PathLike) -> Path:
        """Write a page on the samples' quality, with pictures, to an ``.html`` file.

        Parameters
        ----------
        path
            The file, whose name must end in ``.html``.

        Examples
        --------
        >>> import geome, tempfile
        >>> description = geome.describe(geome.simulate(studies=1, samples=10, genes=100))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     description.save(f"{folder}/quality.html").name
        'quality.html'
        """
        from geome.report.html import write_page

        target = self.check_path(path)
        write_page(self._report, target)
        return target

    def sections(self) -> Iterator[tuple[str, pd.DataFrame | None]]:
        """Yield the headings and their tables."""
        studies = self.studies.assign(missing=self.studies["missing"].map("{:.1%}".format))
        yield f"{studies['samples'].sum():,} samples, {self.genes:,} genes", studies
        if len(studies) > 1:
            overlap = self.overlap.set_axis(range(1, len(studies) + 1), axis=1)
            overlap.index = [f"{i} {name}" for i, name in enumerate(overlap.index, 1)]
            few = len(studies) <= _MOST_BATCHES_SHOWN
            heading = f"Genes in common: {self.shared_genes:,} are measured everywhere"
            yield heading, overlap.reset_index(names="") if few else None
        for study in studies["study"].unique():
            yield from self._label_sections(study)
        if self.duplicates.empty:
            yield "No two samples look like the same array.", None
        else:
            heading = f"Pairs that look like the same array: {len(self.duplicates)}"
            shown = self.duplicates.head(_MOST_ROWS_SHOWN).round(4)
            yield f"{heading}. Validation keeps each in one fold.", shown
        yield self._quality_section()

    def _quality_section(self) -> tuple[str, pd.DataFrame | None]:
        table = self.quality
        suspects = table.loc[table["problem"] != "", ["study", "problem"]].reset_index()
        if len(suspects):
            heading = f"Samples to check: {len(suspects)}. None is dropped."
            return heading, suspects.head(_MOST_ROWS_SHOWN)
        compared = table["correlation"].notna().sum()
        sexed = ((table["stated_sex"] != "") & (table["expressed_sex"] != "")).sum()
        checked = f"{compared:,} were compared with their study, and {sexed:,} with a stated sex"
        return f"No sample stands out: {checked}.", None

    def _label_sections(self, study: str) -> Iterator[tuple[str, pd.DataFrame | None]]:
        counts = self.labels[self.labels["study"] == study]
        others = self.other_columns[self.other_columns["study"] == study]
        if counts.empty:
            yield f"{study}: no column could be a label. Write a sample,label sheet.", None
        else:
            once = counts.assign(column=counts["column"].mask(counts["column"].duplicated(), ""))
            yield f"{study}: columns that could be labels", once[["column", "samples", "value"]]
        if not others.empty:
            listed = (f"{row.column} ({row.example}, ...)" for row in others.itertuples())
            yield f"  With many values: {name_some(listed, 12)}", None


def describe(data: AnnData | PathLike) -> Description:
    """Summarise the studies, their shared genes, possible labels and the samples to check.

    Parameters
    ----------
    data
        A pooled AnnData, or the path of its .h5ad file.

    Returns
    -------
    Description
        Print it, or use its tables, such as ``studies``, ``labels``, ``duplicates`` and
        ``quality``. Its ``save`` writes a page with pictures.

    Examples
    --------
    >>> import geome
    >>> describe(geome.simulate(studies=2, samples=10, genes=100)).studies["samples"].tolist()
    [10, 10]
    """
    adata = as_pooled(data)
    batches = adata.obs.groupby(["study", "platform"], sort=False)
    codes = batches.ngroup().to_numpy()
    studies = batches.size().reset_index(name="samples")
    present = ~np.isnan(adata.X)
    counts = np.array([present[codes == code].sum(axis=0) for code in range(len(studies))])
    measured = (counts > 0).astype(float)
    studies["genes"] = measured.sum(axis=1).astype(int)
    cells = studies["samples"] * studies["genes"]
    studies["missing"] = (1 - counts.sum(axis=1) / cells).fillna(1)
    names = (studies["study"] + " " + studies["platform"]).str.strip().tolist()
    labels, other_columns = _possible_labels(adata.obs)
    values = log2_values(adata)
    return Description(
        studies=studies,
        overlap=pd.DataFrame((measured @ measured.T).astype(int), index=names, columns=names),
        genes=adata.n_vars,
        shared_genes=int(measured.all(axis=0).sum()),
        labels=labels,
        other_columns=other_columns,
        duplicates=_named_pairs(adata.obs, find_duplicates(values, codes)),
        quality=sample_quality(values, adata.obs, adata.var, stated_sex(adata.obs)),
        simulated=bool(adata.uns.get("geome", {}).get("simulated")),
    )


def _possible_labels(obs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    labels: list[tuple[object, ...]] = []
    others = []
    for study, cells in description_cells(obs).groupby(obs["study"], sort=False):
        for column, texts in cells.drop(columns=list(NAMING_COLUMNS)).items():
            stated = texts[texts != ""]
            if stated.empty:
                continue
            counts = _class_counts(stated)
            if counts is None:
                others.append((study, column, stated.nunique(), stated.iloc[0][:40]))
                continue
            labels += [(study, column, value, count) for value, count in counts.items()]
            if len(stated) < len(texts):
                labels.append((study, column, "(empty)", len(texts) - len(stated)))
    return (
        pd.DataFrame(labels, columns=["study", "column", "value", "samples"]),
        pd.DataFrame(others, columns=["study", "column", "values", "example"]),
    )


def _class_counts(texts: pd.Series) -> pd.Series | None:
    """Count a column's values, as they are or without their numbers, if they are few enough."""
    most = min(_MOST_CLASSES, max(3, len(texts) // 3))
    if texts.nunique() <= most:
        return texts.value_counts()
    patterns = texts.map(without_numbers)
    has_words = patterns.str.contains(r"[^\W_]").all()
    return patterns.value_counts() if has_words and 1 < patterns.nunique() <= most else None


def _named_pairs(obs: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    table = {}
    for side in ("first", "second"):
        table[side] = obs.index[pairs[side]]
        table[f"{side}_study"] = obs["study"].to_numpy()[pairs[side]]
    return pd.DataFrame(table | {"correlation": pairs["correlation"]})
