"""The settings that a sweep tries, checked, and cut into blocks of about equal work."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from geome.errors import GeomeError, name_some
from geome.methods.kernels import KERNELS, uses_noise
from geome.methods.svm import parameter_grid
from geome.progress import log

#: Settings x samples. Each is one decision value to keep.
MOST_DECISIONS = 200_000_000
#: Gene counts in one ME task at 40 samples, which takes under a second.
_COUNTS_AT_40_SAMPLES = 50


@dataclass(frozen=True)
class Block:
    """One kernel's settings over a run of gene counts: one task in each fold."""

    kernel: str
    svd: float | None
    genes: tuple[int, ...]
    noises: tuple[float, ...]
    parameters: tuple[float, ...]
    costs: tuple[float, ...]

    def settings(self) -> pd.DataFrame:
        """List the settings in the order of the block's decision values."""
        noises = self.noises if uses_noise(self.kernel) else (np.nan,)
        table = pd.MultiIndex.from_product(
            [self.genes, noises, self.parameters, self.costs],
            names=["genes", "noise", "parameter", "C"],
        ).to_frame(index=False)
        table.insert(0, "kernel", self.kernel)
        table["svd"] = np.nan if self.svd is None else self.svd
        return table


@dataclass(frozen=True)
class Grid:
    """Every combination of these is tried, with each kernel's own parameters."""

    kernels: tuple[str, ...]
    genes: tuple[int, ...]
    noises: tuple[float, ...]
    costs: tuple[float, ...]
    svds: tuple[float, ...]

    def within(self, available: int) -> "Grid":
        """Cut the gene counts to the number of genes that there are."""
        if self.genes[-1] > available:
            log.info(f"Larger gene counts are cut to the {available:,} genes that the data has.")
        return replace(self, genes=tuple(sorted({min(count, available) for count in self.genes})))

    def blocks(self, samples: int) -> list[Block]:
        """Cut the grid by its size alone, so that results never depend on the workers."""
        blocks = []
        for kernel, svd in itertools.product(self.kernels, (None, *self.svds)):
            noises = self.noises if uses_noise(kernel) else (0.0,)
            parameters = tuple(parameter_grid(kernel))
            ease = 1 if kernel == "me" else 4 * len(self.noises) / len(noises)
            step = max(1, round(_COUNTS_AT_40_SAMPLES * ease * (40 / samples) ** 2.5))
            blocks += [
                Block(kernel, svd, self.genes[start : start + step], noises, parameters, self.costs)
                for start in range(0, len(self.genes), step)
            ]
        size = sum(len(b.genes) * len(b.noises) * len(b.parameters) * len(b.costs) for b in blocks)
        if size * samples > MOST_DECISIONS:
            raise GeomeError(
                f"{size:,} settings x {samples:,} samples is above the limit of "
                f"{MOST_DECISIONS:,}. Use fewer gene counts or kernels."
            )
        return blocks


def checked_grid(
    *,
    kernels: str | Iterable[str],
    genes: int | Iterable[int],
    noise: float | Iterable[float],
    costs: float | Iterable[float],
    svd: float | Iterable[float],
) -> Grid:
    """Turn single values or lists into a grid, refusing what no kernel can use."""
    listed = [kernels] if isinstance(kernels, str) else kernels
    names = tuple(dict.fromkeys(str(name).strip().lower() for name in listed))
    if not names or set(names) - set(KERNELS):
        raise GeomeError(f"kernels must be among {', '.join(KERNELS)}, not {name_some(names)}.")
    counts, noises = _numbers("genes", genes), _numbers("noise", noise)
    cs, svds = _numbers("C", costs), _numbers("svd", svd)
    _require(counts, (counts >= 1) & (counts % 1 == 0), "genes must be whole numbers from 1")
    _require(noises, (noises >= 0) & (noises < 1), "noise must be from 0 to below 1")
    _require(cs, cs > 0, "C must be above 0")
    if len(svds):
        _require(svds, (svds > 0) & (svds < 1), "svd must be shares of variance, such as 0.9")
    return Grid(names, *(tuple(each.tolist()) for each in (counts.astype(int), noises, cs, svds)))


def _numbers(name: str, given: object) -> np.ndarray:
    listed = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(each, Real) and np.isfinite(float(each)) for each in listed):
        raise GeomeError(f"{name} must be a number or a list of numbers, not {given!r}.")
    return np.unique(np.array(listed, float))


def _require(values: np.ndarray, valid: np.ndarray, rule: str) -> None:
    if not len(values) or not valid.all():
        raise GeomeError(f"{rule}, not {name_some(f'{v:g}' for v in values[~valid]) or 'empty'}.")
