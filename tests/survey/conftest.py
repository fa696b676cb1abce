import shutil
from types import SimpleNamespace

import pytest

import bxa_plus as bp
from tests.survey.made_up import simulate

TRUTHS = [("powerlaw", {"log_norm": -4.5}), ("wabs", {"log_norm": -4.0, "log_nh": 23.0})] * 3


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """Six sources and their undisturbed catalogue."""
    folder = tmp_path_factory.mktemp("survey")
    sources = simulate(folder, TRUTHS)
    options = {"models": ["powerlaw", "wabs"], "seed": 5}
    table = bp.fit_catalogue(folder / "sources.csv", folder / "run", workers=1, **options)
    return SimpleNamespace(folder=folder, sources=sources, table=table, options=options)


@pytest.fixture
def copied(reference, tmp_path):
    """A copy of that folder, to damage."""
    return shutil.copytree(reference.folder, tmp_path / "copy")
