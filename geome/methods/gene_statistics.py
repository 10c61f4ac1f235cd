"""Each gene's mean and spread in each class, and what they give: standard scores and t ranks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geome.errors import GeomeError
from geome.methods.arrays import Array, Floats, Indices, check_finite, unit
from geome.methods.compiling import compiled

_VALUES_A_CALL = 200_000_000


class Moments(NamedTuple):
    """Over the measured values: how many, their mean, and their squared deviations summed."""

    counts: Array
    means: Array
    squares: Array

    def pooled(self, classes: NDArray[np.bool_] | slice = slice(None)) -> "Moments":
        """Merge classes. Equal means merge exactly, so a constant gene keeps a spread of 0."""
        counts, means, squares = (part[classes] for part in self)
        total = Moments(counts[0], means[0], squares[0])
        for other in zip(counts[1:], means[1:], squares[1:], strict=True):
            total = total.merged(Moments(*other))
        return total

    def merged(self, other: "Moments") -> "Moments":
        """Give the moments of two sets of values together."""
        counts = self.counts + other.counts
        share = other.counts / unit(counts)
        gap = other.means - self.means
        squares = self.squares + other.squares + gap * gap * share * self.counts
        return Moments(counts, self.means + gap * share, squares)


def class_moments(x: NDArray[np.floating], codes: Indices) -> Moments:
    """Give classes x genes moments. A sample whose code is negative is left out."""
    real = np.float32 if x.dtype == np.float32 else np.float64
    codes = np.array(codes, dtype=np.intp)
    if x.ndim != 2 or codes.shape != x.shape[:1] or not len(codes):
        raise GeomeError(f"Values of shape {x.shape} do not go with {codes.size} labels.")
    totals = np.zeros((4, codes.max() + 1, x.shape[1]))
    # A data frame's values lie gene by gene, and turning them costs more than the whole pass.
    by_gene = x.flags.f_contiguous and not x.flags.c_contiguous
    lines = np.require(x.T if by_gene else x, real, ["C", "E"]).view()
    lines.flags.writeable = False  # as a frame's are: one compiled version then serves all
    add = (_ADD_GENES if by_gene else _ADD_SAMPLES)[real]
    step = max(1, _VALUES_A_CALL // max(1, lines.shape[1] * totals.shape[1]))
    for start in range(0, len(lines), step):
        add(lines[start : start + step], start, codes, totals)
    counts, origins, sums, squares = totals
    check_finite(origins, "The table of values")
    check_finite(np.sqrt(squares), "The table of values")
    shifts = sums / unit(counts)
    return Moments(counts, origins + shifts, np.maximum(squares - sums * shifts, 0))


def _add_samples(x: Floats, start: int, codes: Indices, totals: Array) -> None:
    counts, origins, sums, squares = totals[0], totals[1], totals[2], totals[3]
    # Sums are taken about each gene's first value, which keeps them exact for a constant gene.
    for i in range(len(x)):
        code = codes[start + i]
        if code < 0:
            continue
        for gene in range(x.shape[1]):
            value, origin, count = np.float64(x[i, gene]), origins[code, gene], counts[code, gene]
            measured = value == value
            origin = value if measured & (count == 0) else origin
            gap = value - origin if measured else 0.0
            origins[code, gene] = origin
            counts[code, gene] = count + (1.0 if measured else 0.0)
            sums[code, gene] += gap
            squares[code, gene] += gap * gap


def _add_genes(x: Floats, start: int, codes: Indices, totals: Array) -> None:
    counts, origins, sums, squares = totals[0], totals[1], totals[2], totals[3]
    for gene in range(len(x)):
        for code in range(len(counts)):
            origin = count = total = square = 0.0
            for i in range(x.shape[1]):
                if codes[i] == code and x[gene, i] == x[gene, i]:
                    origin = np.float64(x[gene, i])
                    break
            for i in range(x.shape[1]):
                value = np.float64(x[gene, i])
                measured = (value == value) & (codes[i] == code)
                gap = value - origin if measured else 0.0
                count, total, square = count + measured, total + gap, square + gap * gap
            counts[code, start + gene], origins[code, start + gene] = count, origin
            sums[code, start + gene], squares[code, start + gene] = total, square


# Each is compiled only if it is used.
_ADD_SAMPLES = {real: compiled(_add_samples) for real in (np.float32, np.float64)}
_ADD_GENES = {real: compiled(_add_genes) for real in (np.float32, np.float64)}


class GeneScaling(NamedTuple):
    """Each gene's mean and SD. A constant gene has SD 1; one never measured has mean NaN."""

    means: Array
    sds: Array

    @classmethod
    def from_moments(cls, moments: Moments) -> "GeneScaling":
        """Pool the classes' moments."""
        counts, means, squares = moments.pooled()
        sds = np.sqrt(squares / unit(counts))
        # A spread this small beside the mean is rounding error, and must not be magnified.
        sds[sds <= 1e-14 * np.abs(means)] = 0
        return cls(np.where(counts > 0, means, np.nan), unit(sds))

    def of(self, genes: Indices) -> "GeneScaling":
        """Keep some genes."""
        return GeneScaling(self.means[genes], self.sds[genes])

    def apply(self, x: ArrayLike) -> Array:
        """Give the scaled values. NaN stays NaN."""
        scaled = np.subtract(np.asarray(x), self.means, order="C")
        scaled /= self.sds
        return scaled


def gene_scaling(x: ArrayLike) -> GeneScaling:
    """Learn the mean and SD of each gene (column), to apply to these samples or to new ones."""
    values = np.asarray(x)
    return GeneScaling.from_moments(class_moments(values, np.zeros(len(values), np.intp)))


def standardize_genes(x: ArrayLike) -> Array:
    """Scale each gene (column) to mean 0 and SD 1. NaN stays NaN; a constant gene becomes 0.

    >>> standardize_genes([[1, 5, np.nan], [3, 5, np.nan]])
    array([[-1.,  0., nan],
           [ 1.,  0., nan]])
    """
    return gene_scaling(x).apply(x)


def standardize_samples(x: ArrayLike) -> Array:
    """Scale each sample (row) to mean 0 and SD 1. NaN stays NaN; a constant sample becomes 0.

    >>> standardize_samples([[1, np.nan, 3], [5, 5, 5]])
    array([[-1., nan,  1.],
           [ 0.,  0.,  0.]])
    """
    values = np.asarray(x)
    means, sds = gene_scaling(values.T)
    return GeneScaling(means[:, None], sds[:, None]).apply(values)


def rank_genes(x: ArrayLike, codes: ArrayLike, count: int | None = None) -> Indices:
    """Give the columns of the best `count` genes (or of all), best first.

    `codes` numbers the samples' classes from 0; a sample with a negative code is left out.
    A missing value counts as 0. With more than two classes, the classes take turns to give
    the next gene of their ranking against the rest.

    >>> rank_genes([[1, 0.0], [2, 0.1], [1, 5.0], [3, 5.1]], [0, 0, 1, 1])
    array([1, 0])
    """
    codes = np.asarray(codes, dtype=np.intp)
    moments = class_moments(np.asarray(x), codes)
    return rank_by_moments(moments, np.bincount(codes[codes >= 0]), count=count, fill=0.0)


def rank_by_moments(
    moments: Moments, sizes: Indices, *, count: int | None, fill: Array | float
) -> Indices:
    """Rank from the moments of classes of `sizes` samples, a missing value counting as `fill`."""
    genes = moments.counts.shape[1]
    count = genes if count is None else min(count, genes)
    missing = sizes[:, None] - moments.counts
    if missing.any():
        moments = moments.merged(Moments(missing, np.asarray(fill), np.zeros(1)))
    classes = np.flatnonzero(sizes)
    if len(classes) < 2:
        return np.arange(count)
    orders = [
        _best(_separation(moments, code), count)
        for code in (classes[:1] if len(classes) == 2 else classes)
    ]
    in_turn = np.column_stack(orders).ravel()
    return in_turn[np.sort(np.unique(in_turn, return_index=True)[1])[:count]]


def _separation(moments: Moments, code: int) -> Array:
    """Give |t| of one class against the rest, up to a factor that all genes share."""
    rest = moments.pooled(np.arange(len(moments.counts)) != code)
    gap = np.abs(moments.means[code] - rest.means)
    gap[gap <= 1e-14 * np.abs(rest.means)] = 0  # rounding error in a constant gene
    with np.errstate(divide="ignore"):
        spread = np.sqrt(moments.squares[code] + rest.squares)
        return np.divide(gap, spread, out=np.zeros_like(gap), where=gap > 0)


def _best(scores: Array, count: int) -> Indices:
    """Give the highest scores' places, the earlier first among equals."""
    contenders = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return contenders[np.argsort(-scores[contenders], kind="stable")[:count]]
