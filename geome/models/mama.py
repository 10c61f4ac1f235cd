"""MAMA as a scikit-learn classifier."""

import math
from numbers import Integral, Real
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from geome.errors import GeomeError, name_some
from geome.methods.arrays import Array, Indices, check_finite, check_positive
from geome.methods.mama import Signatures, Voter, find_signatures, join
from geome.methods.mama_values import Prepared, choose_logarithm, prepare, take_logs, variable_genes
from geome.progress import log

#: The most training samples when the programs' own weights vote: the cost is about cubic.
MOST_SAMPLES = 2000
#: When ridge regression sets the weights, on all samples, this many are enough to choose genes.
SAMPLES_TO_CHOOSE_GENES = 500

_VALUES = {"dtype": np.float64, "order": "C", "ensure_all_finite": False}


class MAMAClassifier(ClassifierMixin, BaseEstimator):
    """Maximal margin linear programming (Antonov et al. 2004).

    For each class, a linear program finds a signature: few genes whose log values sum to one
    level inside the class and to another outside it. The class with the largest vote is called.
    It takes missing values and any number of classes. A sample's call does not depend on the
    others given with it. The paper's method is ``MAMAClassifier(1, sd_threshold=...)``.

    Parameters
    ----------
    n_signatures
        The most signatures a class gets, each found without the genes of those before. A class
        gets no more once it has 500 genes, or once the remaining genes cannot separate it.
    combine
        How several signatures become one vote: "ridge" refits their genes' weights by ridge
        regression, with the classes weighted equally; "average" averages their votes. With
        "ridge", the programs see at most 500 samples and the regression sees all.
    ridge
        That regression's penalty, as a multiple of the sum of the genes' variances.
    scale
        "linear" for unlogged intensities or ratios, "log" for values to use as they are, or
        "auto" to judge from the training values.
    sd_threshold
        A number selects the paper's preparation: keep the genes whose SD in training is above it,
        add 400 to unlogged values, and measure logs from 0. By default every gene is kept, the
        median is added to unlogged values, and each gene is measured from below its own range.
    epsilon
        How far a training sample's sum may lie from its level; the level outside the class is 1.
    C
        A number softens the margin: a sample may lie outside its band, at this cost. At 1 the
        slack does about as much as a gene whose classes lie half an SD apart. By default the
        margin is hard, as in the paper, unless the classes overlap.
    verbose
        Whether to name classes that have one sample or cannot be separated.

    Attributes
    ----------
    classes_
        The labels, sorted.
    coef_, intercept_
        Classes x genes, and one a class. The votes are ``logs(X) @ coef_.T + intercept_``.
    margins_
        The paper's z for each class's first signature. At ``2 * epsilon``, the least it can be,
        no weights separate the class from the rest.
    signatures_
        A row for each gene of each class, most important first: ``class``, ``gene`` (the column's
        position), ``name`` (if the columns had names), ``weight`` and ``signature`` (from 1).
    selected_genes_
        The columns that any class uses, by weight times SD, most important first.
    set_aside_
        For each class, the training rows that its program left out to become separable.

    Examples
    --------
    >>> x = [[6.1, 9.0], [6.3, np.nan], [8.0, 9.2], [8.2, 8.9]]
    >>> model = MAMAClassifier().fit(x, ["normal", "normal", "tumour", "tumour"])
    >>> model.predict([[7.9, np.nan]]).tolist(), int(model.selected_genes_[0])
    (['tumour'], 0)
    """

    def __init__(
        self,
        n_signatures: int = 5,
        *,
        combine: str = "ridge",
        ridge: float = 0.3,
        scale: str = "auto",
        sd_threshold: float | None = None,
        epsilon: float = 0.05,
        C: float | None = None,
        verbose: bool = True,
    ) -> None:
        self.n_signatures = n_signatures
        self.combine = combine
        self.ridge = ridge
        self.scale = scale
        self.sd_threshold = sd_threshold
        self.epsilon = epsilon
        self.C = C
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find each class's signatures.

        Parameters
        ----------
        X
            Samples x genes, with NaN for a missing value.
        y
            Each sample's class.

        Examples
        --------
        >>> model = MAMAClassifier().fit([[6.1], [6.3], [8.0], [8.2]], ["a", "a", "b", "b"])
        >>> model.classes_.tolist()
        ['a', 'b']
        """
        self._check_settings()
        x, labels = validate_data(self, X, y, **_VALUES)
        check_classification_targets(labels)
        classes, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        _check_training_set(x, classes, refitted=self._refits)
        threshold = self.sd_threshold
        logarithm = choose_logarithm(x, self.scale, paper=threshold is not None)
        paper_genes = None if threshold is None else variable_genes(x, threshold)
        prepared = prepare(take_logs(x, logarithm), codes, paper_genes=paper_genes)
        found, self.voters_ = self._fit_classes(prepared, codes)
        self.classes_, self.logarithm_ = classes, logarithm
        self.margins_ = np.array([one.margin for one in found])
        self.set_aside_ = [one.set_aside for one in found]
        self._describe(self.voters_)
        if self.verbose:
            _warn_of_weak_classes(classes, sizes, found)
        return self

    def logs(self, X: ArrayLike) -> Array:
        """Give the log values that `coef_` applies to.

        Parameters
        ----------
        X
            Samples x the genes of training, with NaN for a missing value.

        Examples
        --------
        >>> model = MAMAClassifier(scale="log").fit([[6], [6.3], [8], [8.2]], ["a", "a", "b", "b"])
        >>> model.logs([[7.5]])
        array([[7.5]])
        """
        return np.array(take_logs(self._new_values(X), self.logarithm_))

    def votes(self, X: ArrayLike) -> Array:
        """Give samples x classes: near 1 for a member of the class, and near 0 for the others.

        A signature gene that a sample lacks is estimated from the class's other genes.

        Parameters
        ----------
        X
            Samples x the genes of training, with NaN for a missing value.

        Examples
        --------
        >>> model = MAMAClassifier().fit([[6.1], [6.3], [8.0], [8.2]], ["a", "a", "b", "b"])
        >>> model.votes([[6.0], [8.1]]).argmax(axis=1).tolist()
        [0, 1]
        """
        x = self._new_values(X)
        return np.column_stack(
            [voter.vote(take_logs(x[:, voter.genes], self.logarithm_)) for voter in self.voters_]
        )

    def decision_function(self, X: ArrayLike) -> Array:
        """Give the votes or, with two classes, the lead of ``classes_[1]`` over the other.

        Parameters
        ----------
        X
            Samples x the genes of training, with NaN for a missing value.

        Examples
        --------
        >>> model = MAMAClassifier().fit([[6.1], [6.3], [8.0], [8.2]], ["a", "a", "b", "b"])
        >>> model.decision_function([[6.0], [8.1]]) > 0
        array([False,  True])
        """
        votes = self.votes(X)
        return votes[:, 1] - votes[:, 0] if len(self.classes_) == 2 else votes

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        """Call the class with the largest vote.

        Parameters
        ----------
        X
            Samples x the genes of training, with NaN for a missing value.

        Examples
        --------
        >>> model = MAMAClassifier().fit([[6.1], [6.3], [8.0], [8.2]], ["a", "a", "b", "b"])
        >>> model.predict([[6.0], [8.1]]).tolist()
        ['a', 'b']
        """
        codes = self.votes(X).argmax(axis=1)
        return self.classes_[codes]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _refits(self) -> bool:
        return self.n_signatures > 1 and self.combine == "ridge"

    def _fit_classes(
        self, prepared: Prepared, codes: Indices
    ) -> tuple[list[Signatures], list[Voter]]:
        sizes = np.bincount(codes)
        shares = len(codes) / len(sizes) / sizes[codes]
        most = SAMPLES_TO_CHOOSE_GENES if self._refits else MOST_SAMPLES
        found, voters = [], []
        for in_class in codes == np.arange(len(sizes))[:, None]:
            signatures = find_signatures(
                prepared.values,
                in_class,
                count=self.n_signatures,
                epsilon=self.epsilon,
                most_samples=most,
                cost=self.C,
            )
            found.append(signatures)
            voters.append(
                join(
                    signatures,
                    prepared,
                    in_class=in_class,
                    shares=shares,
                    refit=self._refits,
                    ridge=self.ridge,
                )
            )
        return found, voters

    def _check_settings(self) -> None:
        count, threshold, epsilon = self.n_signatures, self.sd_threshold, self.epsilon
        if not (isinstance(count, Integral) and count >= 1):
            raise GeomeError(f"n_signatures must be a whole number from 1, not {count!r}.")
        if self.combine not in ("ridge", "average"):
            raise GeomeError(f"combine must be ridge or average, not {self.combine!r}.")
        if not (threshold is None or (isinstance(threshold, Real) and 0 <= threshold < math.inf)):
            raise GeomeError(f"sd_threshold must be a number from 0, not {threshold!r}.")
        if not (isinstance(epsilon, Real) and 1e-4 <= epsilon <= 0.5):
            raise GeomeError(f"epsilon must be a number from 0.0001 to 0.5, not {epsilon!r}.")
        check_positive(self.ridge, "ridge")
        if not (self.C is None or (isinstance(self.C, Real) and 0.1 <= self.C < math.inf)):
            raise GeomeError(f"C must be a number from 0.1, not {self.C!r}.")

    def _new_values(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, **_VALUES)
        check_finite(x, "The table of values")
        return x

    def _describe(self, voters: list[Voter]) -> None:
        self.intercept_ = np.array([one.level - one.centres @ one.weights for one in voters])
        codes = np.repeat(np.arange(len(voters)), [len(one.genes) for one in voters])
        genes, weights, signatures, sds = (
            np.concatenate([getattr(one, field) for one in voters])
            for field in ("genes", "weights", "signatures", "sds")
        )
        self.coef_ = np.zeros((len(voters), self.n_features_in_))
        self.coef_[codes, genes] = weights
        importance = np.abs(weights) * sds
        used, positions = np.unique(genes, return_inverse=True)
        self.selected_genes_ = used[np.argsort(-np.bincount(positions, importance), kind="stable")]
        table = {"class": self.classes_[codes], "gene": genes}
        if hasattr(self, "feature_names_in_"):
            table["name"] = self.feature_names_in_[genes]
        table |= {"weight": weights, "signature": signatures}
        order = np.lexsort((-importance, codes))
        self.signatures_ = pd.DataFrame({name: column[order] for name, column in table.items()})


def _check_training_set(x: Array, classes: NDArray[np.generic], *, refitted: bool) -> None:
    if len(classes) < 2:
        raise GeomeError(f"MAMA needs two classes or more, but got one class: {classes[0]}.")
    if len(x) > MOST_SAMPLES and not refitted:
        raise GeomeError(
            f"With these settings MAMA takes at most {MOST_SAMPLES:,} training samples, not "
            f"{len(x):,}. The default n_signatures and combine take any number."
        )
    check_finite(x, "The table of values")


def _warn_of_weak_classes(
    classes: NDArray[np.generic], sizes: Indices, found: list[Signatures]
) -> None:
    if (sizes == 1).any():
        log.warning(
            f"MAMA: one training sample is all there is of class {name_some(classes[sizes == 1])}, "
            "so its signature describes that sample alone. Add samples, or merge the class."
        )
    for name, one in zip(classes, found, strict=True):
        if one.features and not len(one.set_aside):
            continue
        outcome = (
            f"Its genes were chosen without training rows {name_some(one.set_aside)}"
            if one.features
            else "It has no signature, and gives every sample the same vote"
        )
        log.warning(
            f"MAMA: no weights separate class {name} from the rest. {outcome}. "
            "Look for one array under two labels, or give more genes."
        )
