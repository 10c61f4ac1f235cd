"""An ME or MAMA classifier for R, which knows its genes by name."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from geome.errors import GeomeError, name_some
from geome.io.h5ad import as_pooled
from geome.pool.labels import resolve_labels


@dataclass(frozen=True)
class NamedClassifier:
    """A fitted estimator, with the names of its columns."""

    estimator: Any
    #: Indexed by gene, with ``symbol`` where the data had it.
    genes: pd.DataFrame
    #: In the order of the labels' levels.
    classes: pd.Index

    @classmethod
    def fit(cls, estimator: Any, adata: AnnData, label: Any) -> tuple[Self, pd.Series]:
        """Fit on the labelled samples. Also give every sample's label."""
        adata = as_pooled(adata)
        labels = resolve_labels(adata, label)
        known = labels.notna().to_numpy()
        values = np.asarray(adata.X)
        estimator.fit(values if known.all() else values[known], labels[known].to_numpy(str))
        genes = pd.DataFrame(adata.var).filter(["symbol"])
        return cls(estimator, genes, labels.cat.categories), labels

    def coefficients(self) -> pd.DataFrame:
        """Give the genes in use, best first; for MAMA by class, with their weights."""
        selected = pd.DataFrame({"gene": self.estimator.selected_genes_})
        table = getattr(self.estimator, "signatures_", selected)
        named = self.genes.iloc[table["gene"]].reset_index(names="gene")
        return named.join(table.drop(columns="gene"))

    def predict(self, adata: AnnData) -> pd.DataFrame:
        """Give each sample's call and its score for each class."""
        new = as_pooled(adata)
        columns = new.var_names.get_indexer(self.genes.index)
        used = self.estimator.selected_genes_
        if len(absent := self.genes.index[used[columns[used] < 0]]):
            raise GeomeError(
                f"The new data lacks {len(absent):,} of the fit's {len(used):,} genes: "
                f"{name_some(absent, 3)}. Its rows are {name_some(new.var_names, 3)}. Genes go in "
                "rows. To call samples from another platform, use geome_train."
            )
        values = np.asarray(new.X)[:, columns]
        values[:, columns < 0] = np.nan
        decisions = self.estimator.decision_function(values)
        scores = np.c_[-decisions, decisions] if decisions.ndim == 1 else decisions
        table = pd.DataFrame(scores, new.obs_names, self.estimator.classes_)[self.classes]
        table = table.add_prefix("score_")
        table.insert(0, "predicted", self.estimator.predict(values))
        return table
