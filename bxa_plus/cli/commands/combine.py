"""bxa-plus combine"""

from pathlib import Path
from typing import Annotated

import typer

from bxa_plus.cli import options
from bxa_plus.cli.output import Folder
from bxa_plus.cli.running import UNRELIABLE

PRODUCTS = ("combined.ecsv", "dominant.ecsv", "left-out.ecsv", "combined-confusion.*")


def combine(
    table: Annotated[Path, typer.Argument(help="A catalogue, its folder, or any table of ln Z.")],
    models: Annotated[str | None, typer.Option(help="Models or columns, separated by commas. Default: all.")] = None,
    threshold: options.Threshold = 10,
    bootstrap: Annotated[int, typer.Option(min=1, help="Samples drawn from the sources.")] = 2000,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
) -> None:
    """Say which model, or which mixture of models, describes a whole sample."""
    from astropy.table import Table

    from bxa_plus.api import combination as library

    folder = Folder(out, overwrite, PRODUCTS)
    found = library.combine(table, models, threshold, bootstrap, seed)
    typer.echo(found)
    folder.table("combined.ecsv", lambda: found.table)
    folder.table("dominant.ecsv", lambda: found.dominant)
    if found.left_out:
        folder.table("left-out.ecsv", lambda: Table(rows=list(found.left_out.items()), names=("name", "reason")))
    if found.evidences.simulated is not None:
        folder.table("combined-confusion.ecsv", lambda: found.confusion().table)
        folder.figure("combined-confusion.png", found.confusion().plot)
    folder.finish()
    if not found.reliable:
        raise typer.Exit(UNRELIABLE)
