"""95% intervals for balanced accuracy, and for the difference between two methods.

Two or three studies say little about how studies vary, so their own spread is averaged with a
usual one. Variances are in multiples of one call's.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from geome.methods.arrays import Array, Indices

_Z = 1.96
#: The usual variance between studies, of an accuracy and of a difference between methods.
_USUAL_SPREAD, _USUAL_SPREAD_OF_LEAD = 0.12, 0.08
#: The usual spread counts as this many studies.
_USUAL_STUDIES = 4
#: A study's offset favours one class at another's cost, which cancels only if it has both alike.
_OFFSET_SPREAD = 0.5


def wilson_interval(rate: float | Array, variance: float | Array) -> Array:
    """Give the low and high ends for a rate. For n independent calls, ``variance`` is 1 / n."""
    pull = _Z**2 * variance
    reach = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return (rate + pull / 2 + np.array([-reach, reach])) / (1 + pull)


class Intervals:
    """The intervals for one set of tested samples.

    Parameters
    ----------
    codes
        Each sample's class.
    units
        Each sample's group, which counts once in a class however many arrays it has.
    studies
        Each sample's study, if those were held out. The intervals then cover the mean over further
        studies, for a model that is trained on all of these.
    cross_validated
        False if one frozen model made all the calls.
    """

    def __init__(
        self,
        codes: Indices,
        units: Indices,
        studies: Indices | None = None,
        *,
        cross_validated: bool = True,
    ) -> None:
        _, self._codes, self._sizes = np.unique(codes, return_inverse=True, return_counts=True)
        self._weights = 1 / (self._sizes[self._codes] * len(self._sizes))
        self._cells = np.unique(np.c_[units, codes], axis=0, return_inverse=True)[1].ravel()
        self._sampling = float((np.bincount(self._cells, self._weights) ** 2).sum())
        self._studies = None
        if studies is not None and np.ptp(studies):
            self._studies = np.unique(studies, return_inverse=True)[1]
        self._cross_validated = cross_validated

    def accuracy(self, correct: NDArray[np.bool_]) -> tuple[float, float]:
        """Give the interval of one method's balanced accuracy: Wilson's, at its whole variance."""
        rate = float(np.clip(self._weights @ correct, 0, 1))
        smoothed = (rate + self._sampling) / (1 + 2 * self._sampling)
        one_call = smoothed * (1 - smoothed)
        variance = self._variance(correct, self._sampling, one_call, _USUAL_SPREAD)
        low, high = wilson_interval(rate, variance * self._dependence(rate))
        high = max(high, self._with_all_studies(min(high, 1)))
        return float(np.clip(low, 0, rate)), float(np.clip(high, rate, 1))

    def difference(
        self, correct: NDArray[np.bool_], reference: NDArray[np.bool_]
    ) -> tuple[float, float]:
        """Give the paired interval of one method's lead over another."""
        leads = correct.astype(float) - reference
        # One imagined lead each way, so that methods that happened to agree may still differ.
        one_call = self._weights @ leads**2 + 2 * self._sampling
        squares = np.bincount(self._cells, self._residuals(leads)) ** 2
        sampling = (squares.sum() + 2 * self._sampling**2) / one_call
        variance = one_call * self._variance(leads, sampling, one_call, _USUAL_SPREAD_OF_LEAD)
        reach = _Z * np.sqrt(variance * self._dependence(float(self._weights @ reference)))
        lead = self._weights @ leads
        return float(max(lead - reach, -1)), float(min(lead + reach, 1))

    def _residuals(self, outcomes: np.ndarray) -> Array:
        means = np.bincount(self._codes, outcomes) / self._sizes
        return self._weights * (outcomes - means[self._codes])

    def _variance(
        self, outcomes: np.ndarray, sampling: float, one_call: float, usual_spread: float
    ) -> float:
        if self._studies is None:
            return sampling
        table = np.zeros((self._studies.max() + 1, len(self._sizes)))
        np.add.at(table, (self._studies, self._codes), self._weights)
        shares = table.sum(axis=1)
        gaps = np.bincount(self._studies, self._residuals(outcomes))
        seen = max((gaps**2 / (1 - shares)).sum() / one_call, sampling)
        usual = sampling + usual_spread * shares @ shares
        freedom = 1 / (shares @ shares) - 1
        lopsided = ((table - table.mean(axis=1, keepdims=True)) ** 2).sum()
        spread = np.average([seen, usual], weights=[freedom, _USUAL_STUDIES])
        # A few studies cannot show that they agree, but they can show that they do not.
        return float(max(spread, seen) + _OFFSET_SPREAD * lopsided)

    def _dependence(self, rate: float) -> float:
        """Each sample helps to train the others' calls, which doubles the variance near 50%.

        The spread between held-out studies includes this.
        """
        return 1 + 4 * rate * (1 - rate) if self._cross_validated and self._studies is None else 1

    def _with_all_studies(self, rate: float) -> float:
        """Give what a rate may rise to: each fold lacked a study that the final model has."""
        if self._studies is None or not self._cross_validated:
            return rate
        shares, chance = np.bincount(self._studies, self._weights), ndtri(1 / len(self._sizes))
        return float(ndtr(chance + (ndtri(rate) - chance) / (1 - shares @ shares)))
