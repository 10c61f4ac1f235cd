"""``geome predict``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import geome
from geome.cli.printing import show, show_table
from geome.cli.source_options import show_decisions, with_source_options
from geome.errors import GeomeError, name_some

_MOST_BATCHES_SHOWN = 10


@with_source_options
def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from train.")],
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE", help="New samples: anything that fetch takes.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="CSV", help="Also write the calls and scores here."),
    ] = None,
    mixed: Annotated[
        bool,
        typer.Option("--mixed", help="Each study holds all the classes in fair numbers."),
    ] = False,
    known: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN|SHEET",
            help="The classes of a few of these samples. Controls alone will do.",
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Call samples that would be declined.")
    ] = False,
    *,
    options: dict[str, Any],
) -> None:
    """Call the classes of new samples, each by itself unless told more.

    The options for reading sources are those of fetch.
    """
    from geome.files import check_writable, write_csv

    if output:
        tables = [*options["mapping"].values(), *options["platform"].values()]
        check_writable(output, inputs=[model, *sources, known, *tables])
    trained = geome.load(model)
    new = trained.fetch(*sources, **options)
    calls = trained.predict(new, mixed=mixed, known=known, force=force)
    if output:  # Before any printing, which a closed pipe would end.
        write_csv(calls, output)
    show(trained)
    if 0 < len(new.uns["geome"].get("decisions", ())) <= _MOST_BATCHES_SHOWN:
        show_decisions(new)
    show_table("Calls", calls[["predicted", "probability", "share_measured"]].rename_axis(None))
    totals = calls["predicted"].value_counts().reindex(trained.classes, fill_value=0)
    show(f"\nCalled {', '.join(f'{count:,} {name}' for name, count in totals.items())}.")
    for reason, samples in calls.groupby("declined").groups.items():
        verb = "Would have declined" if force else "Declined"
        show(f"{verb} {len(samples):,} ({reason}): {name_some(samples)}.")
    if output:
        show(f"\nWrote {output}")
    if not totals.any():
        reasons = " or ".join(calls["declined"].unique())
        raise GeomeError(f"No sample could be called: {reasons}.")
