import gzip
import pickle
import tracemalloc

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_less

from bxa_plus.errors import InputError
from bxa_plus.models import row_cache
from bxa_plus.models.table import TableModel
from tests.models.ogip_tables import Axis, write_table

TABLE_EDGES = np.geomspace(0.1, 50, 201)
AXES = [
    Axis("Gamma", [1, 1.7, 2.3, 3]),
    Axis("N H", [0.1, 1, 30], logarithmic=True),
    Axis("cos-i", [0, 0.3], frozen=True),
]
EDGES = np.arange(40, 1025) / 128
LO, HI = EDGES[:-1], EDGES[1:]
# Beyond both ends of the table; finer and coarser than it; and its own bins, but in double precision.
GRIDS = [np.geomspace(0.02, 90, 1500), np.geomspace(0.03, 80, 25), np.arange(30, 801) * 0.01, TABLE_EDGES]


def spectrum(lo, hi, gamma, column, cosine):
    return (1 + cosine) * np.exp(-column / (1 + lo**3)) * lo ** (1 - gamma) / 50 + ((lo < 6.4) & (hi > 6.4))


@pytest.fixture
def path(tmp_path):
    return write_table(tmp_path / "torus.fits", TABLE_EDGES, AXES, spectrum, redshift=True, escale=True)


def assert_equals_xspec(path, grids, exponential=False):
    from sherpa.astro.xspec import read_xstable_model

    ours, theirs = TableModel(path, exponential=exponential), read_xstable_model("x", str(path), etable=exponential)
    assert [(p.name, p.frozen) for p in ours.pars] == [(p.name, p.frozen) for p in theirs.pars]
    assert_allclose([p.val for p in ours.pars], [p.val for p in theirs.pars], rtol=1e-6)
    rng = np.random.default_rng(0)
    ranges = {"Escale": (0.5, 2), "redshift": (0, 4.9), "norm": (0.1, 3)}
    worst = 0
    for edges in grids:
        for trial in range(12):
            values = [rng.uniform(*ranges.get(p.name, (p.min, p.max))) for p in ours.pars]
            if trial < 2:
                values = [
                    p.val if trial == 0 or p.name in ranges else v for p, v in zip(ours.pars, values, strict=True)
                ]
            found = ours.calc(values, edges[:-1], edges[1:])
            # XSPEC's limits are in single precision, where 0.1 is a little more than 0.1.
            expected = theirs.calc(np.maximum(values, [p.min for p in theirs.pars]), edges[:-1], edges[1:])
            allowed = 1e-4 * expected + 1e-30
            if trial >= 2 and {"Escale", "redshift"} & {p.name for p in ours.pars}:
                # XSPEC shifts energies in single precision, which shows beside the line.
                nudged = edges * (1 + 2e-7)
                allowed += np.abs(ours.calc(values, nudged[:-1], nudged[1:]) - found)
            assert_array_less(np.abs(found - expected), allowed)
            worst = max(worst, np.abs(found[expected > 1e-30] / expected[expected > 1e-30] - 1).max())
    print(f"largest difference {worst:.1e}")


@pytest.mark.xspec
@pytest.mark.parametrize("name", ["xspec-tablemodel-RCS.mod", "testpcfabs.mod"])
def test_published_tables_equal_xspecs(real_data, name):
    assert_equals_xspec(real_data / "xspec-tables" / name, GRIDS)


@pytest.mark.xspec
@pytest.mark.parametrize("kind", ["additive", "multiplicative", "exponential"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"redshift": True},
        {"escale": True, "LOELIMIT": 0.25, "HIELIMIT": 0.75},
        {"redshift": True, "escale": True, "additional": {"Fe": lambda lo, hi, g, n, c: n / hi / 100, "Ni": spectrum}},
    ],
)
def test_written_tables_equal_xspecs(tmp_path, kind, options):
    path = write_table(tmp_path / "table.fits", TABLE_EDGES, AXES, spectrum, additive=kind == "additive", **options)
    assert_equals_xspec(path, GRIDS, kind == "exponential")


def test_redshift_goes_beyond_5_and_is_not_the_energy_scale(path):
    model = TableModel(path)
    assert [p.name for p in model.pars] == ["gamma", "n_h", "cos_i", "Escale", "redshift", "norm"]
    at_rest = model(LO, HI)
    model.redshift = 7
    assert_allclose(model(LO / 8, HI / 8), at_rest / 8)
    model.redshift, model.escale = 0, 4
    assert_allclose(model(LO * 4, HI * 4), at_rest)


def test_awkward_parameter_names_and_an_axis_with_one_value(tmp_path):
    axes = [Axis("name", [1, 2]), Axis("norm", [3]), Axis("calc", [0.1, 0.3])]
    model = TableModel(write_table(tmp_path / "t.fits", [1, 2], axes, lambda lo, hi, a, b, c: lo * a * b * c))
    assert model.norm is model.pars[-1]
    assert model.calc([1.5, 3, 0.3, 2], [1], [2]) == pytest.approx(2.7)


def ranges_of(**changes):
    ranges = {"gamma": (1, 3), "n_h": (0.1, 30), "cos_i": (0, 0.3), "escale": (1, 1), "z": (0, 5), "norm": (0, 1)}
    return list((ranges | changes).values())


def test_the_whole_range_is_covered(path):
    TableModel(path).check_coverage(TABLE_EDGES[:-1], TABLE_EDGES[1:], ranges_of(z=(0, 0)))
    TableModel(path).check_coverage(LO, HI, ranges_of())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gamma": (0.9, 2)}, "Gamma from 1 to 3"),
        ({"n_h": (1, np.inf)}, "N H from 0.1 to 30"),
        ({"z": (0, 7)}, "0.1 to 50 keV"),
        ({"escale": (1, 4)}, "0.1 to 50 keV"),
        ({"escale": (0.5, 1)}, "0.1 to 50 keV"),
    ],
)
def test_what_is_not_covered_is_refused(path, change, message):
    with pytest.raises(InputError, match=f"torus.fits covers {message}"):
        TableModel(path).check_coverage(LO, HI, ranges_of(**change))


def test_a_factor_covers_only_the_side_whose_limit_it_states(tmp_path):
    model = TableModel(write_table(tmp_path / "t.fits", [0.1, 5], AXES, spectrum, additive=False, HIELIMIT=0.5))
    model.check_coverage(LO, HI, ranges_of()[:3])
    assert model(LO, HI)[-1] == 0.5
    with pytest.raises(InputError, match=r"covers 0\.1 to 5 keV"):
        model.check_coverage(LO / 10, HI / 10, ranges_of()[:3])


def test_an_additive_table_cannot_be_exponential(path):
    with pytest.raises(InputError, match=r"torus\.fits is additive"):
        TableModel(path, exponential=True)


def test_a_truncated_table_is_refused(path):
    whole = path.read_bytes()
    for size in [0, 100, *range(2880, len(whole) - 2880, 1440)]:
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"torus\.fits"):
            TableModel(path)


def test_a_compressed_table_is_refused(path):
    path.write_bytes(gzip.compress(path.read_bytes()))
    with pytest.raises(InputError, match="unpack it"):
        TableModel(path)


@pytest.mark.parametrize(
    ("extension", "column", "index", "value", "message"),
    [
        ("SPECTRA", "INTPSPEC", (5, 7), np.nan, "not finite in row 6"),
        ("SPECTRA", "PARAMVAL", (0, 0), 3, "Gamma is out of the grid's order in row 1"),
        ("ENERGIES", "ENERG_LO", 9, 40, "energy bins"),
        ("PARAMETERS", "VALUE", (0, 1), 9, "values of Gamma"),
        ("PARAMETERS", "NUMBVALS", 0, 3, "24 spectra for 18 grid points"),
    ],
)
def test_a_corrupt_table_is_refused(path, extension, column, index, value, message):
    with fits.open(path, mode="update") as hdus:
        hdus[extension].data[column][index] = value
    with pytest.raises(InputError, match=f"torus.fits.*{message}"):
        TableModel(path)


def test_a_changed_or_missing_file_is_refused_when_evaluated(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    model = TableModel(path.name)
    stored, values = pickle.dumps(model.kernel(LO, HI)), [p.val for p in model.pars]
    monkeypatch.chdir(path.parent.parent)
    path.touch()
    pickle.loads(stored)(*values)

    with fits.open(path, mode="update") as hdus:
        hdus["SPECTRA"].data["INTPSPEC"][11, 100] *= 2
    kernel = pickle.loads(stored).take(np.arange(3))
    with pytest.raises(InputError, match=r"torus\.fits has changed"):
        kernel(*values)
    path.unlink()
    with pytest.raises(InputError, match=r"torus\.fits cannot be opened"):
        kernel(*values)


def test_a_large_table_stays_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(row_cache, "CACHED_NUMBERS", 100_000)
    axes = [Axis("a", range(60)), Axis("b", range(60))]
    path = write_table(tmp_path / "t.fits", np.linspace(0.1, 50, 5001), axes, lambda lo, hi, a, b: (hi - lo) * (a + b))
    a, b = np.random.default_rng(0).uniform(0, 59, (2, 300, 1))
    tracemalloc.start()
    model = TableModel(path)
    values = model.kernel(LO, HI)(a, b, 1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(values, (HI - LO) * (a + b), rtol=1e-6)
    assert peak < path.stat().st_size / 3
    assert len(pickle.dumps(model)) < 5000
