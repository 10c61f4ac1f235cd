"""``geome train``."""

from pathlib import Path
from typing import Annotated

import typer

import geome
from geome.cli import analysis_options as options
from geome.cli.printing import show, show_table


def command(
    data: options.Data,
    label: options.Label,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="MODEL", help="Default: DATA's name + .geome."),
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help=options.METHOD_NAMES)] = "me",
    group: options.Group = None,
    tune: options.Tune = False,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
) -> None:
    """Train on all labelled samples, and write a model file for predict."""
    from geome.files import check_writable

    path = check_writable(output or f"{data.stem}.geome", inputs=[data, label, group])
    model = geome.train(
        data,
        label,
        method=method,
        group=group,
        tune=tune,
        client=scheduler,
        workers=workers,
    )
    model.save(path)  # Before any printing, which a closed pipe would end.
    show(model)
    if len(model.signature):
        show_table("Leading genes", model.signature.head(10).rename_axis(None))
    holds = "training samples' values" if model.method.keeps_samples else "no sample's values"
    show(f"\nWrote {path}. It holds {holds}, and no sample's name.")
