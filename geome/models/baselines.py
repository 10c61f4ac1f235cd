"""The classifiers that ME is compared with. Each weighs the classes equally and is seeded."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from geome.methods.arrays import Array, Indices, unit
from geome.methods.gene_statistics import rank_genes


class _Screened(ClassifierMixin, BaseEstimator):
    """A classifier on the genes with the best t statistics, which keeps it quick."""

    _GENES = 500

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose genes and fit. `X` is samples x genes on one scale, with no missing value."""
        x, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.screened_ = rank_genes(x, codes, self._GENES)
        importance = self._fit(x[:, self.screened_], codes)
        order = np.argsort(-importance, kind="stable")[: np.count_nonzero(importance)]
        self.selected_genes_ = self.screened_[order]
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Give samples x classes or, with two classes, the second's lead over the first."""
        scores = self._all_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Call the class with the largest score."""
        winners = self._all_scores(X).argmax(axis=1)
        return self.classes_[winners]

    def _all_scores(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self._scores(
            validate_data(self, X, dtype=np.float64, reset=False)[:, self.screened_]
        )

    def _fit(self, x: Array, codes: Indices) -> Array:
        """Fit, and give each gene's importance."""
        raise NotImplementedError

    def _scores(self, x: Array) -> Array:
        raise NotImplementedError


class _Linear(_Screened):
    """Weights from scikit-learn, about the point midway between the class means.

    A fitted intercept follows a fold's class counts, which give the left-out label away.
    """

    def _fit(self, x: Array, codes: Indices) -> Array:
        means = _class_means(x, codes)
        self.origin_ = means.mean(axis=0)
        scale = float(unit(np.std(x - self.origin_)))
        weights = self._weights((x - self.origin_) / scale, codes) / scale
        self.coef_ = np.r_[-weights, weights] / 2 if len(weights) == 1 else weights
        self.intercept_ = -(self.coef_ * (means - self.origin_)).sum(axis=1) / 2
        return np.abs(self.coef_).sum(axis=0)

    def _scores(self, x: Array) -> Array:
        return (x - self.origin_) @ self.coef_.T + self.intercept_

    def _weights(self, x: Array, codes: Indices) -> Array:
        """Give classes x genes or, with two classes, one row for the second."""
        raise NotImplementedError


class ElasticNet(_Linear):
    """Logistic regression with a penalty that is half L1 and half L2.

    The penalty is a tenth of the least that keeps every gene out.
    """

    def _weights(self, x: Array, codes: Indices) -> Array:
        from sklearn.linear_model import LogisticRegression

        means = _class_means(x, codes)
        emptying = 2 * float(unit(np.abs(means).max())) / len(means)
        net = LogisticRegression(
            l1_ratio=0.5,
            solver="saga",
            class_weight="balanced",
            tol=3e-3,
            max_iter=10_000,
            random_state=0,
        )
        cost = 10 / (len(x) * emptying)
        # scikit-learn 1.10 replaces C, and the last release for Python 3.11 has no alpha.
        penalty = {"alpha": 1 / cost} if "alpha" in net.get_params() else {"C": cost}
        return net.set_params(**penalty).fit(x, codes).coef_


class LinearSVM(_Linear):
    """A linear SVM for each class against the rest, with C = 1 on samples of unit length."""

    def _weights(self, x: Array, codes: Indices) -> Array:
        from sklearn.svm import LinearSVC

        return LinearSVC(C=1 / x.shape[1], class_weight="balanced", dual=False).fit(x, codes).coef_


class ShrunkenCentroids(_Linear):
    """Nearest shrunken centroids (Tibshirani et al. 2002), shrunk until half the genes are left."""

    def _weights(self, x: Array, codes: Indices) -> Array:
        from sklearn.neighbors import NearestCentroid

        weights = _class_means(x, codes)
        varies = (x - weights[codes]).std(axis=0) > 1e-9  # the others have nothing to shrink by
        if varies.any():
            deviations = NearestCentroid().fit(x[:, varies], codes).deviations_
            threshold = np.quantile(np.abs(deviations).max(axis=0), 0.5, method="lower") * 0.999
            shrunk = NearestCentroid(shrink_threshold=threshold or None).fit(x[:, varies], codes)
            gaps = shrunk.centroids_ - shrunk.centroids_.mean(axis=0)
            spreads = shrunk.within_class_std_dev_ + np.median(shrunk.within_class_std_dev_)
            weights[:, varies] = gaps * shrunk.deviations_.any(axis=0) / spreads**2
        return weights


class RandomForest(_Screened):
    """A forest of 200 trees, whose votes are weighed against each class's size."""

    def _fit(self, x: Array, codes: Indices) -> Array:
        from sklearn.ensemble import RandomForestClassifier

        # Leaves of one sample would be pure, and class weights would then change no vote.
        self.forest_ = RandomForestClassifier(
            200, min_samples_leaf=3, class_weight="balanced", random_state=0
        ).fit(x, codes)
        return self.forest_.feature_importances_

    def _scores(self, x: Array) -> Array:
        return self.forest_.predict_proba(x)


class TopPairs(_Screened):
    """A vote of 15 top-scoring pairs of genes for each class (Tan et al. 2005).

    A pair votes for its class when its first gene is above its second. No gene votes twice.
    """

    _PAIRS, _CANDIDATES = 15, 50

    def _fit(self, x: Array, codes: Indices) -> Array:
        self.pairs_ = [self._best_pairs(x, codes == code) for code in range(len(self.classes_))]
        importance = np.zeros(x.shape[1])
        for pairs in self.pairs_:
            np.maximum.at(importance, pairs, 1 / np.arange(1, len(pairs) + 1)[:, None])
        return importance

    def _scores(self, x: Array) -> Array:
        votes = [np.sign(x[:, pairs[:, 0]] - x[:, pairs[:, 1]]) for pairs in self.pairs_]
        return np.column_stack([vote.sum(axis=1) / max(1, vote.shape[1]) for vote in votes])

    def _best_pairs(self, x: Array, inside: NDArray[np.bool_]) -> Indices:
        contrast = np.where(inside, 1 / inside.sum(), -1 / (~inside).sum())
        gaps = contrast @ x
        order = np.argsort(gaps, kind="stable")
        down, up = order[: self._CANDIDATES], order[::-1][: self._CANDIDATES]
        merits = np.tensordot(contrast, x[:, up, None] > x[:, None, down], axes=1).round(9)
        best_first = np.lexsort(((gaps[down] - gaps[up, None]).ravel(), -merits.ravel()))
        pairs: list[tuple[int, int]] = []
        used: set[int] = set()
        for pair in zip(up[best_first // len(down)], down[best_first % len(down)], strict=True):
            if len(pairs) < self._PAIRS and len(set(pair) - used) == 2:
                pairs.append(pair)
                used.update(pair)
        return np.array(pairs, dtype=np.intp).reshape(-1, 2)


def _class_means(x: Array, codes: Indices) -> Array:
    return np.array([x[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
