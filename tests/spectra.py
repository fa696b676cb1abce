"""Spectra for tests: one that Sherpa installs, and small made-up ones with every awkward feature."""

from importlib.resources import files

import numpy as np
from sherpa.astro.data import DataARF, DataPHA, DataRMF

import bxa_plus as bp

INSTALLED = files("sherpa") / "astro/datastack/tests/data"
QUASAR = str(INSTALLED / "3c273.pi")


def made_up_rmf(channels=80, energies=240, offset=1, width=0.12, lowest=0.3):
    """A Gaussian redistribution that reaches four widths to either side."""
    edges, bounds = np.linspace(lowest, 9, energies + 1), np.linspace(0.3, 9, channels + 1)
    centres, step = (edges[1:] + edges[:-1]) / 2, bounds[1] - bounds[0]
    reach = int(4 * width / step) + 1
    first = np.clip(np.searchsorted(bounds, centres) - reach - 1, 0, channels - 2 * reach - 1)
    values = np.exp(
        -0.5 * ((bounds[first[:, None] + np.arange(2 * reach + 1)] + step / 2 - centres[:, None]) / width) ** 2
    )
    values /= values.sum(axis=1, keepdims=True)
    groups, lengths = np.ones(energies, dtype=int), np.full(energies, 2 * reach + 1)
    layout = groups, first + offset, lengths, values.ravel()
    return DataRMF("rmf", channels, edges[:-1], edges[1:], *layout, offset, bounds[:-1], bounds[1:], ethresh=1e-10)


def made_up_arf(energies=240, peak=300.0, lowest=0.3):
    edges = np.linspace(lowest, 9, energies + 1)
    area = peak * np.exp(-0.5 * (np.log(edges[1:] / 2) / 0.9) ** 2)
    return DataARF("arf", edges[:-1], edges[1:], area, ethresh=1e-10)


def made_up_pha(seed=0, level=30.0, channels=80, offset=1, exposure=1e4, backscal=1.0):
    counts = np.random.default_rng(seed).poisson(level * np.exp(-np.arange(channels) / (0.3 * channels)) + level / 30)
    return DataPHA("pha", np.arange(channels) + offset, counts.astype(float), exposure=exposure, backscal=backscal)


def load_made_up(ui, data_id=1, backgrounds=0, seed=0, offset=1, lowest=0.3, level=30.0):
    data = made_up_pha(seed, level, offset=offset)
    data.set_response(made_up_arf(lowest=lowest), made_up_rmf(offset=offset, lowest=lowest))
    data.units = "energy"
    ui.set_data(data_id, data)
    for number in range(1, backgrounds + 1):
        background = made_up_pha(seed + 100 * number, 10, offset=offset, exposure=1.5e4, backscal=3.0 + number)
        ui.set_bkg(data_id, background, bkg_id=number)
    ui.set_stat("cstat")
    return data


def power_law(ui, name="pl"):
    """A component and priors for it."""
    model = ui.create_model_component("powlaw1d", name)
    return model, {model.ampl: bp.LogUniform(1e-6, 1e-2), model.gamma: bp.Uniform(0.5, 3)}


def sherpa_log_likelihood(ui, priors, theta):
    values = []
    for row in theta:
        for parameter, value in zip(priors, row, strict=False):
            parameter.val = value
        values.append(-ui.calc_stat() / 2)
    return np.array(values)


def assert_matches_sherpa(ui, priors, problem=None, posterior=True):
    """Differences of ln L agree to 0.02 + 2e-4 of their size over the prior, and to 0.01 over the posterior."""
    problem = problem or bp.from_session(priors, background="ignore")
    theta = problem.transform(np.random.default_rng(11).random((12, len(problem.names))))
    ours, theirs = problem.log_likelihood(theta), sherpa_log_likelihood(ui, priors, theta)
    best = theirs.argmax()
    np.testing.assert_allclose(ours - ours[best], theirs - theirs[best], rtol=2e-4, atol=0.02)
    if posterior:
        result = bp.fit(problem, seed=1, workers=1)
        assert result.reliable, result.diagnostics
        theta = result.theta[:12]
        assert np.ptp(result.problem.log_likelihood(theta) - sherpa_log_likelihood(ui, priors, theta)) < 0.01
    return problem


def methods(problem):
    return {leaf.name.rpartition(".")[2]: leaf.method for leaf in problem.likelihood.leaves()}
