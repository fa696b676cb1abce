from importlib.resources import files

import pytest


@pytest.fixture
def quasar(ui):
    """A session with Sherpa's Chandra spectrum of 3C 273 as data set 1, and a way to load it under other ids."""

    def load(data_id, lo=0.5, hi=8):
        ui.load_pha(data_id, str(files("sherpa") / "astro/datastack/tests/data/3c273.pi"))
        ui.ungroup(data_id)
        ui.notice_id(data_id, lo, hi)

    load(1)
    ui.set_stat("cstat")
    return load
