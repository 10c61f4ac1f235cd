"""The kernel SVMs' speed on one core, against the plain way, at equal tolerance.

    python benchmarks/kernels.py [path] [kidney] [vector] [large] [compile]

With no argument it runs them all, in about five minutes.
The oral-sized data are 40 synovium samples on GPL96's 22,283 probes. The kidney-sized data are
100 bladder samples from five platforms, on the union of their genes.
"""

import os
import resource
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from common import REAL_DATA, core_seconds, labelled_table, report_ratio
from reference import plain
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from geome import MEClassifier, knnd, me_kernel
from geome.methods.gene_statistics import rank_genes, standardize_genes, standardize_samples
from geome.methods.kernels import uses_noise
from geome.methods.max_entropy import MESolver
from geome.methods.svm import C_GRID, NOISE_GRID, fold_decisions, parameter_grid

ORAL_GENES = range(1, 101)
KIDNEY_GENES = range(8, 297, 8)


def scaled(values):
    return standardize_genes(standardize_samples(values))


@cache
def synovium():
    files = sorted(REAL_DATA.glob("geo/mirror/geo/series/GSE55nnn/*/matrix/*_matrix.txt.gz"))
    tables = [pd.read_csv(file, sep="\t", comment="!", index_col=0).T for file in files]
    values = np.log2(pd.concat(tables).clip(lower=1))
    sheet = pd.read_csv(REAL_DATA / "data/synovium/synovium.samples.csv", index_col="sample")
    return values, sheet["label"][values.index]


@cache
def oral_sized():
    values, labels = synovium()
    chosen = labels != "RA"
    return scaled(values[chosen]), (labels[chosen] == "OA").to_numpy(int)


@cache
def kidney_sized():
    sets = ["GSE1827", "GSE37317", "GSE89", "PMID17099711-GPL8300", "PMID17099711-GPL91"]
    tables, sheets = zip(*(labelled_table(f"bladder/{name}") for name in sets), strict=True)
    values, labels = pd.concat(tables), pd.concat(sheets)["label"]
    chosen = np.linspace(0, len(values) - 1, 100).astype(int)
    x = values.iloc[chosen].dropna(axis=1, how="all").to_numpy()
    return scaled(x), pd.factorize(labels.iloc[chosen])[0]


def large():
    """Make 1,000 samples on 20,000 genes, each a noisy mix of three real ones of one class."""
    values, labels = synovium()
    real, codes = scaled(values)[:, :20_000], (labels == "RA").to_numpy(int)
    random = np.random.default_rng(0)
    made = np.arange(1000) % 2
    x = random.normal(scale=0.5, size=(1000, real.shape[1]))
    for sample, code in zip(x, made, strict=True):
        sample += random.dirichlet([1] * 3) @ real[random.choice(np.flatnonzero(codes == code), 3)]
    return x, made


def our_fold(data, left_out, *, kernel, genes):
    return fold_decisions(
        *data,
        [left_out],
        kernel=kernel,
        genes=genes,
        noises=NOISE_GRID if uses_noise(kernel) else [0.0],
        parameters=parameter_grid(kernel),
        costs=C_GRID,
    )


def plain_path(distances):
    return [plain.me_kernel(plain.me_bounds(distances, g)) for g in plain.G_GRID]


def our_path(distances):
    return MESolver(len(distances), plain.G_GRID).kernels(distances[None])


def g_path():
    for (x, codes), target in ((oral_sized(), 15), (kidney_sized(), 10)):
        matrices = [knnd(x[:, rank_genes(x, codes, count)], 0.05) for count in (10, 50, 200)]
        baseline = sum(core_seconds(partial(plain_path, matrix)) for matrix in matrices)
        ours = sum(core_seconds(partial(our_path, matrix), 3) for matrix in matrices)
        report_ratio(f"G path, {len(x)} samples, s", baseline / 3, ours / 3, target)


def plain_grid_seconds(data, genes, *, sampled):
    """Time the baseline on an even sample of one fold's settings, and scale up to the grid."""
    x, codes = data
    counts = [genes[int((k + 0.5) * len(genes) / sampled)] for k in range(sampled)]
    ranking = core_seconds(partial(plain.rank_genes, x[1:], codes[1:] == 1))
    each = [
        core_seconds(partial(plain.sweep_fold, x, codes == 1, 0, [count], [noise])) - ranking
        for count, noise in zip(counts, NOISE_GRID * sampled, strict=False)
    ]
    return (ranking + np.mean(each) * len(genes) * len(NOISE_GRID)) * len(x)


def kidney_grid():
    """Time two whole folds of ours. commands.py times the oral-sized grid, all of it."""
    x, _ = data = kidney_sized()
    our_fold(data, 0, kernel="me", genes=[5])
    folds = [partial(our_fold, data, i, kernel="me", genes=KIDNEY_GENES) for i in (0, len(x) - 1)]
    ours = np.mean([core_seconds(fold) for fold in folds]) * len(x)
    baseline = plain_grid_seconds(data, KIDNEY_GENES, sampled=5)
    shape = f"{x.shape[0]} x {x.shape[1]:,}, {np.isnan(x).mean():.0%} missing"
    report_ratio(f"Kidney-sized ME grid ({shape}), s", baseline, ours, 25)


def vector_grids():
    x, codes = data = oral_sized()
    counts = ORAL_GENES[5::10]
    for kernel in ("linear", "polynomial", "rbf"):
        parameters = parameter_grid(kernel)
        baseline = 0.0
        for k, count in enumerate(counts):
            parameter = parameters[k % len(parameters)]
            svc = {
                "linear": SVC(kernel="linear"),
                "polynomial": SVC(kernel="poly", degree=int(parameter), gamma=1, coef0=1),
                "rbf": SVC(gamma=1 / (2 * count * parameter)),
            }[kernel]
            search = GridSearchCV(
                Pipeline([("genes", SelectKBest(k=count)), ("svc", svc)]),
                {"svc__C": C_GRID},
                cv=[(np.delete(np.arange(len(x)), k), [k])],
                refit=False,
            )
            baseline += core_seconds(partial(search.fit, x, codes))
        baseline *= len(ORAL_GENES) / len(counts) * len(parameters) * len(x)
        our_fold(data, 0, kernel=kernel, genes=[5])
        ours = sum(
            core_seconds(partial(our_fold, data, i, kernel=kernel, genes=ORAL_GENES))
            for i in range(len(x))
        )
        report_ratio(f"{kernel} grid, s", baseline, ours, 200)


def whole_fit():
    threadpool_limits(1)
    x, codes = large()
    MEClassifier().fit(x[:20], codes[:20])
    seconds = core_seconds(partial(MEClassifier().fit, x, codes))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def thousand_samples():
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        seconds, gigabytes = fresh.submit(whole_fit).result()
    print(f"Whole fit, 1,000 x 20,000: {seconds:.3g} s, {gigabytes:.2f} GB (target 2)", flush=True)
    x, codes = large()
    distances = knnd(x[:, rank_genes(x, codes, 400)], 0.05)
    me_kernel(distances[:20, :20], 1)
    ours = core_seconds(partial(me_kernel, distances, 1))
    # The baseline can run for an hour, so it is stopped once it has lost by this much.
    limit = 25 * ours
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, limit)
    try:
        baseline = core_seconds(partial(plain.me_kernel, plain.me_bounds(distances, 1)))
        signal.setitimer(signal.ITIMER_PROF, 0)
        report_ratio("One kernel, 1,000 samples, s", baseline, ours, 4)
    except KeyboardInterrupt:
        if signal.setitimer(signal.ITIMER_PROF, 0)[0]:
            raise
        report_ratio("One kernel, 1,000 samples (baseline stopped unfinished), s", limit, ours, 4)


def first_compile():
    fit = (
        "import geome, numpy; x = numpy.eye(6); geome.MEClassifier().fit(x, [0, 1] * 3).predict(x)"
    )
    seconds = []
    with tempfile.TemporaryDirectory() as empty:
        for _ in range(2):
            before = sum(os.times()[2:4])
            command = [sys.executable, "-c", fit]
            subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": empty}, check=True)
            seconds.append(sum(os.times()[2:4]) - before)
    print(f"First fit in a process: {seconds[0]:.3g} s (target 20), later {seconds[1]:.3g} s")


BENCHMARKS = {
    "path": g_path,
    "kidney": kidney_grid,
    "vector": vector_grids,
    "large": thousand_samples,
    "compile": first_compile,
}

if __name__ == "__main__":
    with threadpool_limits(1):
        for benchmark in sys.argv[1:] or BENCHMARKS:
            BENCHMARKS[benchmark]()
