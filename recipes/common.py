"""What the recipes share: arguments, a labelled table, and writing tables and figures."""

import argparse
import sys
from pathlib import Path

from matplotlib.figure import Figure

import geome
from geome.errors import GeomeError, name_some
from geome.files import check_writable, whole_file, write_csv
from geome.pool.labels import resolve_labels


def parser(description, output):
    """Start a recipe's arguments with the output folder, whose default is `output`."""
    arguments = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    arguments.add_argument(
        "-o", "--output", type=Path, default=Path(output), help="folder (default: %(default)s)"
    )
    return arguments


def add_table(arguments):
    """Add the arguments that `labelled_table` takes."""
    arguments.add_argument("table", type=Path, help="genes x samples, in any form that geome reads")
    arguments.add_argument(
        "--labels",
        type=Path,
        help="a sample,label sheet (default: NAME.samples.csv beside the table NAME.csv.gz)",
    )


def count(text):
    """Read an argument that must be a whole number from 1."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def run(recipe, arguments):
    """Call `recipe` with the parsed arguments. Bad input ends in a short message."""
    options = arguments.parse_args()
    try:
        check_writable(options.output, folder=True)
        recipe(options)
    except GeomeError as error:
        sys.exit(f"Error: {error}")
    print(f"Wrote the tables and figures to {options.output}")


def sheet_path(options):
    """Give the label sheet that was named, or else the one beside the table."""
    name = Path(options.table.name.removesuffix(".gz")).stem
    return options.labels or options.table.with_name(f"{name}.samples.csv")


def labelled_table(options):
    """Give samples x genes as submitted, and the samples' labels."""
    data, sheet = geome.read(options.table), sheet_path(options)
    if not sheet.is_file():
        raise GeomeError(f"There is no label sheet {sheet}. Name one with --labels.")
    labels = resolve_labels(data, sheet)
    if labels.isna().any():
        raise GeomeError(
            f"{sheet} has no label for {name_some(labels.index[labels.isna()])}. Label them all."
        )
    return data.to_df(), labels.astype(str)


def write_table(table, path):
    """Write a table with its index, and show it."""
    write_csv(table, path)
    print(f"{path.name}\n{table.to_string()}\n", flush=True)


def new_figure(width, height):
    """Start a figure, sized in inches, that needs no display."""
    return Figure(figsize=(width, height), layout="constrained")


def write_figure(figure, path):
    with whole_file(path) as draft:
        figure.savefig(draft, dpi=150)
