"""``geome demo``."""

from pathlib import Path
from typing import Annotated

import typer

import geome
from geome.cli import analysis_options as options
from geome.cli.printing import show


def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write the results.")
    ] = Path("geome-demo"),
) -> None:
    """Run the whole job offline, on simulated studies."""
    from geome.io.h5ad import write_pooled
    from geome.workflows.evaluating import Evaluation

    Evaluation.check_folder(output)
    pooled = geome.simulate()
    result = geome.evaluate(pooled, "label")
    result.run["command"] = options.typed_command()
    result.save(output)
    write_pooled(pooled, output / "simulated.h5ad")
    show("These studies are simulated: three platforms, each with its own gaps and noise.\n")
    show(f"{geome.describe(pooled)}\n\n{result}")
    show(f"\nWrote {output}. Open {output / 'report.html'} in a browser.")
    show(f"Try the other commands on {output / 'simulated.h5ad'}, with --label label.")
