"""The six kernels, in stacks over gene counts and parameters, and their rows for new samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from geome.errors import GeomeError
from geome.methods import max_entropy
from geome.methods.arrays import Array, check_positive, pair_mean, unit
from geome.methods.knnd import knnd_stack
from geome.methods.svm_solver import place

KERNELS = ("linear", "polynomial", "rbf", "ekm", "saigo", "me")
MOST_SAMPLES = 10_000  # for the kernels other than ME, each matrix of which then takes 0.8 GB
_VALUES_A_STACK = 1_000_000


@dataclass(frozen=True)
class KernelStack:
    """One kernel of some samples, at several gene counts and parameters.

    `matrices` is counts x parameters x samples x samples. Each was divided by its entry of
    `scales`, so that its mean squared distance is 1 and C means the same for all.
    """

    name: str
    x: Array
    counts: Sequence[int]
    noise: float
    parameters: Array
    mean_distances: Array
    matrices: Array
    scales: Array

    def rows(self, new: Array) -> Array:
        """Give counts x parameters x new x samples. A row depends on its own sample alone."""
        measures = _measure(self.name, self.x, new, counts=self.counts, noise=self.noise)
        if self.name == "me":
            return self._placed(max_entropy.bound_shapes(measures, self.mean_distances))
        rows = _transform(self.name, measures, self.parameters, self.mean_distances)
        if self.name == "ekm":
            own = knnd_stack(self.x, None, counts=self.counts, noise=self.noise)
            rows = rows @ _transform(self.name, own, self.parameters, self.mean_distances)
        return rows / self.scales[..., None, None]

    def _placed(self, shapes: Array) -> Array:
        rows = np.empty((*self.scales.shape, *shapes.shape[1:]))
        for i, k in np.ndindex(self.scales.shape):
            bounds = shapes[i] * (self.parameters[k] / len(self.x) / self.scales[i, k])
            rows[i, k] = place(self.matrices[i, k], bounds) @ self.matrices[i, k]
        return rows


def uses_noise(kernel: str) -> bool:
    """Tell whether a kernel is built on kNND, and so has a noise share to set."""
    check_kernel(kernel)
    return kernel in {"ekm", "saigo", "me"}


def check_kernel(kernel: str, *, samples: int = 0, parameters: Sequence[float] = ()) -> None:
    """Refuse an unknown kernel, more samples than it takes, or a parameter that it cannot use."""
    if not isinstance(kernel, str) or kernel not in KERNELS:
        raise GeomeError(f"There is no kernel {kernel!r}. Choose from {', '.join(KERNELS)}.")
    if kernel == "me":
        max_entropy.check_sample_count(samples)
    elif samples > MOST_SAMPLES:
        raise GeomeError(
            f"The {kernel} kernel takes at most {MOST_SAMPLES:,} samples, and these data have "
            f"{samples:,}. Use mama, or a linear model from scikit-learn."
        )
    for parameter in parameters:
        if kernel == "me":
            max_entropy.check_g(parameter)
        elif kernel == "polynomial":
            if not (isinstance(parameter, Real) and parameter in range(1, 21)):
                raise GeomeError(f"The degree must be a whole number, 1 to 20, not {parameter!r}.")
        elif kernel != "linear":
            check_positive(parameter, "The width")


def kernel_stacks(
    kernel: str,
    x: Array,
    *,
    counts: Sequence[int],
    noise: float,
    parameters: Sequence[float],
    svd: float | None = None,
) -> Iterator[KernelStack]:
    """Yield a kernel on the first `count` genes of `x`, a few of the counts at a time."""
    n = len(x)
    check_kernel(kernel, samples=n, parameters=parameters)
    solver = max_entropy.MESolver(n, parameters) if kernel == "me" else None
    values = np.array(parameters, dtype=float)
    step = max(1, _VALUES_A_STACK // (len(values) * n * n))
    for start in range(0, len(counts), step):
        some = counts[start : start + step]
        measures = _own_measures(kernel, x, counts=some, noise=noise, svd=svd)
        means = pair_mean(measures)
        matrices = solver.kernels(measures) if solver else _formula(kernel, measures, values, means)
        scales = _mean_squared_distances(matrices)
        matrices /= scales[..., None, None]
        yield KernelStack(kernel, x, some, noise, values, means, matrices, scales)


def svd_denoise(x: Array, share: float) -> Array:
    """Keep the leading components that hold `share` of the variance. Missing values count as 0."""
    if not (isinstance(share, Real) and 0 < share <= 1):
        raise GeomeError(f"svd must be a share of the variance, such as 0.9, not {share!r}.")
    filled = np.nan_to_num(x)
    means = filled.mean(axis=0)
    centred = filled - means
    wide = x.shape[1] > len(x)
    variances, axes = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    held = np.cumsum(np.maximum(variances[::-1], 0))
    axes = axes[:, -1 - np.searchsorted(held, share * held[-1]) :]
    return means + (axes @ (axes.T @ centred) if wide else centred @ axes @ axes.T)


def _own_measures(
    kernel: str, x: Array, *, counts: Sequence[int], noise: float, svd: float | None
) -> Array:
    if svd is None:
        return _measure(kernel, x, None, counts=counts, noise=noise)
    tables = (svd_denoise(x[:, :count], svd) for count in counts)
    return np.concatenate(
        [_measure(kernel, table, None, counts=table.shape[1:], noise=noise) for table in tables]
    )


def _measure(
    kernel: str, x: Array, new: Array | None, *, counts: Sequence[int], noise: float
) -> Array:
    """Give what a kernel is a function of, for each gene count: products or distances."""
    if uses_noise(kernel):
        return knnd_stack(x, new, counts=counts, noise=noise)
    x = np.nan_to_num(x)
    new = None if new is None else np.nan_to_num(new)
    if kernel == "rbf":
        return knnd_stack(x, new, counts=counts, noise=0.0)
    rows = x if new is None else new
    return np.stack([rows[:, :count] @ x[:, :count].T for count in counts])


def _transform(kernel: str, measures: Array, parameters: Array, means: Array) -> Array:
    """Apply the kernel's formula to each entry: counts x parameters x rows x samples."""
    measures, parameters = measures[:, None], parameters[:, None, None]
    if kernel == "linear":
        return measures.repeat(len(parameters), axis=1)
    if kernel == "polynomial":
        return _whole_powers(measures[:, 0] + 1, parameters.ravel())
    return np.exp(measures * (-1 / (parameters * unit(means)[:, None, None, None])))


def _whole_powers(bases: Array, degrees: Array) -> Array:
    """Raise by repeated products, which is many times faster than the general power."""
    out, power = np.empty((len(bases), len(degrees), *bases.shape[1:])), np.ones_like(bases)
    if np.abs(bases).max() > 1e300 ** (1 / degrees.max()):
        raise GeomeError("The polynomial kernel overflows. Scale the genes, or lower the degree.")
    for degree in range(1, int(degrees.max()) + 1):
        power *= bases
        out[:, degrees == degree] = power[:, None]
    return out


def _formula(kernel: str, measures: Array, parameters: Array, means: Array) -> Array:
    matrices = _transform(kernel, measures, parameters, means)
    if kernel == "ekm":
        return matrices @ matrices
    if kernel == "saigo":
        diagonal = np.arange(matrices.shape[-1])
        matrices[..., diagonal, diagonal] -= np.minimum(np.linalg.eigvalsh(matrices)[..., :1], 0)
    return matrices


def _mean_squared_distances(matrices: Array) -> Array:
    n = matrices.shape[-1]
    traces = np.trace(matrices, axis1=-2, axis2=-1)
    spreads = 2 * (traces - matrices.sum(axis=(-2, -1)) / n) / max(1, n - 1)
    # Equal samples have no distance to scale by, only rounding error.
    return np.where(spreads > 1e-13 * traces / n, spreads, unit(traces / n))
