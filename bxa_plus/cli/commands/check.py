"""bxa-plus check"""

from bxa_plus.cli import options, saved
from bxa_plus.cli.output import Folder


def check(
    fit: saved.Fit,
    n: options.Simulations = 500,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = None,
    workers: options.WorkerCount = None,
    checkpoint: saved.Checkpoint = None,
) -> None:
    """Fit spectra drawn from the priors, to check that intervals cover and that odds hold."""
    from bxa_plus.api.method_check import check_method

    folder = Folder(out, overwrite, saved.products("check"))
    saved.publish(folder, {"check": check_method(saved.saved_comparison(fit), n, seed, workers, checkpoint=checkpoint)})
