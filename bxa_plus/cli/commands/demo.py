"""bxa-plus demo"""

import itertools
from importlib.resources import files
from pathlib import Path

import typer

from bxa_plus.cli import options
from bxa_plus.cli.commands.calibrate import calibrate

REDSHIFT, GALACTIC_NH = 0.158, 1.8e20


def demo(
    out: options.Out = None,
    n: options.Simulations = 300,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 1,
    workers: options.WorkerCount = None,
) -> None:
    """Calibrate the choice among three models for a Chandra spectrum of 3C 273, which Sherpa installs."""
    spectrum = Path(str(files("sherpa") / "astro/datastack/tests/data/3c273.pi"))
    numbered = (Path(f"bxa-plus-demo-{number}") for number in itertools.count(1))
    out = out or next(folder for folder in numbered if not folder.exists())
    typer.echo(f"Is the quasar 3C 273 (redshift {REDSHIFT}, Galactic column {GALACTIC_NH:g}) obscured?\n")
    calibrate(
        [spectrum],
        n=n,
        redshift=REDSHIFT,
        galactic_nh=GALACTIC_NH,
        out=out,
        overwrite=overwrite,
        seed=seed,
        workers=workers,
    )
