"""Reading GEO's files: speed and memory against GEOparse, GEOquery and pandas.

Usage: python benchmarks/reading.py [soft] [geoquery] [matrix] [growth]

The files are simulated in GEO's layouts. Each reader runs in a new process, on one core. Times
are processor seconds without imports; memory is the whole process's peak, imports included.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import core_seconds, report_ratio
from isal import igzip

PROBES = [f"{200000 + number}_s_at" for number in range(22283)]
DISTINCT = 50  # Samples repeat after this many, far beyond what gzip can see.
GEOQUERY = """
suppressMessages(library(GEOquery))
used <- system.time(suppressMessages({
  samples <- GSMList(getGEO(filename = commandArgs(TRUE)[1]))
  probes <- Table(samples[[1]])$ID_REF
  values <- sapply(samples, function(s) Table(s)$VALUE[match(probes, Table(s)$ID_REF)])
}))
stopifnot(dim(values) == c(22283, 400))
cat(used[["user.self"]] + used[["sys.self"]])
"""


def gsms(samples):
    return [f"GSM{number + 1}" for number in range(samples)]


def attributes(gsm):
    return [
        ("title", f"patient {gsm}"),
        ("geo_accession", gsm),
        ("type", "RNA"),
        ("channel_count", "1"),
        ("source_name_ch1", "biopsy"),
        ("organism_ch1", "Homo sapiens"),
        *(("characteristics_ch1", f"{key}: {gsm[-1]}") for key in ("age", "stage", "grade")),
        *((f"{step}_protocol", "As the maker advises. " * 8) for step in ("label", "hyb", "scan")),
        ("platform_id", "GPL1"),
        ("data_row_count", str(len(PROBES))),
    ]


def write_family(path, samples):
    """Write MAS5-like tables, with a call and a p-value beside each value."""
    random = np.random.default_rng(0)
    tables = [
        "".join(
            f"{probe}\t{value:.1f}\t{'AP'[int(p < 0.4)]}\t{p:.6f}\n"
            for probe, value, p in zip(
                PROBES,
                2 ** random.normal(8, 2, len(PROBES)),
                random.random(len(PROBES)),
                strict=True,
            )
        )
        for _ in range(DISTINCT)
    ]
    with igzip.open(path, "wt") as file:
        file.write("^DATABASE = GeoMiame\n!Database_name = GEO\n^SERIES = GSE1\n")
        file.writelines(f"!Series_sample_id = {gsm}\n" for gsm in gsms(samples))
        file.write("^PLATFORM = GPL1\n!Platform_title = An array\n!Platform_geo_accession = GPL1\n")
        file.write("!Platform_organism = Homo sapiens\n#ID = probe\n#GENE = Entrez id\n")
        file.write("!platform_table_begin\nID\tGENE\n")
        file.writelines(f"{probe}\t{gene}\n" for gene, probe in enumerate(PROBES))
        file.write("!platform_table_end\n")
        for number, gsm in enumerate(gsms(samples)):
            file.write(f"^SAMPLE = {gsm}\n")
            file.writelines(f"!Sample_{key} = {value}\n" for key, value in attributes(gsm))
            file.write("#ID_REF = probe\n#VALUE = signal\n#ABS_CALL = call\n#P-VALUE = p\n")
            file.write("!sample_table_begin\n")
            file.write(f"ID_REF\tVALUE\tABS_CALL\tP-VALUE\n{tables[number % DISTINCT]}")
            file.write("!sample_table_end\n")
    return path


def write_matrix(path, samples, bare=False):
    """Write RMA-like values, with or without the lines around the table."""
    random = np.random.default_rng(0)
    cells = [f"{value:.6f}" for value in random.normal(8, 2, 200_000)]
    with igzip.open(path, "wt") as file:
        if not bare:
            file.write('!Series_geo_accession\t"GSE1"\n\n')
            for row in zip(*map(attributes, gsms(samples)), strict=True):
                file.write(
                    f"!Sample_{row[0][0]}" + "".join(f'\t"{text}"' for _, text in row) + "\n"
                )
            file.write("!series_matrix_table_begin\n")
        file.write('"ID_REF"' + "".join(f'\t"{gsm}"' for gsm in gsms(samples)) + "\n")
        for probe in PROBES:
            start = random.integers(len(cells) - samples)
            file.write(f'"{probe}"\t' + "\t".join(cells[start : start + samples]) + "\n")
        file.write("" if bare else "!series_matrix_table_end\n")
    return path


def load_reader(name):
    if name == "GEOparse":
        import GEOparse

        return lambda path: GEOparse.get_GEO(filepath=path, silent=True).pivot_samples("VALUE")
    if name == "pandas":
        return lambda path: pd.read_csv(path, sep="\t", index_col=0)
    from geome.io.geo_files import read_batches

    return lambda path: read_batches(path)[0].X


def read_here(name, path, repeats):
    read, shapes = load_reader(name), []
    seconds = core_seconds(lambda: shapes.append(read(path).shape), int(repeats))
    assert len(PROBES) in shapes[0]
    unit = 2**20 if sys.platform == "darwin" else 2**10
    print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit)


def measure(name, path, repeats=1):
    """Give a reader's seconds and peak megabytes."""
    printed = subprocess.check_output(
        [sys.executable, __file__, "--read", name, path, str(repeats)]
    )
    return tuple(map(float, printed.split()))


def soft(folder):
    path = write_family(folder / "GSE1_family.soft.gz", 400)
    ours, theirs = measure("geome", path), measure("GEOparse", path)
    report_ratio("Family SOFT, 400 samples, seconds against GEOparse", theirs[0], ours[0], 8)
    report_ratio("Family SOFT, 400 samples, peak MB against GEOparse", theirs[1], ours[1], 3)


def geoquery(folder):
    if not shutil.which("Rscript"):
        print("GEOquery: skipped, as R is not installed")
        return
    path = write_family(folder / "GSE1_family.soft.gz", 400)
    (folder / "read.R").write_text(GEOQUERY)
    theirs = float(subprocess.check_output(["Rscript", folder / "read.R", path]).split()[-1])
    ours, _ = measure("geome", path)
    report_ratio("Family SOFT, 400 samples, seconds against GEOquery", theirs, ours, 3)


def matrix(folder):
    for samples in (6, 30, 400, 4000):
        repeats = 5 if samples < 100 else 1
        ours, _ = measure("geome", write_matrix(folder / "GSE1.txt.gz", samples), repeats)
        theirs, _ = measure("pandas", write_matrix(folder / "bare.gz", samples, True), repeats)
        report_ratio(f"Series matrix, {samples} samples, seconds against pandas", theirs, ours, 1)


def growth(folder):
    for kind, write in (("Family SOFT", write_family), ("Series matrix", write_matrix)):
        for samples in (400, 1000, 4000):
            seconds, peak = measure("geome", write(folder / "GSE1.gz", samples))
            print(
                f"{kind}, {samples} samples: {seconds:.2f} s ({1000 * seconds / samples:.2f} ms a "
                f"sample), peak {peak:.0f} MB for {samples * len(PROBES) * 8 / 2**20:.0f} MB held",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--read"]:
        read_here(*sys.argv[2:])
    else:
        parts = {part.__name__: part for part in (soft, geoquery, matrix, growth)}
        with tempfile.TemporaryDirectory() as scratch:
            for name in sys.argv[1:] or parts:
                parts[name](Path(scratch))
