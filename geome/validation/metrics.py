"""Accuracy figures from out-of-fold calls."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import rankdata

Codes = NDArray[np.intp]


def balanced_accuracy(codes: Codes, correct: NDArray[np.bool_]) -> float:
    """Average, over the classes present, the share of samples called rightly."""
    return float(np.mean([correct[codes == code].mean() for code in np.unique(codes)]))


def class_rates(codes: Codes, called: np.ndarray, code: int) -> tuple[np.ndarray, np.ndarray]:
    """Give one class's sensitivity and specificity; samples are the last axis of ``called``.

    A declined call (-1) counts against both.
    """
    inside, outside = called[..., codes == code], called[..., codes != code]
    return (inside == code).mean(axis=-1), ((outside != code) & (outside >= 0)).mean(axis=-1)


def headline_rates(codes: Codes, called: np.ndarray, positive: int | None) -> np.ndarray:
    """Give the positive class's sensitivity and specificity, or their means over all classes."""
    classes = np.unique(codes) if positive is None else [positive]
    return np.mean([class_rates(codes, called, code) for code in classes], axis=0)


def stratified_auc(codes: Codes, scores: NDArray[np.float64], strata: Codes) -> float:
    """Give the ROC AUC over pairs within a stratum, averaged over classes; NaN with no pair.

    Scores of different folds come from different models, so ranking them together misleads.
    """
    areas = []
    for code, column in enumerate(scores.T):
        wins = pairs = 0.0
        for stratum in np.unique(strata):
            rows = (strata == stratum) & ~np.isnan(column)
            inside = codes[rows] == code
            count = inside.sum()
            wins += rankdata(column[rows])[inside].sum() - count * (count + 1) / 2
            pairs += count * (~inside).sum()
        if pairs:
            areas.append(wins / pairs)
    return float(np.mean(areas)) if areas else np.nan


def study_alone_accuracy(class_table: pd.DataFrame) -> float:
    """Give the best balanced accuracy that knowing only a sample's study can reach."""
    return float((class_table / class_table.sum()).max(axis=1).sum() / class_table.shape[1])
