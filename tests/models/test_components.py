"""What every batched component must do."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sherpa.astro import hc
from sherpa.data import Data1DInt

from bxa_plus.models.absorption import Phabs, Tbabs, Wabs
from bxa_plus.models.continuum import ZBlackBody, ZPowerLaw
from bxa_plus.models.table import TableModel
from bxa_plus.storage.records import TAG_OF_CLASS, fields_of
from tests.models.ogip_tables import Axis, write_table

EDGES = np.concatenate([[1e-10], np.arange(1, 240) * 0.05, np.geomspace(12, 400, 8)])
LO, HI = EDGES[:-1], EDGES[1:]


def table(folder, additive, exponential=False):
    path = write_table(
        folder / "table.fits",
        np.geomspace(0.1, 100, 100 if exponential else 300),
        [Axis("a", [0.1, 1, 4], logarithmic=True), Axis("b", [0, 1, 3])],
        lambda lo, hi, a, b: a * lo**-b,
        additional={"c": lambda lo, hi, a, b: a + np.sin(lo) ** 2},
        additive=additive,
        redshift=True,
        escale=True,
    )
    return TableModel(path, exponential=exponential)


MAKERS = {
    "wabs": lambda folder: Wabs(),
    "tbabs": lambda folder: Tbabs(),
    "phabs": lambda folder: Phabs(),
    "power law": lambda folder: ZPowerLaw(),
    "black body": lambda folder: ZBlackBody(),
    "additive table": lambda folder: table(folder, True),
    "multiplicative table": lambda folder: table(folder, False),
    "exponential table": lambda folder: table(folder, False, True),
}


@pytest.fixture(params=MAKERS, scope="module")
def model(request, tmp_path_factory):
    return MAKERS[request.param](tmp_path_factory.mktemp("table"))


def draw(model, rng, n):
    """Each parameter at random either fixed or a column."""
    return [rng.uniform(0.2, 3, (n, 1)) if rng.integers(2) else rng.uniform(0.2, 3) for _ in model.pars]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [1, 7])
def test_a_batch_equals_its_rows(model, n):
    rng, kernel = np.random.default_rng(n), model.kernel(LO, HI)
    for _ in range(12):
        values = draw(model, rng, n)
        batch = np.broadcast_to(kernel(*values), (n, LO.size))
        rows = np.hstack([np.broadcast_to(value, (n, 1)) for value in values])
        assert batch.dtype == np.float64
        assert np.isfinite(batch).all()
        assert_allclose(batch, [model.calc(row, LO, HI) for row in rows], rtol=1e-10, atol=1e-300)


def test_take_equals_indexing(model):
    rng, kernel = np.random.default_rng(2), model.kernel(LO, HI)
    for size in (1, 2, 5, 30, 30, 30, 30, 30):
        values, bins = draw(model, rng, 900), rng.choice(LO.size, size)
        assert_allclose(kernel.take(bins)(*values), kernel(*values)[..., bins], rtol=1e-10, atol=1e-300)


def test_models_and_used_kernels_can_be_copied(model):
    values = [1.5] * len(model.pars)
    kernel = model.kernel(LO, HI)
    expected = kernel(*values)
    assert type(kernel) in TAG_OF_CLASS
    for twin in (pickle.loads(pickle.dumps(kernel)), copy.deepcopy(kernel), type(kernel)(**fields_of(kernel))):
        assert_allclose(twin(*values), expected)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_allclose(twin.calc(values, LO, HI), expected.ravel())


def test_a_wavelength_grid_gives_the_same_values(model):
    values = [1.5] * len(model.pars)
    assert_allclose(model.calc(values, hc / HI, hc / LO), model.calc(values, LO, HI), rtol=1e-8, atol=1e-100)


def test_sherpa_fits_them(ui, tmp_path):
    absorber, power_law, factor = Tbabs(), ZPowerLaw(), table(tmp_path, False)
    source = absorber * factor * power_law
    factor.a, factor.b, absorber.nH, power_law.PhoIndex, power_law.norm = 1, 0.5, 0.7, 1.8, 1e4
    factor.freeze()
    lo, hi = LO[10:200], HI[10:200]
    ui.set_data(Data1DInt("exact", lo, hi, source(lo, hi)))
    ui.set_source(source)
    ui.set_stat("leastsq")
    absorber.nH, power_law.PhoIndex = 1, 2
    ui.fit()
    assert_allclose(source.thawedpars, [0.7, 1.8, 1e4], rtol=1e-4)
