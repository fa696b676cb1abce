import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest

from bxa_plus.agn.components import Slab, Sphere, Torus
from bxa_plus.agn.shipped_tables import FOLDER, ShippedTable
from bxa_plus.errors import InputError
from bxa_plus.models.absorption import Wabs
from bxa_plus.models.continuum import ZPowerLaw

EDGES = np.linspace(0.3, 11, 1071)
LO, HI = EDGES[:-1], EDGES[1:]
COMPONENTS = [Sphere, Torus, Slab]
ROWS = 40


def draws(component, fixed=()):
    """A column of values over the whole range of each parameter, or a float for those in `fixed`."""
    rng = np.random.default_rng(1)
    columns = {par.name: rng.uniform(par.min, par.max, (ROWS, 1)) for par in component.pars}
    columns |= {"nH": 10 ** rng.uniform(-2, 4, (ROWS, 1)), "norm": rng.uniform(1, 2, (ROWS, 1))}
    return [float(columns[par.name][0, 0]) if par.name in fixed else columns[par.name] for par in component.pars]


def spectrum(component, lo=LO, hi=HI, **values):
    return component.calc([values.get(par.name, par.val) for par in component.pars], lo, hi)


def ranges(component, **changes):
    return [changes.get(par.name, (par.min, par.max)) for par in component.pars]


FIXED = [(), ("redshift",), ("opening", "redshift"), ("inclination",), ("opening", "inclination", "redshift", "nH")]


@pytest.mark.parametrize("fixed", FIXED)
@pytest.mark.parametrize("kind", COMPONENTS)
def test_batch_equals_one_row_at_a_time(kind, fixed):
    values = draws(kind(), fixed)
    single = [kind().calc(row, LO, HI) for row in np.hstack(np.broadcast_arrays(*values))]
    np.testing.assert_allclose(kind().kernel(LO, HI)(*values), single, rtol=1e-8, atol=1e-40)


@pytest.mark.parametrize("fixed", FIXED)
@pytest.mark.parametrize("kind", COMPONENTS)
def test_take_equals_indexing(kind, fixed):
    kernel, values = kind().kernel(LO, HI), draws(kind(), fixed)
    for bins in (np.random.default_rng(2).choice(LO.size, 150), np.array([609]), np.array([], dtype=int)):
        np.testing.assert_allclose(kernel.take(bins)(*values), kernel(*values)[:, bins], rtol=1e-9, atol=1e-40)


@pytest.mark.parametrize("column", [0.01, 3.0, 100.0, 3000.0])
@pytest.mark.parametrize("kind", COMPONENTS)
def test_wide_bins_hold_the_sum_of_narrow_ones(kind, column):
    edges = np.geomspace(0.5, 160, 6001)
    narrow = spectrum(kind(), edges[:-1], edges[1:], nH=column, redshift=0.3).reshape(10, -1).sum(axis=1)
    wide = spectrum(kind(), edges[:-1:600], edges[600::600], nH=column, redshift=0.3)
    np.testing.assert_allclose(wide, narrow, rtol=3e-3, atol=1e-5 * narrow.max())


@pytest.mark.parametrize("kind", COMPONENTS)
def test_redshift_follows_zpowerlw(kind):
    shifted = spectrum(kind(), nH=100.0, redshift=2.0) / spectrum(ZPowerLaw(), PhoIndex=2.0, redshift=2.0)
    at_rest = spectrum(kind(), 3 * LO, 3 * HI, nH=100.0) / spectrum(ZPowerLaw(), 3 * LO, 3 * HI, PhoIndex=2.0)
    np.testing.assert_allclose(shifted, at_rest, rtol=1e-8)


@pytest.mark.parametrize("index", [1.0, 1.9, 3.0])
@pytest.mark.parametrize("kind", [Sphere, Torus])
def test_thin_gas_is_wabs(kind, index):
    values = {"nH": 0.02, "PhoIndex": index, "redshift": 2.0, "norm": 3.0}
    absorbed = spectrum(Wabs(), **values) * spectrum(ZPowerLaw(), **values)
    np.testing.assert_allclose(spectrum(kind(), **values).reshape(-1, 10).sum(1), absorbed.reshape(-1, 10).sum(1), 1e-3)


def test_the_primary_is_bare_down_the_cone():
    ratio = spectrum(Torus(), nH=1000.0, inclination=44.0) / spectrum(ZPowerLaw(), PhoIndex=2.0)
    assert ratio.min() >= 1
    assert ratio[LO < 1.2].max() < 1.02
    columns = Torus.line_of_sight_column(np.array([1.0, 2.0, 3.0]), 45.0, np.array([44.0, 45.0, 90.0]))
    assert columns.tolist() == [0.0, 2.0, 3.0]


@pytest.mark.parametrize("kind", [Sphere, Torus])
def test_hard_flux_falls_smoothly_with_column(kind):
    component, log_column = kind(), np.linspace(22, 26, 401)[:, None]
    values = [10 ** (log_column - 22) if par.name == "nH" else par.val for par in component.pars]
    log_flux = np.log(component.kernel(np.array([10.0]), np.array([40.0]))(*values)[:, 0])
    assert np.all(np.diff(log_flux) < 0)
    # Straight lines between the nodes would give jumps in slope a hundred times this.
    assert np.abs(np.diff(log_flux, 3)).max() < 1e-3


@pytest.mark.parametrize("lowest", [0.0, 1e-10, 0.001])
@pytest.mark.parametrize("kind", COMPONENTS)
def test_grids_from_zero_to_nustar_are_covered(kind, lowest):
    edges = np.append(lowest, np.geomspace(0.05, 165, 500))
    kind().check_coverage(edges[:-1], edges[1:], ranges(kind()))
    flux = kind().kernel(edges[:-1], edges[1:])(*draws(kind()))
    assert np.all(np.isfinite(flux) & (flux >= 0))


@pytest.mark.parametrize("kind", [Sphere, Torus])
def test_nothing_emerges_below_the_table_or_above_the_cutoff(kind):
    flux = spectrum(kind(), np.array([0.0, 2000.0]), np.array([0.03, 1e4]), nH=0.01, PhoIndex=3.0)
    assert np.all(flux < 1e-100)


@pytest.mark.parametrize(
    ("name", "asked", "covered"),
    [
        ("nH", (0.001, 1.0), "0.01 to 10000"),
        ("PhoIndex", (1.0, 3.1), "1 to 3"),
        ("opening", (10.0, 45.0), "15 to 75"),
        ("inclination", (0.0, 91.0), "0 to 90"),
        ("redshift", (0.0, 7.5), "0 to 7"),
        ("redshift", (np.nan, np.nan), "0 to 7"),
    ],
)
def test_values_outside_the_table_are_refused(name, asked, covered):
    with pytest.raises(InputError, match=f"{name} from {covered}"):
        Torus().check_coverage(LO, HI, ranges(Torus(), **{name: asked}))
    values = [np.array(asked)[:, None] if par.name == name else par.val for par in Torus().pars]
    with pytest.raises(InputError, match=f"{name} from {covered}"):
        Torus().kernel(LO, HI)(*values)


def test_a_band_beyond_the_cutoff_is_refused():
    lo, hi = np.array([290.0]), np.array([300.0])
    Slab().check_coverage(lo, hi, ranges(Slab(), redshift=(0.0, 5.0)))
    with pytest.raises(InputError, match="up to 2000 keV"):
        Slab().check_coverage(lo, hi, ranges(Slab(), redshift=(0.0, 6.0)))


def test_a_kernel_names_its_table_without_holding_it():
    kernel, values = Torus().kernel(LO, HI), draws(Torus())
    before = kernel(*values)
    assert len(pickle.dumps(kernel)) < 20_000
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(kernel))(*values), before)
    with pytest.raises(InputError, match="differs from the installed one"):
        dataclasses.replace(kernel, checksum="0" * 64)(*values)


def test_another_format_is_refused(tmp_path):
    np.savez(tmp_path / "slab.npz", format_version=99)
    with pytest.raises(InputError, match="format 99"):
        ShippedTable(tmp_path / "slab.npz")


def test_the_tables_are_small():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 10e6


def test_components_need_neither_numba_nor_xraydb_nor_xspec():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['numba', 'xraydb', 'sherpa.astro.xspec']));"
        "from bxa_plus.agn.components import Torus; Torus()([1.0], [2.0])"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=FOLDER.parents[2])


@pytest.mark.parametrize("kind", COMPONENTS)
def test_sherpa_fits_it(kind, ui):
    model = kind()
    ui.load_arrays(1, LO, HI, 1e6 * spectrum(model, nH=3.0, PhoIndex=1.7), ui.Data1DInt)
    ui.set_source(1e6 * pickle.loads(pickle.dumps(model)))
    ui.set_stat("leastsq")
    ui.fit()
    fitted = dict(zip(ui.get_fit_results().parnames, ui.get_fit_results().parvals, strict=True))
    assert fitted[f"{model.name}.PhoIndex"] == pytest.approx(1.7, rel=1e-3)
