"""How evaluate's time, a model's size and a call's time grow with the training set.

    python benchmarks/scaling.py [--largest]

The data are simulated, on 20,000 genes. `--largest` adds 10,000 samples, in a process of its own.
"""

import logging
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from common import core_seconds

import geome

GENES = 20_000


def simulated(studies, samples):
    """Fill the matrix study by study, so that the peak memory is evaluate's and not this."""
    first = geome.simulate(studies=2, samples=samples, genes=GENES, missing=0)
    random, values = np.random.default_rng(1), np.empty((studies * samples, GENES))
    means = first[:samples].to_df().groupby(first.obs["label"][:samples]).mean()
    factors, labels = random.normal(0, 0.1, (10, GENES)), random.choice(means.index, len(values))
    for rows in np.split(np.arange(len(values)), studies):
        offsets = np.where(random.random(GENES) < 0.1, np.nan, random.normal(0, 0.5, GENES))
        noise = random.normal(size=(samples, 10)) @ factors + random.normal(
            0, 0.5, (samples, GENES)
        )
        values[rows] = means.loc[labels[rows]].to_numpy() + offsets + noise
    study = (np.arange(len(values)) // samples).astype(str)
    obs = pd.DataFrame({"study": study, "label": labels}).rename(index=str)
    return anndata.AnnData(values, obs=obs, var=first.var, uns=first.uns)


def measure(studies, samples):
    pooled = simulated(studies, samples)
    seconds = core_seconds(lambda: geome.evaluate(pooled, "label", workers=2))
    with tempfile.TemporaryDirectory() as folder:
        path = geome.train(pooled, "label").save(Path(folder, "model"))
        one = pooled[:1].copy()
        call = core_seconds(lambda: geome.load(path).predict(one), repeats=3)
        size = path.stat().st_size / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{pooled.n_obs:,} samples in {studies} studies: evaluate {seconds:.1f} s, file "
        f"{size:.2f} MB, loading and one call {call:.2f} s, peak so far {peak:.1f} GB",
        flush=True,
    )
    return seconds


def main():
    logging.getLogger("geome").setLevel("ERROR")
    if "--only-largest" in sys.argv:
        measure(50, 200)
        return
    geome.evaluate(geome.simulate(), "label")  # loads the compiled solvers
    small, large = measure(5, 60), measure(30, 100)
    print(f"Ten times the samples take {large / small:.1f}x the time (target at most 15x)")
    if "--largest" in sys.argv:
        subprocess.run([sys.executable, __file__, "--only-largest"], check=True)


if __name__ == "__main__":
    main()
