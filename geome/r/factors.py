"""Calls as factors with all the levels of the labels that they were learned from."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from geome.pool.labels import cell_text, find_column

_FACTOR_KINDS = ("categorical", "boolean", "integer", "floating", "mixed-integer-float")


@dataclass(frozen=True)
class Levels:
    """The levels of the user's factor; none if the labels were not one."""

    names: tuple[str, ...] = ()
    ordered: bool = False

    @classmethod
    def of(cls, label: Any) -> Self:
        """Take them from what `as_factor` gave."""
        if not isinstance(getattr(label, "dtype", None), pd.CategoricalDtype):
            return cls()
        return cls(tuple(map(str, label.cat.categories)), label.cat.ordered)

    def factor(self, calls: Any, classes: pd.Index) -> pd.Categorical:
        """Give calls among `classes` under the user's own spelling of each."""
        tidied = {cell_text(name): name for name in reversed(self.names)}
        spelled = [n if n in self.names else tidied.get(n, n) for n in map(_as_in_r, classes)]
        codes = pd.Index(classes, dtype=object).get_indexer(pd.Index(calls, dtype=object))
        levels = list(dict.fromkeys([*self.names, *spelled]))
        return pd.Categorical.from_codes(codes, spelled).set_categories(levels, self.ordered)

    def in_table(self, table: pd.DataFrame, classes: pd.Index) -> pd.DataFrame:
        """Make factors of a table's true and predicted classes."""
        names = table.filter(regex="^(true$|predicted)")
        return table.assign(**{name: self.factor(table[name], classes) for name in names})


def as_factor(adata: AnnData, label: Any) -> Any:
    """Give labels that are a factor, numbers or logical, or such a column, as R's factor."""
    column = find_column(adata.obs, label) if isinstance(label, str) else None
    cells = label if column is None else adata.obs[column]
    if not isinstance(cells, pd.Series) or pd.api.types.infer_dtype(cells) not in _FACTOR_KINDS:
        return label
    return cells.astype("category").cat.rename_categories(_as_in_r)


def _as_in_r(name: object) -> str:
    if isinstance(name, str):
        return name
    return str(name).upper() if isinstance(name, bool | np.bool_) else cell_text(name)
