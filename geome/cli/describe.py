"""``geome describe``."""

from pathlib import Path
from typing import Annotated

import typer

from geome.cli.printing import show


def command(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A pooled .h5ad file, from fetch.")],
    *,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="PAGE", help="Draw the samples' quality in an .html file."
        ),
    ] = None,
) -> None:
    """Show the studies, their shared genes, possible labels and the samples to check."""
    from geome.workflows.describing import Description, describe

    if output is not None:
        Description.check_path(output)
    found = describe(data)
    show(found)
    if output is not None:
        show(f"\nWrote {found.save(output)}")
