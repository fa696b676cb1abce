"""bxa-plus fit"""

import typer

from bxa_plus.cli import options
from bxa_plus.cli.output import Folder
from bxa_plus.cli.running import UNRELIABLE
from bxa_plus.cli.source import Source, compare_and_save, export_comparison


def fit(
    spectra: options.Spectra,
    models: options.Models = options.DEFAULT_MODELS,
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
) -> None:
    """Compute each model's evidence and parameters."""
    folder = Folder(out, overwrite)
    source = Source(
        spectra,
        redshift,
        galactic_nh,
        emin,
        emax,
        background,
        background_file,
        arf,
        rmf,
        untie,
        uxclumpy,
        uxclumpy_omni,
        borus,
    )
    comparison = compare_and_save(source.problems(models), seed, workers, folder)
    export_comparison(comparison, folder)
    folder.finish()
    if not comparison.reliable:
        raise typer.Exit(UNRELIABLE)
