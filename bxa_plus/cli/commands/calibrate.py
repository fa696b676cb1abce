"""bxa-plus calibrate"""

from typing import Annotated

import typer

from bxa_plus.cli import options, saved
from bxa_plus.cli.output import PRODUCTS, Folder
from bxa_plus.cli.running import UNRELIABLE
from bxa_plus.cli.source import Source, compare_and_save, export_comparison
from bxa_plus.errors import InputError

FAULTS = ("gain", "area", "area_slope", "background", "outliers")
Faults = Annotated[
    list[str] | None,
    typer.Option(help=f"Add a row of the best model with an error, such as gain=1.02: {', '.join(FAULTS)}."),
]
FalseRate = Annotated[float | None, typer.Option(help="Compare the four criteria at this false-selection rate.")]


def calibrate(
    spectra: options.Spectra,
    models: options.Models = options.DEFAULT_MODELS,
    n: options.Simulations = 1000,
    truth: Annotated[str, typer.Option(help="Where true parameters come from: posterior or prior.")] = "posterior",
    threshold: options.Threshold = 10,
    criterion: Annotated[str, typer.Option(help="bayes_factor, likelihood_ratio, aic or bic.")] = "bayes_factor",
    false_rate: FalseRate = None,
    fault: Faults = None,
    redshift: options.Redshift = None,
    galactic_nh: options.GalacticColumn = None,
    emin: options.LowestEnergy = None,
    emax: options.HighestEnergy = None,
    background: options.Background = "auto",
    background_file: options.BackgroundFiles = None,
    arf: options.ResponseFiles = None,
    rmf: options.ResponseFiles = None,
    untie: options.Untie = "",
    uxclumpy: options.Uxclumpy = None,
    uxclumpy_omni: options.UxclumpyOmni = None,
    borus: options.Borus = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = None,
    workers: options.WorkerCount = None,
    checkpoint: saved.Checkpoint = None,
) -> None:
    """Fit the models, then simulate spectra from each to show how often the choice is wrong."""
    from bxa_plus.api import calibration as library
    from bxa_plus.api.truth import Truth
    from bxa_plus.calibration.confusion import CRITERIA
    from bxa_plus.calibration.replicates import TRUTHS, checked_choice
    from bxa_plus.calibration.runs import checked_count, stored_checkpoint
    from bxa_plus.evidence.seeds import checked_seed

    folder, truth = Folder(out, overwrite, (*PRODUCTS, "criteria.ecsv")), checked_choice("--truth", truth, TRUTHS)
    criterion, faults = checked_choice("--criterion", criterion, tuple(CRITERIA)), {}
    for setting in fault or []:
        ((name, value),) = saved.held_values([setting]).items()
        faults[setting] = {checked_choice("--fault", name, FAULTS): value}
    if false_rate is not None and not 1 / (checked_count(n) + 1) <= false_rate < 1:
        raise InputError(f"--false-rate {false_rate:g} must lie between 1/n and 1: change it, or raise --n.")
    if checkpoint and seed is None:
        # The fits must come out as they did before the run was stopped.
        seed = stored.seed if (stored := stored_checkpoint(checkpoint)) else checked_seed(None)

    files, tables = (background_file, arf, rmf), (uxclumpy, uxclumpy_omni, borus)
    source = Source(spectra, redshift, galactic_nh, emin, emax, background, *files, untie, *tables)
    # A run that is meant to resume must leave nothing in the folder until it ends.
    comparison = compare_and_save(source.problems(models), seed, workers, Folder(None, False) if checkpoint else folder)
    calibration = library.calibrate(
        comparison,
        n,
        truth,
        seed,
        workers,
        others={label: Truth(comparison.best, {}, **error) for label, error in faults.items()},
        maxima=criterion != "bayes_factor" or false_rate is not None,
        checkpoint=checkpoint,
        progress=True,
    )
    if checkpoint:
        folder.save("comparison.h5", comparison)
    folder.save("calibration.h5", calibration)
    confusion = calibration.confusion(threshold, criterion)
    typer.echo(f"\n{confusion}")
    if false_rate is not None:
        criteria = calibration.criteria(false_rate)
        typer.echo(f"\n{criteria}")
        folder.table("criteria.ecsv", lambda: criteria)
    export_comparison(comparison, folder)
    folder.table("confusion.ecsv", lambda: confusion.table)
    folder.figure("confusion.png", confusion.plot)
    folder.finish()
    if not comparison.reliable:
        raise typer.Exit(UNRELIABLE)
