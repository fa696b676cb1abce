from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bxa_plus.models.continuum import ZBlackBody, ZPowerLaw, integrated_power_law

EDGES = np.concatenate([[1e-10], np.geomspace(0.01, 0.5, 30), np.linspace(0.51, 3, 150), [3.00001, 10, 400]])
LO, HI = EDGES[:-1], EDGES[1:]


@pytest.mark.parametrize("index", [-3, 0, 1 - 1e-9, 1, 1 + 1e-12, 1.001, 1.95, 10])
def test_the_power_law_integral_keeps_its_digits(index):
    slope = 1 - Decimal(index)
    primitive = [Decimal(edge) ** slope / slope if slope else Decimal(edge).ln() for edge in EDGES]
    expected = np.diff(primitive).astype(float)
    assert integrated_power_law(float(index), LO, HI).shape == LO.shape
    assert_allclose(integrated_power_law(float(index), LO, HI), expected, rtol=1e-9 if 0 < abs(slope) < 1e-6 else 1e-12)


def test_a_nan_index_spoils_only_its_own_row():
    both = integrated_power_law(np.array([[np.nan], [2.0]]), LO, HI)
    assert np.isnan(both[0]).all()
    assert_allclose(both[1], integrated_power_law(2.0, LO, HI), rtol=1e-13)


def test_a_black_body_of_unit_norm_is_1e39_erg_per_second_at_10_kpc():
    edges = np.linspace(0, 40, 20001)
    kev_per_cm2 = ZBlackBody().calc([0.7, 0, 1], edges[:-1], edges[1:]) @ (edges[:-1] + edges[1:]) / 2
    assert kev_per_cm2 * 1.60218e-9 * 4 * np.pi * 3.0857e22**2 == pytest.approx(1e39, rel=3e-3)


@pytest.mark.xspec
@pytest.mark.parametrize("redshift", [0, 0.605, 7])
def test_continua_equal_xspecs(redshift):
    from sherpa.astro import xspec

    lo, hi = LO[1:-3], HI[1:-3]
    for index in (-1, 1, 1.95):
        values = [index, redshift, 0.3]
        assert_allclose(ZPowerLaw().calc(values, lo, hi), xspec.XSzpowerlw().calc(values, lo, hi), rtol=1e-11)
    for temperature in (0.1, 2):
        values = [temperature, redshift, 0.3]
        expected = xspec.XSzbbody().calc(values, lo, hi)
        assert_allclose(ZBlackBody().calc(values, lo, hi), expected, rtol=1e-4, atol=1e-12 * expected.max())
