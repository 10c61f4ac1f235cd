"""Log, map, average and pool, against the same steps in pandas; and indexing a UniGene build.

Needs no network: the rows are symbols, and the build is simulated.
"""

import gzip
import logging
import os
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from common import core_seconds, report_ratio

import geome
from geome.io.batch import Origin, SourceFile
from geome.pool import unigene_build

PROBES, GENES, STUDIES = 54_675, 20_000, 4


def studies(samples):
    random = np.random.default_rng(0)
    return [
        AnnData(
            random.lognormal(5, 1.5, (samples // STUDIES, PROBES)),
            pd.DataFrame(index=[f"s{study}_{n}" for n in range(samples // STUDIES)]),
            pd.DataFrame(
                {"symbol": [f"GENE{gene}" for gene in random.integers(GENES, size=PROBES)]},
                index=[f"{probe}_s_at" for probe in range(PROBES)],
            ),
        )
        for study in range(STUDIES)
    ]


def with_pandas(sources):
    """GEO2R's rule for logs, then a mean by gene and an outer join."""
    genes = []
    for adata in sources:
        table = adata.to_df().T
        if np.nanquantile(table, 0.99) > 100:
            table = np.log2(table.clip(lower=1))
        genes.append(table.groupby(adata.var["symbol"]).mean())
    return pd.concat(genes, axis=1).T


def with_geome(sources):
    return geome.fetch(sources, ids="symbol", offline=True)


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compare(samples):
    sources = studies(samples)
    ours = with_geome(sources).to_df()
    np.testing.assert_allclose(ours, with_pandas(sources)[ours.columns])
    work = [lambda: with_pandas(sources), lambda: with_geome(sources)]
    size = f"{samples} samples x {PROBES} probes"
    report_ratio(f"Pool {size}, seconds", *(core_seconds(one, 2) for one in work), target=1)
    report_ratio(f"Pool {size}, peak MB", *map(peak_megabytes, work), target=1)


def index_a_build(folder, sequences=1_000_000):
    line = "SEQUENCE    ACC=AA{0:06}.1; NID=g{0}; CLONE=IMAGE:{1}; END=5'; LID=6989; SEQTYPE=EST\n"
    numbers = np.random.default_rng(0).permutation(sequences).reshape(-1, 50)
    with gzip.open(folder / "build", "wt", compresslevel=1) as build:
        for cluster, some in enumerate(numbers.tolist()):
            lines = "".join(line.format(number, number * 7) for number in some)
            build.write(f"ID          Hs.{cluster}\n{lines}//\n")
    index = folder / "index"
    source = SourceFile(folder / "build", Origin("", ""), "build")
    made = core_seconds(lambda: unigene_build.write_index(source, index))
    keys = [f"AA{number:06}" for number in range(40_000)]
    found = core_seconds(lambda: unigene_build.find_clusters(index, keys))
    print(
        f"UniGene build of {sequences:,} sequences: indexed in {made:.2f} s, as "
        f"{index.stat().st_size / 1e6:.0f} MB; {len(keys):,} accessions found in {found:.2f} s"
    )


if __name__ == "__main__":
    logging.getLogger("geome").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GEOME_CACHE"] = scratch
        for samples in (100, 1000):
            compare(samples)
        index_a_build(Path(scratch))
