"""bxa-plus calibrate"""

from typing import Annotated

import typer

from bxa_plus.cli import options
from bxa_plus.cli.output import Folder
from bxa_plus.cli.running import UNRELIABLE
from bxa_plus.cli.source import Source, compare_and_save, export_comparison


def calibrate(
    spectra: options.Spectra,
    models: options.Models = options.DEFAULT_MODELS,
    n: options.Simulations = 1000,
    truth: Annotated[str, typer.Option(help="Where true parameters come from: posterior or prior.")] = "posterior",
    threshold: options.Threshold = 10,
    redshift: options.Redshift = None,
    galactic_nh: options.GalacticColumn = None,
    emin: options.LowestEnergy = None,
    emax: options.HighestEnergy = None,
    background: options.Background = "auto",
    background_file: options.BackgroundFiles = None,
    arf: options.ResponseFiles = None,
    rmf: options.ResponseFiles = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = None,
    workers: options.WorkerCount = None,
) -> None:
    """Fit the models, then simulate spectra from each to show how often the choice is wrong."""
    from bxa_plus.api import calibration as library
    from bxa_plus.calibration.replicates import TRUTHS, checked_choice

    folder, truth = Folder(out, overwrite), checked_choice("--truth", truth, TRUTHS)
    source = Source(spectra, redshift, galactic_nh, emin, emax, background, background_file, arf, rmf)
    comparison = compare_and_save(source.problems(models), seed, workers, folder)
    calibration = library.calibrate(comparison, n, truth, seed, workers, progress=True)
    folder.save("calibration.h5", calibration)
    confusion = calibration.confusion(threshold)
    typer.echo(f"\n{confusion}")
    export_comparison(comparison, folder)
    folder.table("confusion.ecsv", lambda: confusion.table)
    folder.figure("confusion.png", confusion.plot)
    folder.finish()
    if not comparison.reliable:
        raise typer.Exit(UNRELIABLE)
