from pathlib import Path

import numpy as np
import pytest
import sherpa.astro
from numpy.testing import assert_allclose
from sherpa.astro.io import read_arf, read_rmf

from bxa_plus.errors import InputError
from bxa_plus.models.absorption import Phabs, Tbabs, Wabs
from bxa_plus.models.continuum import integrated_power_law
from bxa_plus.models.measured_cross_sections import ABUNDANCES

SHERPA_DATA = Path(sherpa.astro.__file__).parent / "datastack" / "tests" / "data"
RESPONSES = {
    "chandra": ("chandra-cdfs-179/cdfs4Ms_179.arf", "chandra-cdfs-179/cdfs4Ms_179.rmf"),
    "swift": ("swift-xrt/interval0pc.arf", "swift-xrt/swxpc0to12s6_20130101v014.rmf.gz"),
    "asca": ("asca-sis/sis0.arf", "asca-sis/sis0.rmf"),
}


@pytest.fixture
def xspec():
    from sherpa.astro import xspec

    abundances = xspec.get_xsabund()
    yield xspec
    xspec.set_xsabund(abundances)


def counterparts(xspec, abundances):
    """Our absorbers, XSPEC's, and the redshifts that XSPEC's accept."""
    xspec.set_xsabund(abundances)
    return [
        (Tbabs(abundances=abundances), xspec.XSTBabs(), [0]),
        (Tbabs(abundances=abundances, grains=False), xspec.XSzTBabs(), [0, 0.605, 3]),
        (Phabs(abundances=abundances), xspec.XSzphabs(), [0, 0.605, 3]),
    ]


def test_wabs_has_the_published_cross_section_at_1_kev():
    assert -np.log(Wabs().calc([1, 0], [1], [1.000001])) == pytest.approx(2.422, rel=1e-5)


@pytest.mark.parametrize(("model", "depth"), [(Tbabs(), 1.7375), (Tbabs(grains=False), 1.7537)])
def test_tbabs_has_the_cross_section_that_xspec_gave_at_1_kev(model, depth):
    assert -np.log(model.calc([1, 0], [1], [1.000001])) == pytest.approx(depth, rel=2e-4)


@pytest.mark.parametrize("model", [Wabs(), Tbabs(), Phabs()])
def test_no_gas_passes_everything(model):
    assert_allclose(model.calc([0, 0], [0, 0.3, 9], [0.3, 9, 2000]), 1)


def test_unknown_abundances_are_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"'solar'.*angr.*wilm"):
        Tbabs(abundances="solar")


@pytest.mark.xspec
@pytest.mark.parametrize("edges", [np.r_[1e-10, np.arange(1, 1200) * 0.01], np.geomspace(0.001, 500, 40)])
@pytest.mark.parametrize("redshift", [0, 0.605, 7])
def test_wabs_equals_xspecs(xspec, edges, redshift):
    for column in (1e-4, 0.01, 1, 100, 1e4):
        arguments = [column, redshift], edges[:-1], edges[1:]
        assert_allclose(Wabs().calc(*arguments), xspec.XSzwabs().calc(*arguments), rtol=1e-4, atol=1e-9)


@pytest.mark.xspec
@pytest.mark.parametrize("abundances", ABUNDANCES)
def test_optical_depths_equal_xspecs_bin_by_bin(xspec, abundances):
    edges = np.geomspace(0.1, 300, 3000)
    for ours, theirs, redshifts in counterparts(xspec, abundances):
        # With grains, XSPEC's depth is not quite the mean of a bin's two ends at the C, O and Fe L edges.
        at_edge = isinstance(theirs, xspec.XSTBabs) & (np.abs(edges[:-1, None] - [0.29, 0.535, 0.71]) < 0.02).any(1)
        for column in (0.01, 1, 100, 1e4):
            values = [column, redshifts[-1]]
            expected = theirs.calc(values[: len(theirs.pars)], edges[:-1], edges[1:])
            # The cross-sections end at 100 keV. The one bin across that end is left out.
            beyond = edges * (1 + values[1]) > 100
            measurable = beyond[:-1] | (~beyond[1:] & (expected > 1e-20) & (expected < 0.99))
            found = ours.calc(values, edges[:-1], edges[1:])
            for bins, tolerance in ((measurable & ~at_edge, 1e-3), (measurable & at_edge, 0.06)):
                assert_allclose(np.log(found[bins]), np.log(expected[bins]), rtol=tolerance)


def worst_folded_difference(xspec, abundances, arf_path, rmf_path):
    """The largest relative difference in a channel that has at least a thousandth of the peak's counts."""
    arf, rmf = read_arf(str(arf_path)), read_rmf(str(rmf_path))
    lo, hi = arf.energ_lo, arf.energ_hi
    incident = arf.specresp * integrated_power_law(1.9, lo, hi)
    worst = 0
    for ours, theirs, redshifts in counterparts(xspec, abundances):
        for values in ([column, redshift] for column in (0.01, 0.1, 1, 10, 100) for redshift in redshifts):
            expected = rmf.apply_rmf(incident * theirs.calc(values[: len(theirs.pars)], lo, hi))
            folded = rmf.apply_rmf(incident * ours.calc(values, lo, hi))
            bright = expected > 1e-3 * expected.max()
            worst = max(worst, np.abs(folded[bright] / expected[bright] - 1).max())
    print(f"largest difference {worst:.1e}")
    return worst


@pytest.mark.xspec
@pytest.mark.parametrize("abundances", ABUNDANCES)
def test_folded_spectra_equal_xspecs(xspec, abundances):
    assert worst_folded_difference(xspec, abundances, SHERPA_DATA / "3c273.arf", SHERPA_DATA / "3c273.rmf") < 1e-3


@pytest.mark.xspec
@pytest.mark.parametrize("abundances", ABUNDANCES)
@pytest.mark.parametrize("instrument", RESPONSES)
def test_folded_spectra_equal_xspecs_on_other_instruments(xspec, real_data, abundances, instrument):
    assert worst_folded_difference(xspec, abundances, *(real_data / name for name in RESPONSES[instrument])) < 1e-3
