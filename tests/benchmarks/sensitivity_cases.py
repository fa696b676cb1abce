"""The real spectra that the sensitivity benchmarks share."""

import os
from pathlib import Path

import numpy as np
import sherpa
from sherpa.astro import ui
from sherpa.utils.logging import SherpaVerbosity

import bxa_plus as bp

QUASAR = Path(sherpa.__file__).parent / "astro/datastack/tests/data/3c273.pi"


def _load(path):
    ui.clean()
    with SherpaVerbosity("ERROR"):
        ui.load_pha(str(path))
        ui.ungroup()
        ui.notice(0.5, 8)
    ui.set_stat("cstat")


def obscured(models, background="auto"):
    _load(Path(os.environ["BXA_PLUS_TEST_DATA"]) / "chandra-cdfs-179/179.pi")
    return bp.agn.problems(models, redshift=0.605, galactic_nh=8.8e19, background=background)


def unobscured():
    _load(QUASAR)
    return bp.agn.problems(["powerlaw", "wabs"], redshift=0.158, galactic_nh=1.7e20, background="ignore")


def line(injected=0):
    """3C 273 with and without a line of free energy. `injected` adds so many counts at 5.5 keV."""
    _load(QUASAR)
    data = ui.get_data()
    profile = np.exp(-0.5 * ((data.get_rmf().e_min - 5.5) / 0.08) ** 2)
    data.counts = data.counts + np.random.default_rng(0).multinomial(injected, profile / profile.sum())
    continuum, feature = ui.create_model_component("powlaw1d", "pl"), ui.create_model_component("normgauss1d", "line")
    feature.fwhm = 0.1
    ui.freeze(feature.fwhm)
    priors = {continuum.ampl: bp.LogUniform(1e-6, 1e-2), continuum.gamma: bp.Uniform(0, 3)}
    ui.set_source(continuum)
    null = bp.from_session(priors, background="ignore")
    ui.set_source(continuum + feature)
    priors |= {feature.ampl: bp.Uniform(0, 2e-5), feature.pos: bp.Uniform(4.5, 6.5)}
    return {"continuum": null, "line": bp.from_session(priors, background="ignore")}


def line_priors(limit, span):
    return {"line.ampl": bp.Uniform(0, limit), "line.pos": bp.Uniform(5.5 - span / 2, 5.5 + span / 2)}


def line_axes(size):
    return {"limit": np.geomspace(1e-6, 1e-4, size), "span": np.linspace(0.1, 3, size)}


def obscured_priors(column, fraction):
    return {"log_nh": bp.Uniform(20, column), "log_scattered": bp.Uniform(fraction, -1)}


def obscured_axes(size):
    return {"highest log_nh": np.linspace(23, 26, size), "lowest log_scattered": np.linspace(-9, -1.5, size)}
