"""Copies and bad samples found, and false alarms: python benchmarks/quality.py [SEED]."""

import gzip
import io
import logging
import sys
from collections import Counter

import numpy as np
import pandas as pd
from common import COLLECTIONS, REAL_DATA, collection, core_seconds, local_mirror

import geome
from geome.pool.duplicates import find_duplicates
from geome.pool.quality import sample_quality

#: The limits for copies were set on these, and on GSE781 and GSE55235.
DEVELOPED_ON = ("bladder", "glioma_grade", "kidney_tumour")
SIZES = (10, 20, 40)
#: The share of the second study's samples that are copies; at least one is.
OVERLAPS = {"whole": 1, "half": 0.5, "one sample": 0}


def studies_of(pooled):
    for _, samples in pooled.obs.groupby("study", observed=True):
        yield pooled[samples.index].to_df().dropna(axis=1, how="all")


def probe_tables():
    """Give two series on GPL96, as samples x probes named by their gene."""
    with gzip.open(REAL_DATA / "geo/mirror/geo/query/GPL96.txt.gz", "rt") as file:
        table = io.StringIO(file.read().partition("!platform_table_begin\n")[2])
    genes = pd.read_csv(table, sep="\t", index_col="ID", usecols=["ID", "Gene Symbol"]).dropna()
    with local_mirror():
        for name in ("GSE781", "GSE55457"):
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
        trials += [(brightest_probe(table), table, change) for change in PROBE_CHANGES] * 10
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


def quality_of(pooled, values=None, stated=""):
    values = pooled.X if values is None else values
    return sample_quality(values, pooled.obs, pooled.var, pd.Series(stated, pooled.obs_names))


def scrambled(row, rng, share=1):
    chosen = np.flatnonzero(np.isfinite(row) & (rng.random(len(row)) < share))
    row[chosen] = rng.permutation(row[chosen])


def third_scrambled(row, rng):
    scrambled(row, rng, 1 / 3)


def noisy(row, rng):
    """Add noise with half the spread of the array's values."""
    row += rng.normal(0, np.nanstd(row) / 2, len(row))


def bad_arrays(pools, rng):
    """Count the alarms in the collections as they are, and then spoil two arrays of each study."""
    tables = pd.concat(map(quality_of, pools.values()))
    print(f"Named among {len(tables)} samples:", tables["problem"].value_counts().to_dict())
    print("Batches with a sex read:", tables.groupby("study")["y_genes"].count().gt(0).sum())
    for spoil in (scrambled, third_scrambled, noisy):
        counts = Counter()
        for pooled in pools.values():
            rows = pooled.obs.reset_index().groupby("study").sample(2, random_state=rng).index
            values = pooled.X.copy()
            for row in rows:
                spoil(values[row], rng)
            counts.update(quality_of(pooled, values)["array"].iloc[rows])
        print(spoil.__name__, dict(counts))


def wrong_sexes(pools):
    """Count the alarms where the tissue gives the sex."""
    known = {"prostate": "male", "ovarian_histotype": "female", "breast_tumour": "female"}
    tables = pd.concat(quality_of(pools[name], stated=sex) for name, sex in known.items())
    print(f"Sex contradicted: {tables['problem'].str.contains('stated').sum()} of {len(tables)}")


def wrong_labels(pools, rng):
    """Count the labels contradicted as they are, and then with one changed in each study."""
    counts = Counter()
    for name, pooled in pools.items():
        labels = pooled.obs["label"].copy()
        named = geome.evaluate(pooled, labels)._report.contradicted()
        changed = pooled.obs.groupby("study").sample(1, random_state=rng).index
        for sample in changed:
            labels[sample] = rng.choice(sorted(set(labels) - {labels[sample]}))
        found = geome.evaluate(pooled, labels)._report.contradicted().index.isin(changed).sum()
        print(f"{name}: {len(named)} of {len(labels)} named; {found} of {len(changed)} changed")
        counts.update(samples=len(labels), named=len(named), changed=len(changed), found=int(found))
    print("Labels:", dict(counts))


CHANGES = (quantiles, gene_scores, other_log, other_summary)
PROBE_CHANGES = (random_probe, mean_probe)

if __name__ == "__main__":
    rng = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 2027)
    logging.getLogger("geome").setLevel("WARNING")
    pools = {name: collection(name) for name in COLLECTIONS}
    for name, pooled in pools.items():
        pairs_in(name, pooled, rng)
    bad_arrays(pools, rng)
    wrong_sexes(pools)
    wrong_labels(pools, rng)
    probes = list(probe_tables())
    real_copy(probes[0], rng)
    unseen = [pooled for name, pooled in pools.items() if name not in DEVELOPED_ON]
    copies([study for pooled in unseen for study in studies_of(pooled)], probes[1:], rng)
