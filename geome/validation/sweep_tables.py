"""The tables that a sweep's out-of-fold calls give, and its corrected accuracy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv

from geome.validation.dataset import LabelledData, independent_units
from geome.validation.evaluation_tables import RESULTS_FORMAT_VERSION, plain_rows
from geome.validation.metrics import headline_rates
from geome.validation.sweep import SweepOutcome, Swept

#: How many successive gene counts make a window.
WINDOW = 10
_DRAWS = 500
_ENDS = (0.025, 0.975)
_SETTINGS_AT_ONCE = 8192


@dataclass(frozen=True, repr=False, eq=False)
class SweepTables:
    """A sweep's results. A maximum over settings is optimistic, and its column says so.

    Summaries are by ``method``: a kernel, or such as "rbf+svd" for all its denoised settings.
    """

    data: LabelledData
    outcome: SweepOutcome
    #: The code of the class that sensitivity refers to; None with more than two classes.
    positive: int | None
    #: The versions, checksums and command that repeat the run.
    run: dict[str, Any]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each setting, with its ``accuracy``, ``sensitivity`` and ``specificity``."""
        pooled = self.outcome.pooled
        sensitivity, specificity = headline_rates(pooled.codes, pooled.called, self.positive)
        return self.outcome.settings.assign(
            accuracy=_accuracy(pooled), sensitivity=sensitivity, specificity=specificity
        )

    @property
    def decisions(self) -> pd.DataFrame | None:
        """With two classes, `table`'s rows x samples; above 0 calls the second class."""
        values = self.outcome.pooled.decisions
        return None if values is None else pd.DataFrame(values, columns=self.data.samples.index)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """By method: its best setting, and its accuracy corrected for that choice."""
        best = self._best_rows(["method"]).set_index("method")
        corrected = [self._corrected(self._methods == method) for method in best.index]
        columns = ["corrected_accuracy", "corrected_low", "corrected_high"]
        table = pd.DataFrame(corrected, index=best.index, columns=columns)
        table.insert(0, "optimistic_accuracy", best.pop("optimistic_accuracy"))
        return table.join(best)

    @cached_property
    def best(self) -> pd.DataFrame:
        """By method and gene count: the best setting, and its ``optimistic_accuracy``."""
        return self._best_rows(["method", "genes"])

    @cached_property
    def windows(self) -> pd.DataFrame:
        """By method: the mean of `best` over each ten successive gene counts."""
        window = self.best.groupby("method").cumcount() // WINDOW
        windows = self.best.groupby(["method", window], sort=False).agg(
            first_genes=("genes", "min"),
            last_genes=("genes", "max"),
            optimistic_accuracy=("optimistic_accuracy", "mean"),
        )
        return windows.droplevel(1).reset_index()

    @cached_property
    def apart(self) -> pd.DataFrame:
        """By method and gene count: the best accuracy pooled, and averaged over studies apart.

        A column follows for each study. With no study swept apart there are no rows.
        """
        studies = {f"optimistic_in_{name}": each for name, each in self.outcome.apart.items()}
        accuracies = pd.DataFrame(
            {
                "optimistic_pooled": self.table["accuracy"],
                **{name: _accuracy(swept) for name, swept in studies.items()},
            }
        )
        best = accuracies.groupby([self._methods, self.table["genes"]], sort=False).max()
        best.insert(1, "optimistic_apart", best[list(studies)].mean(axis=1))
        return best.reset_index().iloc[: None if studies else 0]

    @cached_property
    def genes(self) -> pd.DataFrame:
        """All genes by their ``mean_rank`` over the folds."""
        order = np.argsort(self.outcome.mean_ranks, kind="stable")
        return self.data.gene_table(order).assign(mean_rank=self.outcome.mean_ranks[order])

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The figures over all settings as plain values, as ``metrics.json`` holds them."""
        codes, classes = self.outcome.pooled.codes, self.data.classes.tolist()
        corrected, *interval = (
            self._corrected(pd.Series(True, self.table.index))
            if len(self.summary) > 1
            else self.summary.filter(like="corrected").iloc[0].tolist()
        )
        return {
            "format_version": RESULTS_FORMAT_VERSION,
            "samples": len(codes),
            "classes": classes,
            "positive": None if self.positive is None else classes[self.positive],
            "settings": len(self.table),
            "optimistic_accuracy": float(self.table["accuracy"].max()),
            "corrected_accuracy": corrected,
            "corrected_interval": interval,
            "chance": self.outcome.pooled.chance,
            "summary": plain_rows(self.summary),
            "run": self.run,
        }

    @cached_property
    def _methods(self) -> pd.Series:
        kernels = self.table["kernel"]
        return kernels.where(self.table["svd"].isna(), kernels + "+svd").rename("method")

    def _best_rows(self, keys: list[str]) -> pd.DataFrame:
        table = self.table.assign(kernel=self._methods)
        table = table.rename(columns={"kernel": "method", "accuracy": "optimistic_accuracy"})
        rows = table.groupby(keys, sort=False)["optimistic_accuracy"].idxmax()
        return table.loc[rows].reset_index(drop=True)

    def _corrected(self, among: pd.Series) -> tuple[float, float, float]:
        pooled = self.outcome.pooled
        correct = pooled.called[among.to_numpy()] == pooled.codes
        return corrected_accuracy(correct, independent_units(self.data), self.outcome.pooled.chance)


def _accuracy(swept: Swept) -> NDArray[np.float64]:
    return (swept.called == swept.codes).mean(axis=1)


def corrected_accuracy(
    correct: NDArray[np.bool_], groups: NDArray[np.intp], chance: float
) -> tuple[float, float, float]:
    """Choose the best setting on resampled groups, and score it on the groups not drawn.

    ``correct`` is settings x samples, and ``chance`` the largest class's share. Gives the estimate
    and its 95% interval. This is the bootstrap bias correction of Tsamardinos, Greasidou and
    Borboudakis (2018), Machine Learning 107:1895.
    """
    random = np.random.default_rng(0)
    group = np.unique(groups, return_inverse=True)[1]
    count = group.max() + 1
    drawn = random.multinomial(count, np.full(count, 1 / count), _DRAWS)[:, group]
    drawn = drawn[(drawn == 0).any(axis=1)].astype(np.float32)
    # Less than one hit of luck settles ties afresh in each draw.
    luck = random.random((len(drawn), min(len(correct), _SETTINGS_AT_ONCE)), np.float32) / 2
    order = random.permutation(len(correct))
    best_hits, best = np.full(len(drawn), -1.0), np.zeros(len(drawn), int)
    for start in range(0, len(order), _SETTINGS_AT_ONCE):
        settings = order[start : start + _SETTINGS_AT_ONCE]
        hits = drawn @ correct[settings].T.astype(np.float32) + luck[:, : len(settings)]
        better = hits.max(axis=1) > best_hits
        best[better] = settings[hits.argmax(axis=1)][better]
        best_hits = np.maximum(best_hits, hits.max(axis=1))
    unseen = drawn == 0
    accuracies = (correct[best] & unseen).sum(axis=1) / unseen.sum(axis=1)
    shared = _shared_luck(correct.mean(axis=1).max(), accuracies.mean(), chance)
    estimate = accuracies.mean() - shared
    # A bootstrap of calls that are all right has no spread, so Jeffreys' interval is the least.
    least = betaincinv(count * estimate + 0.5, count * (1 - estimate) + 0.5, _ENDS)
    ends = [*np.maximum(np.quantile(accuracies, _ENDS) - shared, 0), *least]
    return float(estimate), float(min(ends)), float(max(ends))


def _shared_luck(best: float, bootstrapped: float, chance: float) -> float:
    """Give the optimism that the bootstrap misses by taking the calls as independent.

    Each left-out sample helps to train every other's call. Near chance that about doubles the
    variance of a setting's accuracy, and so the optimism; near certainty it adds nothing.
    """
    missed = (best - bootstrapped) * 4 * bootstrapped * (1 - bootstrapped)
    return max(0.0, min(missed, bootstrapped - chance))
