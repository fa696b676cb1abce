import pytest

import bxa_plus as bp
from tests.spectra import QUASAR


@pytest.fixture
def quasar_data(ui):
    ui.load_pha(QUASAR)
    ui.ungroup()
    ui.notice(0.5, 8)
    return ui


@pytest.fixture
def quasar(quasar_data):
    """Fit 3C 273 with these models and this treatment of the background."""

    def compared(models=("powerlaw", "wabs"), background="auto"):
        problems = bp.agn.problems(list(models), redshift=0.158, galactic_nh=1.8e20, background=background)
        return bp.compare(problems, seed=1, workers=1)

    return compared
