"""Remove what a study and its platform add to every sample, and keep what the classes add."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from geome.methods.arrays import Array, Indices, unit
from geome.methods.gene_statistics import class_moments, standardize_samples
from geome.models.adjustment_effects import Effects, fit_effects, separable_batches, typical_sd
from geome.models.adjustment_mix import Evidence, estimate_mix
from geome.models.discriminant import Discriminant, fit_discriminant

#: With fewer genes than this, a sample's mean and SD are signal, and are left alone.
FEWEST_TO_SCALE = 100
_GENES_A_PROFILE = 50
# What to expect of a new study. These were set on pairs of studies and on distorted studies.
NOISE_INFLATION = 1.5  # a discriminant is noisier on new samples than on its own
PLATFORM_INFLATION = 2.5  # genes do not err independently
TYPICAL_SEPARATION = 1.25  # between two classes, in the inflated SDs
GAIN_TRUST = 0.75  # a wide spread is mostly the platform's gain, and partly a sign of a mix


class NewBatch(NamedTuple):
    """A batch adjusted without its labels."""

    #: The values, under the best estimate of the batch's class mix.
    adjusted: Array
    #: The values, supposing that the batch holds more than one class.
    adjusted_if_mixed: Array
    #: For each class, the log probability that the batch holds no other.
    log_alone: Array
    #: The log probability that it holds more than one.
    log_mixed: float


class Adjustment:
    """Training samples with their batches removed, and the means to treat others alike.

    Adjusted values are in units of a typical gene's SD, about a point midway between the classes.
    """

    def __init__(self, values: Array, codes: Indices, batches: Indices) -> None:
        joined = separable_batches(batches, codes)
        self._places = dict(zip(batches.tolist(), joined.tolist(), strict=True))
        self.adjusted = _scale_samples(values)
        self.effects, fitted = fit_effects(self.adjusted, codes, joined)
        for row, place in zip(self.adjusted, joined, strict=True):
            row -= fitted.means[place] - fitted.tilts[place]
            row /= fitted.scales[place]
        # Other samples share only the real part of the class effects. With the chance part added
        # back too, they would lean to their batch's commonest class, even in pure noise.
        self._offsets = fitted.means - fitted.tilts * self.effects.reliability
        self._scales = fitted.scales
        self.members = np.eye(codes.max() + 1)[codes]
        #: A batch of one is fitted exactly, so a classifier can learn nothing from it.
        self.informative = np.bincount(joined)[joined] > 1

    @cached_property
    def discriminant(self) -> Discriminant:
        """The linear discriminant of the adjusted training samples."""
        return fit_discriminant(self.effects, self.adjusted, self.members)

    def knows(self, batch: int) -> bool:
        """Say whether this is a training batch."""
        return batch in self._places

    def apply(self, values: Array, batch: int) -> Array:
        """Adjust more samples of a training batch, each on its own."""
        place = self._places[batch]
        return (_scale_samples(values) - self._offsets[place]) / self._scales[place]

    def apply_to_new(self, values: Array) -> NewBatch:
        """Adjust a new batch, in which every gene is measured at least once."""
        values = _scale_samples(values)
        counts, means, squares = (
            part[0] for part in class_moments(values, np.zeros(len(values), np.intp))
        )
        scale = typical_sd(squares, counts - 1) or float(np.median(self._scales))
        deviations = (values - means) / scale
        level = self._beyond_platform(means) / scale
        mix = estimate_mix(self._evidence(level, deviations))
        # The mean of a small batch is partly its samples' own variation, which is theirs to keep.
        sampling = self.effects.variances.mean() / len(values)
        own = np.sqrt(sampling / max(sampling, np.mean(level**2)))
        best, if_mixed = (
            deviations + own * level + (1 - own) * tilt @ self.effects.means
            for tilt in (mix.tilt, mix.tilt_if_mixed)
        )
        return NewBatch(best, if_mixed, mix.log_alone, mix.log_mixed)

    def _beyond_platform(self, profile: Array) -> Array:
        """Give the part of a mean profile that the training batches' offsets do not predict."""
        if len(profile) < FEWEST_TO_SCALE:
            return profile - np.nanmean(self._offsets, axis=0)
        return profile - self._platforms @ profile @ self._platforms

    @cached_property
    def _platforms(self) -> Array:
        """An orthonormal basis of the training batches' offsets and of their squares."""
        profiles = _filled(standardize_samples(self._offsets))
        terms = np.r_[np.ones_like(profiles[:1]), profiles, (profiles**2 - 1) / 4]
        _, sizes, basis = np.linalg.svd(terms, full_matrices=False)
        return basis[sizes > 1e-8 * sizes[0]][: 1 + terms.shape[1] // _GENES_A_PROFILE]

    def _evidence(self, level: Array, deviations: Array) -> Evidence:
        """Project a new batch on the discriminant, and say what training leads one to expect."""
        genes, weights, _ = self.discriminant
        effects = self.effects.of(genes)
        corners = helmert(len(weights)).T
        axes = corners.T @ weights
        axes = np.linalg.pinv(axes @ effects.means.T @ corners, rcond=1e-8) @ axes
        # The axes were fitted to these residuals, so the genes' own variances are added.
        residuals = np.nan_to_num(self.adjusted[:, genes] - self.members @ effects.means) @ axes.T
        noise = residuals.T @ residuals / len(residuals) + axes * effects.variances @ axes.T
        noise = NOISE_INFLATION * noise + 1e-9 * np.trace(noise) * np.eye(len(noise))
        noise = noise if noise.any() else np.eye(len(noise))
        # Training overstates a wide separation most, so it is drawn halfway to a typical one.
        separation = np.sqrt(2 * np.trace(np.linalg.inv(noise)) / len(noise))
        deviations = np.nan_to_num(deviations[:, genes])
        axes = axes / _gain(deviations, effects, (axes**2).sum(axis=0)) ** GAIN_TRUST
        return Evidence(
            corners=corners,
            centre=axes @ level[genes],
            deviations=deviations @ axes.T,
            noise=noise,
            error=PLATFORM_INFLATION**2 * np.mean(level**2) * axes @ axes.T,
            gap=float(np.sqrt(TYPICAL_SEPARATION / separation)),
        )


def _gain(deviations: Array, effects: Effects, importance: Array) -> float:
    """Compare the spread of the important genes with that of a half-mixed training batch."""
    seen = importance @ (deviations**2).sum(axis=0) / max(1, len(deviations) - 1)
    expected = importance @ (effects.variances + (effects.means**2).mean(axis=0) / 2)
    return float(np.sqrt(seen / expected)) if seen > 1e-12 * expected else 1.0


def _scale_samples(values: Array) -> Array:
    return standardize_samples(values) if values.shape[1] >= FEWEST_TO_SCALE else values.copy()


def _filled(profiles: Array) -> Array:
    """Fill each standardized profile's gaps from the profiles most like it."""
    measured, known = ~np.isnan(profiles), np.nan_to_num(profiles)
    energies = known**2 @ measured.T
    likeness = known @ known.T / unit(np.sqrt(energies * energies.T))
    filled = profiles.copy()
    for row, correlations in zip(filled, likeness, strict=True):
        for other in np.argsort(-correlations, kind="stable"):
            np.copyto(row, correlations[other] * profiles[other], where=np.isnan(row))
    return np.nan_to_num(filled)
