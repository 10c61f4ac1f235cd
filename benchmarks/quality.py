"""Copies found and false alarms raised, on real studies: python benchmarks/quality.py [SEED]."""

import gzip
import io
import sys
from collections import Counter

import numpy as np
import pandas as pd
from common import COLLECTIONS, REAL_DATA, collection, core_seconds, local_mirror

import geome
from geome.pool.duplicates import find_duplicates

SIZES = (10, 20, 40)
#: The share of the second study's samples that are copies; at least one is.
OVERLAPS = {"whole": 1, "half": 0.5, "one sample": 0}


def studies_of(pooled):
    for _, samples in pooled.obs.groupby("study", observed=True):
        yield pooled[samples.index].to_df().dropna(axis=1, how="all")


def probe_tables():
    """Give each series on GPL96 that the mirror holds, as samples x probes named by their gene."""
    with gzip.open(REAL_DATA / "geo/mirror/geo/query/GPL96.txt.gz", "rt") as file:
        table = io.StringIO(file.read().partition("!platform_table_begin\n")[2])
    genes = pd.read_csv(table, sep="\t", index_col="ID", usecols=["ID", "Gene Symbol"]).dropna()
    with local_mirror():
        for name in ("GSE781", "GSE55235", "GSE55457"):
            series = geome.fetch(name, ids="native")
            values = series[series.obs["platform"] == "GPL96", genes.index].to_df()
            yield values.set_axis(genes["Gene Symbol"], axis=1)


def brightest_probe(probes):
    ordered = probes.iloc[:, np.argsort(-probes.mean().to_numpy())]
    return ordered.loc[:, ~ordered.columns.duplicated()]


def random_probe(probes, rng):
    shuffled = probes.iloc[:, rng.permutation(probes.shape[1])]
    return shuffled.loc[:, ~shuffled.columns.duplicated()]


def mean_probe(probes, _):
    return probes.T.groupby(level=0).mean().T


def quantiles(values, _):
    return values.rank(axis=1, pct=True) * 12


def gene_scores(values, _):
    return (values - values.mean()) / values.std()


def other_log(values, _):
    linear = 2**values
    return np.log10(linear + np.nanmedian(linear))


def other_summary(values, rng):
    """Give each gene a new level and slope, and noise as large as its own spread."""
    slopes, levels = rng.uniform(0.5, 1.5, values.shape[1]), rng.normal(size=values.shape[1])
    return (values + rng.normal(size=values.shape) * values.std().to_numpy()) * slopes + levels


def count_pairs(first, second):
    """Count the copies, those found, and the false pairs across two tables with common names."""
    both = pd.concat([first, second])
    batches = np.repeat([0, 1], [len(first), len(second)])
    pairs = find_duplicates(both.to_numpy(), batches)[["first", "second"]].to_numpy()
    pairs = pairs[batches[pairs[:, 0]] != batches[pairs[:, 1]]]
    found = int((both.index[pairs[:, 0]] == both.index[pairs[:, 1]]).sum())
    return Counter(
        copies=second.index.isin(first.index).sum(), found=found, false=len(pairs) - found
    )


def overlapping(samples, rng):
    """Draw two studies of each size and overlap. The first has all the samples that are left."""
    for size in SIZES:
        for overlap, share in OVERLAPS.items():
            others = size - max(1, round(share * size))
            if len(samples) >= size + others:
                order = rng.permutation(samples)
                yield overlap, order[others:], order[:size]


def copies(studies, probes, rng):
    trials = [(values, values, change) for values in studies for change in CHANGES]
    for table in probes:
        trials += [(brightest_probe(table), table, change) for change in PROBE_CHANGES] * 5
    totals = {}
    for original, source, change in trials:
        for overlap, first, second in overlapping(original.index, rng):
            counts = count_pairs(original.loc[first], change(source.loc[second], rng))
            totals.setdefault((change.__name__, overlap), Counter()).update(counts)
    table = pd.DataFrame(totals.values(), pd.MultiIndex.from_tuples(totals))
    print(table.assign(share=table["found"] / table["copies"]).round(3))


def real_copy(mas5, rng):
    rma = pd.read_csv(REAL_DATA / "collections/kidney_tumour/GSE781.csv.gz", index_col=0).T
    print("GSE781, MAS5 and RMA:", count_pairs(brightest_probe(mas5), rma))
    print("The same, with random probes:", count_pairs(random_probe(mas5, rng), rma))


def pairs_in(name, pooled, rng):
    values, studies = pooled.X, pooled.obs["study"].to_numpy()
    seconds = core_seconds(lambda: find_duplicates(values, studies))
    pairs = find_duplicates(values, studies)[["first", "second"]].to_numpy()
    false = 0
    for _ in range(10):
        rows = pooled.obs.reset_index().groupby("study").sample(10, random_state=rng).index
        small = find_duplicates(values[rows], studies[rows])
        false += (studies[rows[small["first"]]] != studies[rows[small["second"]]]).sum()
    print(
        f"{name}: {seconds:.2f} s, pairs {pooled.obs_names.to_numpy()[pairs].tolist()}; "
        f"{false} across studies in ten draws of ten samples from each"
    )


CHANGES = (quantiles, gene_scores, other_log, other_summary)
PROBE_CHANGES = (random_probe, mean_probe)

if __name__ == "__main__":
    rng = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 2027)
    pools = {name: collection(name) for name in COLLECTIONS}
    for name, pooled in pools.items():
        pairs_in(name, pooled, rng)
    probes = list(probe_tables())
    real_copy(probes[0], rng)
    copies([study for pooled in pools.values() for study in studies_of(pooled)], probes, rng)
