"""Kernel SVMs on the best-ranked genes, as scikit-learn classifiers."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from geome.errors import GeomeError
from geome.methods.arrays import Array, Indices, check_finite, check_positive, dense
from geome.methods.gene_statistics import GeneScaling, class_moments, rank_by_moments
from geome.methods.kernels import check_kernel, kernel_stacks, uses_noise
from geome.methods.knnd import check_noise
from geome.methods.svm import Setting, called_codes, class_signs, fit_stack, gene_counts, tune

_SVM_TOLERANCE = 1e-5
# Infinity is found later, in passes over the values that are made anyway.
_VALUES = {"dtype": (np.float64, np.float32), "ensure_all_finite": False}
_PARAMETER_NAMES = {
    "polynomial": "degree",
    "rbf": "width",
    "ekm": "width",
    "saigo": "width",
    "me": "g",
}


class _KernelSVM(ClassifierMixin, BaseEstimator):
    kernel: str
    genes: int | Sequence[int]
    noise: float
    C: float
    standardize: bool
    tune: bool

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Rank the genes and fit.

        Parameters
        ----------
        X
            Samples x genes, on a log scale, with NaN for a missing value.
        y
            Each sample's class.

        Examples
        --------
        >>> model = MEClassifier(genes=1).fit([[6.1], [6.3], [8.0], [8.2]], ["a", "a", "b", "b"])
        >>> model.classes_.tolist()
        ['a', 'b']
        """
        x, labels = validate_data(self, X, y, **_VALUES)
        setting = self._setting(*x.shape)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise GeomeError(
                f"All training samples are of one class, {classes[0]}. Give at least two classes."
            )
        moments = class_moments(x, codes)
        scaling = GeneScaling.from_moments(moments)
        if not self.standardize:
            scaling = GeneScaling(np.zeros(x.shape[1]), np.ones(x.shape[1]))
        if self.tune:
            setting = tune(scaling.apply(x), codes, kernel=self.kernel, start=setting)
            self.best_params_ = self._named(setting)
        genes = rank_by_moments(
            moments,
            np.bincount(codes),
            count=max(setting.counts),
            fill=np.nan_to_num(scaling.means),
        )
        self.classes_, self.selected_genes_, self.scaling_ = classes, genes, scaling.of(genes)
        self._fit_machines(self.scaling_.apply(x[:, genes]), codes, setting)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Score samples, each on its own.

        With two classes there is one value a sample, and above 0 calls ``classes_[1]``.
        With more there is a column for each class, against the rest.

        Parameters
        ----------
        X
            Samples x the genes of training, with NaN for a missing value.

        Examples
        --------
        >>> model = MEClassifier(genes=1).fit([[6.1], [6.3], [8.0], [8.2]], ["a", "a", "b", "b"])
        >>> model.decision_function([[6.0], [8.1]]) > 0
        array([False,  True])
        """
        values = self._decisions(X)
        return values[:, 0] if len(self.classes_) == 2 else values

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        """Call each sample's class.

        Parameters
        ----------
        X
            Samples x the genes of training, with NaN for a missing value.

        Examples
        --------
        >>> model = MEClassifier(genes=1).fit([[6.1], [6.3], [8.0], [8.2]], ["a", "a", "b", "b"])
        >>> model.predict([[6.0], [8.1]]).tolist()
        ['a', 'b']
        """
        codes = called_codes(self._decisions(X))
        return self.classes_[codes]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _setting(self, samples: int, genes: int) -> Setting:
        check_kernel(self.kernel, samples=samples)
        parameter = getattr(self, _PARAMETER_NAMES[self.kernel]) if self.kernel != "linear" else 1
        check_kernel(self.kernel, parameters=[parameter])
        check_noise(self.noise)
        check_positive(self.C, "C")
        return Setting(gene_counts(self.genes, genes), self.noise, parameter, self.C)

    def _named(self, setting: Setting) -> dict[str, object]:
        counts = setting.counts
        named = {"genes": counts[0] if len(counts) == 1 else tuple(counts), "C": setting.cost}
        if self.kernel != "linear":
            named[_PARAMETER_NAMES[self.kernel]] = setting.parameter
        return named | ({"noise": setting.noise} if uses_noise(self.kernel) else {})

    def _fit_machines(self, x: Array, codes: Indices, setting: Setting) -> None:
        counts, repeats = np.unique(setting.counts, return_counts=True)
        signs = class_signs(codes, len(self.classes_))
        stacks = kernel_stacks(
            self.kernel,
            x,
            counts=counts.tolist(),
            noise=setting.noise,
            parameters=[setting.parameter],
        )
        self.machines_ = [
            fit_stack(stack, signs, [setting.cost], tol=_SVM_TOLERANCE) for stack in stacks
        ]
        self.shares_ = repeats / repeats.sum()

    def _decisions(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        chosen = dense(validate_data(self, X, reset=False, **_VALUES)[:, self.selected_genes_])
        check_finite(chosen, "The table of values")
        new = self.scaling_.apply(chosen)
        by_count = np.concatenate([machine.decisions(new)[:, 0, 0] for machine in self.machines_])
        return np.tensordot(self.shares_, by_count, axes=1)


class MEClassifier(_KernelSVM):
    """An SVM on the maximum-entropy kernel of kNND distances (Fujibuchi & Kato 2007).

    It takes missing values and any number of classes, and weights the classes equally.
    A sample's call does not depend on the others given with it.

    Parameters
    ----------
    genes
        How many of the best genes to use, by the t statistic. With several counts, a model is
        fitted for each, and their decision values are averaged.
    noise
        The assumed share of noisy values, the paper's nu: see `knnd`.
    g
        The paper's G, which loosens the bounds on distances: see `me_kernel`.
    C
        The SVM's cost of a margin error.
    standardize
        Scale each gene by its mean and SD in the training samples.
    tune
        Choose one of the gene counts, and `noise`, `g` and `C` from the paper's grids, by 5-fold
        cross-validation in the training samples.

    Attributes
    ----------
    classes_
        The labels, sorted.
    selected_genes_
        The columns that are used, best first.
    best_params_
        With `tune`, the values chosen.

    Examples
    --------
    >>> x = [[0.1, 5.0], [0.3, np.nan], [2.0, 5.2], [2.2, 4.9]]
    >>> model = MEClassifier(genes=1).fit(x, ["normal", "normal", "tumour", "tumour"])
    >>> model.predict([[1.9, np.nan]]).tolist(), model.selected_genes_.tolist()
    (['tumour'], [0])
    """

    kernel = "me"

    def __init__(
        self,
        genes: int | Sequence[int] = (25, 100, 400),
        *,
        noise: float = 0.05,
        g: float = 1.0,
        C: float = 0.5,
        standardize: bool = True,
        tune: bool = False,
    ) -> None:
        self.genes = genes
        self.noise = noise
        self.g = g
        self.C = C
        self.standardize = standardize
        self.tune = tune


class KernelClassifier(_KernelSVM):
    """An SVM on any of the ME paper's six kernels, fitted as `MEClassifier` is.

    Parameters
    ----------
    kernel
        "linear", "polynomial" or "rbf", which see 0 for a missing value once genes are scaled;
        or "ekm", "saigo" or "me", which are built on kNND.
    degree
        The polynomial kernel's degree.
    width
        The squared width of "rbf", "ekm" and "saigo", as a multiple of the mean distance.
    genes, noise, g, C, standardize, tune
        As for `MEClassifier`. `tune` also chooses `degree` or `width`.

    Examples
    --------
    >>> x = [[0.1, 5.0], [0.3, np.nan], [2.0, 5.2], [2.2, 4.9]]
    >>> model = KernelClassifier("linear", genes=1).fit(x, ["normal", "normal", "tumour", "tumour"])
    >>> model.predict([[1.9, np.nan]]).tolist()
    ['tumour']
    """

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        genes: int | Sequence[int] = (25, 100, 400),
        noise: float = 0.05,
        degree: int = 2,
        width: float = 1.0,
        g: float = 1.0,
        C: float = 0.5,
        standardize: bool = True,
        tune: bool = False,
    ) -> None:
        self.kernel = kernel
        self.genes = genes
        self.noise = noise
        self.degree = degree
        self.width = width
        self.g = g
        self.C = C
        self.standardize = standardize
        self.tune = tune
