"""The samples as the pictures show them: few enough to draw, adjusted and projected once."""

from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from geome.methods.gene_statistics import standardize_genes, standardize_samples
from geome.methods.knnd import knnd
from geome.methods.max_entropy import me_kernel
from geome.models.catalog import make_model
from geome.models.mama import MAMAClassifier
from geome.models.training_set import Method, TrainingSet
from geome.report.findings import Array, NotApplicableError, Result, data_of
from geome.validation.evaluation_tables import EvaluationTables

#: More points than this only hide each other, and the ME kernel's time is cubic in them.
MOST_SHOWN = 300
MOST_GENES = 1000
_NOISE, _G, _TOLERANCE = 0.05, 1.0, 0.05


class Projection(NamedTuple):
    """Samples on their first two components."""

    points: Array
    #: Each component's share of the variance.
    shares: Array
    genes: int


class View:
    """What the pictures of one result have in common."""

    def __init__(self, result: Result) -> None:
        #: The rows of the result's data that are shown.
        self.rows = representative_rows(result.data.training)
        self.training = result.data.training.take(self.rows)
        self.studies = result.data.studies[self.rows]
        self._methods = result.plan.methods if isinstance(result, EvaluationTables) else []
        #: Whether the result's classifiers had differences between batches removed.
        self.adjusts = len(np.unique(self.training.batches)) > 1 and any(
            method.name != "study" for method in self._methods
        )
        self._projections: dict[tuple[bool, bool], Projection] = {}

    def values(self, adjusted: bool | None) -> Array:
        """Give samples x genes; for None, adjusted if the result's classifier saw them so."""
        return self._adjusted if self._resolved(adjusted) else self._scaled

    def projection(self, adjusted: bool | None, *, kernel: bool) -> Projection:
        """Give the PCA of the most variable genes, or the kernel PCA of their ME kernel."""
        key = self._resolved(adjusted), kernel
        if key not in self._projections:
            values = _variable_genes(self.values(adjusted))
            products = _me_products(values) if kernel else _plain_products(values)
            self._projections[key] = Projection(*_components(products), values.shape[1])
        return self._projections[key]

    @cached_property
    def mama_place(self) -> int:
        """Where MAMA stands among the methods."""
        for place, method in enumerate(self._methods):
            if method.name == "mama" or isinstance(method.classifier, MAMAClassifier):
                return place
        raise NotApplicableError('This figure needs an evaluation with the method "mama".')

    @cached_property
    def mama(self) -> Any:
        """The result's MAMA model, fitted to all the samples shown."""
        return self._fitted(self._methods[self.mama_place])

    @cached_property
    def _adjusted(self) -> Array:
        return self._fitted(Method()).adjusted_

    @cached_property
    def _scaled(self) -> Array:
        return standardize_samples(self.training.values)

    def _fitted(self, method: Method) -> Any:
        shown = self.training
        return make_model(method.classifier).fit(shown.values, shown.codes, shown.batches)

    def _resolved(self, adjusted: bool | None) -> bool:
        return self.adjusts if adjusted is None else adjusted


_VIEWS: WeakKeyDictionary[Result, View] = WeakKeyDictionary()


def view_of(result: Result) -> View:
    """Give a result's view, which is kept for as long as the result is."""
    data_of(result)
    if result not in _VIEWS:
        _VIEWS[result] = View(result)
    return _VIEWS[result]


def representative_rows(training: TrainingSet) -> NDArray[np.intp]:
    """Draw `MOST_SHOWN` samples: first two of each class in each batch, then in proportion."""
    random = np.random.default_rng(0)
    cells = training.batches * training.n_classes + training.codes
    turns = np.empty(len(cells))
    for cell in np.unique(cells):
        places = random.permutation((cells == cell).sum())
        turns[cells == cell] = np.where(places < 2, places - 3, places / len(places))
        turns[cells == cell] += random.random() * 1e-6
    # However many batches there are, every class is shown.
    turns[np.unique(training.codes, return_index=True)[1]] = -4
    return np.sort(np.argsort(turns, kind="stable")[:MOST_SHOWN])


def _variable_genes(values: Array) -> Array:
    """Keep the most variable of the genes that most samples measure. No label takes part."""
    counts = (~np.isnan(values)).sum(axis=0)
    enough = min(0.9 * len(values), np.sort(counts)[-min(MOST_GENES, len(counts))])
    measured = values[:, counts >= max(2, enough)]
    if len(values) < 3 or measured.shape[1] < 2:
        raise NotApplicableError("A map of the samples needs three samples and two genes.")
    return measured[:, np.argsort(-np.nanvar(measured, axis=0), kind="stable")[:MOST_GENES]]


def _plain_products(values: Array) -> Array:
    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    return centred @ centred.T


def _me_products(values: Array) -> Array:
    distances = knnd(standardize_genes(values), _NOISE)
    if not distances.any():
        return distances
    kernel = me_kernel(distances, _G, _TOLERANCE).kernel
    return kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()


def _components(products: Array) -> tuple[Array, Array]:
    if np.trace(products) < 1e-18:
        raise NotApplicableError("The samples do not differ, so there is nothing to map.")
    last = len(products) - 1
    variances, axes = eigh(products, subset_by_index=(last - 1, last))
    variances, axes = np.maximum(variances[::-1], 0), axes[:, ::-1]
    # An axis has no direction of its own; fixing one gives the same picture on every machine.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    return axes * signs * np.sqrt(variances), variances / np.trace(products)
