"""Simulated studies, for trying geome without a network."""

import numpy as np
import pandas as pd
from anndata import AnnData

from geome.errors import GeomeError
from geome.io.h5ad import FORMAT_VERSION, check_size

_INFORMATIVE_SHARE = 0.03
_PATHWAYS = 5


def simulate(
    *,
    studies: int = 3,
    samples: int = 30,
    genes: int = 2000,
    classes: int = 2,
    effect: float = 1.0,
    missing: float = 0.2,
    noise: float = 0.05,
    seed: int = 0,
) -> AnnData:
    """Simulate pooled studies, each on its own platform, with the class in ``obs["label"]``.

    Parameters
    ----------
    studies, samples, genes, classes
        How many of each; ``samples`` counts those of one study.
    effect
        How far a class typically moves the 3% of genes that it affects, in within-class standard
        deviations. 0 gives data in which there is nothing to learn.
    missing
        The share of genes that each platform lacks.
    noise
        The share of values replaced by gross errors.
    seed
        The same seed gives the same data.

    Returns
    -------
    AnnData
        Samples x genes in log2, as `fetch` gives them.

    Examples
    --------
    >>> simulate(studies=2, samples=10, genes=100).shape
    (20, 100)
    """
    if min(studies, genes) < 1 or not 2 <= classes <= samples or seed < 0:
        raise GeomeError(
            "Simulate at least one study, one gene and two classes, with a sample for each class "
            "and a seed that is not negative."
        )
    if not (0 <= missing < 1 and 0 <= noise <= 1):
        raise GeomeError("missing and noise are shares, from 0 to below 1.")
    check_size(studies * samples, genes, "The simulation")
    random = np.random.default_rng(seed)
    study = np.repeat(np.arange(studies), samples)
    codes = np.concatenate([_class_mix(random, samples, classes) for _ in range(studies)])

    biology = _class_effects(random, classes, genes)[codes] * effect + _variation(
        random, len(codes), genes
    )
    gross = random.random(biology.shape) < noise
    biology[gross] = random.normal(0, 3, gross.sum())
    level, spread = random.normal(8, 1.5, genes), random.lognormal(-0.7, 0.3, genes)
    offset = random.normal(0, 0.5, (studies, genes)) + random.normal(0, 1, (studies, 1))
    response = random.lognormal(0, 0.2, (studies, genes))
    offset[random.random(offset.shape) < missing] = np.nan
    values = level + offset[study] + response[study] * spread * biology

    record = {"format_version": FORMAT_VERSION, "ids": "native", "simulated": True}
    names = [f"SIM{number + 1}" for number in range(genes)]
    var = pd.DataFrame({"symbol": names, "entrez": ""}, index=names)
    return AnnData(values, obs=_sample_sheet(study, codes), var=var, uns={"geome": record})


def _class_mix(random: np.random.Generator, samples: int, classes: int) -> np.ndarray:
    """Give every class a fair minimum, and share out the other samples unevenly."""
    fewest = max(1, samples // (2 * classes))
    rest = random.multinomial(samples - fewest * classes, random.dirichlet(np.full(classes, 2)))
    return random.permutation(np.repeat(np.arange(classes), fewest + rest))


def _class_effects(random: np.random.Generator, classes: int, genes: int) -> np.ndarray:
    effects = np.zeros((classes, genes))
    count = min(genes, max(20, round(_INFORMATIVE_SHARE * genes)))
    for row in effects[1:]:
        sizes = random.choice([-1, 1], count) * random.gamma(4, 1 / 4, count)
        row[random.choice(genes, count, replace=False)] = sizes
    return effects


def _variation(random: np.random.Generator, samples: int, genes: int) -> np.ndarray:
    """Give unit-variance differences between patients, a third of them shared between genes."""
    shared = random.normal(size=(samples, _PATHWAYS)) @ random.normal(size=(_PATHWAYS, genes))
    return shared / np.sqrt(3 * _PATHWAYS) + random.normal(0, np.sqrt(2 / 3), (samples, genes))


def _sample_sheet(study: np.ndarray, codes: np.ndarray) -> pd.DataFrame:
    cases = ["case"] if codes.max() == 1 else [f"type {i + 1}" for i in range(codes.max())]
    return pd.DataFrame(
        {
            "study": [f"simulated-{number + 1}" for number in study],
            "platform": [f"chip-{number + 1}" for number in study],
            "title": [f"simulated sample {number + 1}" for number in range(len(study))],
            "source": "simulated",
            "label": np.array(["control", *cases], dtype=object)[codes],
        },
        index=[f"S{number + 1}" for number in range(len(study))],
    )
