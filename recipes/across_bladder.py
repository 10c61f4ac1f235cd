"""Superficial against invasive bladder cancer, leaving out one study at a time.

Give a folder of tables NAME.csv.gz, genes by symbol, each with NAME.samples.csv beside it.
Bioconductor's curatedBladderData has these studies. Files named STUDY-PLATFORM are one study.
"""

from pathlib import Path

import pandas as pd
from common import parser, run
from summaries import compare_methods

import geome
from geome.pool.labels import resolve_labels


def recipe(options):
    tables = {path.name.removesuffix(".csv.gz"): path for path in options.folder.glob("*.csv.gz")}
    if not tables:
        raise geome.GeomeError(f"{options.folder} has no NAME.csv.gz tables.")
    studies = {path.name: name.partition("-")[0] for name, path in tables.items()}
    pooled = geome.fetch(*sorted(tables.values()), ids="symbol", study=studies)
    sheets = (options.folder / f"{name}.samples.csv" for name in tables)
    labels = pd.concat(resolve_labels(pooled, sheet).dropna().astype(str) for sheet in sheets)
    compare_methods(pooled, labels, options.output)


if __name__ == "__main__":
    arguments = parser(__doc__, "across_bladder")
    arguments.add_argument("folder", type=Path, help="the tables and their label sheets")
    run(recipe, arguments)
