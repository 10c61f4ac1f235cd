"""Time the reading of users' tables against `pandas.read_csv`, in processor seconds.

Run it as ``python benchmarks/tables.py``. It needs 4 GB of memory and 2 GB of disk.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import core_seconds, report_ratio

import geome
from geome.io.table import read_table

GENES, SAMPLES, FILES = 60_000, 2_000, 500
IDS = [f"ENSG{number:011}.{number % 9 + 1}" for number in range(GENES)]


def counts(rng, samples):
    """Yield samples' counts. As in real tables, half of the genes are hardly ever read."""
    means = np.exp(rng.normal(np.where(np.arange(GENES) % 2, 5.5, -1), 1.8))
    for _ in range(samples):
        yield rng.poisson(means * rng.gamma(5, 0.2, GENES))


def write(path, columns):
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with path.open("wb") as file:
        file.write("\t".join(columns).encode() + b"\n")
        pyarrow.csv.write_csv(pa.table(columns), file, options)


def with_pandas(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def one_table(folder, rng):
    path = folder / "counts.tsv"
    write(path, {"gene": IDS} | {f"S{i}": one for i, one in enumerate(counts(rng, SAMPLES))})
    baseline = core_seconds(lambda: with_pandas(path), 2)
    ours = core_seconds(lambda: read_table(path).batch(), 2)
    report_ratio(f"Counts, {GENES:,} x {SAMPLES:,}", baseline, ours, target=1)


def many_files(folder, rng):
    lengths = rng.integers(200, 9000, GENES)
    for i, reads in enumerate(counts(rng, FILES)):
        tpm = (1e6 * (reads / lengths) / (reads / lengths).sum()).round(2)
        columns = {"Name": IDS, "Length": lengths, "TPM": tpm, "NumReads": reads}
        write(folder / f"S{i}.sf", columns)
    paths = sorted(folder.glob("*.sf"))
    baseline = core_seconds(lambda: pd.concat([with_pandas(p)["NumReads"] for p in paths], axis=1))
    ours = core_seconds(lambda: geome.read(folder))
    report_ratio(f"{FILES} files of one sample", baseline, ours, target=1)


if __name__ == "__main__":
    for benchmark in (one_table, many_files):
        with tempfile.TemporaryDirectory() as name:
            benchmark(Path(name), np.random.default_rng(0))
