"""Rebuild the shipped tables: python -m bxa_plus.agn.transport --seed N"""

from pathlib import Path
from typing import Annotated

import typer

from bxa_plus.agn.shipped_tables import FOLDER
from bxa_plus.agn.transport.build import BUILDERS
from bxa_plus.agn.transport.survey import Budget


def rebuild(
    seed: Annotated[int, typer.Option(min=0, help="The shipped tables have seed 1.")],
    statistics: Annotated[float, typer.Option(min=0.01, help="Follow this many times more photons.")] = 1.0,
    out: Annotated[Path, typer.Option(file_okay=False, show_default="the package's own tables")] = FOLDER,
) -> None:
    """Rebuild the tables of sphere, torus and slab by Monte Carlo photon transport."""
    for name, build in BUILDERS.items():
        typer.echo(f"Building {out / name}.npz")
        build(out / f"{name}.npz", Budget(seed, statistics))


if __name__ == "__main__":
    typer.run(rebuild)
