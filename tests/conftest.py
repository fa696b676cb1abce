import os
from pathlib import Path

import pytest


def pytest_runtest_setup(item):
    if item.get_closest_marker("xspec"):
        pytest.importorskip("sherpa.astro.xspec", reason="this Sherpa has no XSPEC models", exc_type=ImportError)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real spectra, which is not part of the repository."""
    if "BXA_PLUS_TEST_DATA" not in os.environ:
        pytest.skip("BXA_PLUS_TEST_DATA is not set")
    return Path(os.environ["BXA_PLUS_TEST_DATA"])


@pytest.fixture
def ui():
    """Sherpa's session, empty before and after the test."""
    from sherpa.astro import ui

    ui.clean()
    yield ui
    ui.clean()
