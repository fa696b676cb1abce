"""A problem and the session do not touch each other, except through apply()."""

import logging
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest
from sherpa.models import PowLaw1D
from threadpoolctl import threadpool_info

import bxa_plus as bp
from tests.spectra import QUASAR, load_made_up, power_law


def quasar(ui):
    ui.load_pha(QUASAR)
    ui.notice(0.5, 7)
    ui.set_stat("cstat")
    model, priors = power_law(ui)
    ui.set_source(model)
    return model, priors


def surroundings(ui):
    loggers = [
        (log.level, list(log.handlers), log.propagate) for log in map(logging.getLogger, ("", "sherpa", "ultranest"))
    ]
    session = pickle.dumps((ui.get_data(), ui.get_source(), ui.get_stat_name(), ui.list_model_components()))
    blas = [pool["num_threads"] for pool in threadpool_info()]
    return session, loggers, threading.active_count(), blas, repr(np.random.get_state())  # noqa: NPY002


@pytest.mark.parametrize("workers", [1, 2])
def test_fitting_leaves_everything_as_it_was(ui, workers):
    _, priors = quasar(ui)
    bp.fit(bp.from_session(priors), workers=1)
    np.random.standard_normal()  # noqa: NPY002
    before = surroundings(ui)
    bp.fit(bp.from_session(priors), workers=workers).flux(1, 2)
    assert surroundings(ui) == before


def test_importing_is_light():
    heavy = "{'numpy', 'sherpa', 'scipy', 'astropy', 'matplotlib'}"
    code = f"import sys, bxa_plus, bxa_plus.cli; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_problem_outlives_changes_to_the_session(ui):
    model, priors = quasar(ui)
    problem = bp.from_session(priors)
    theta = problem.transform(np.full((1, len(problem.names)), 0.5))
    expected = problem.log_likelihood(theta)
    ui.get_data().counts[:] = 0
    ui.get_data().get_arf().specresp[:] = 0
    model.integrate = False
    ui.clean()
    assert pickle.loads(pickle.dumps(problem)).log_likelihood(theta) == expected
    with pytest.raises(AttributeError):
        problem.names = ()


def test_an_unmodelled_background_gets_the_smooth_model_and_says_so(ui, caplog):
    _, priors = quasar(ui)
    assert bp.from_session(priors, background="ignore").names == ("pl.ampl", "pl.gamma")
    assert "smooth" not in caplog.text
    assert bp.from_session(priors).names[:3] == ("pl.ampl", "pl.gamma", "background_1")
    assert "smooth background model" in caplog.text


def test_apply_sets_the_best_fit(ui, tmp_path):
    model, priors = quasar(ui)
    result = bp.fit(bp.from_session(priors, background="ignore"), seed=1, workers=1)
    result.apply()
    applied = ui.calc_stat()
    ui.fit()
    assert 0 <= applied - ui.calc_stat() < 0.05
    result.save(tmp_path / "result.h5")
    ui.clean()
    with pytest.raises(bp.InputError, match=r"0 parameters named pl\.ampl"):
        bp.load(tmp_path / "result.h5").apply()
    model, _ = quasar(ui)
    bp.load(tmp_path / "result.h5").apply()
    assert model.gamma.val == result.best_fit["pl.gamma"]


def test_parameters_of_the_same_name_stay_apart(ui):
    load_made_up(ui)
    soft, hard = PowLaw1D(), PowLaw1D()
    soft.gamma, hard.gamma = 3, 0
    ui.freeze(soft.gamma, hard.gamma)
    ui.set_source(soft + hard)
    result = bp.fit(
        bp.from_session({hard.ampl: bp.Uniform(0, 1e-5), soft.ampl: bp.Uniform(2e-5, 1e-3)}), seed=1, workers=1
    )
    assert result.samples.colnames == ["powlaw1d.ampl", "powlaw1d.ampl_2"]
    result.apply()
    assert hard.ampl.val < 1e-5 < soft.ampl.val


@pytest.mark.parametrize("modelled", [False, True])
def test_simulations_match_fake_pha(ui, modelled):
    """The same mean in every bin, and Poisson scatter about it."""
    data = load_made_up(ui, backgrounds=int(modelled))
    data.areascal = np.linspace(1, 0.5, 80)
    model, priors = power_law(ui)
    model.ampl = 2e-4
    ui.set_source(model)
    if modelled:
        particles, more = power_law(ui, "particles")
        particles.ampl, priors = 3e-4, priors | more
        ui.set_bkg_model(particles)
    ui.notice(0.5, 8)
    problem, theta, n = bp.from_session(priors), [parameter.val for parameter in priors], 4000
    ui.fake_pha(1, bkg="model" if modelled else None, method=lambda mean, rng=None: mean)
    mean = ui.get_data().get_dep(filter=True)
    np.testing.assert_allclose(problem.predict([theta])[0, : mean.size], mean, rtol=1e-10)

    counts = problem.simulate(np.tile(theta, (n, 1)), seed=1)[:, : mean.size]

    def pulls(mean):
        return (counts.mean(axis=0) - mean) / np.sqrt(mean / n), (counts.var(axis=0) / mean - 1) / np.sqrt(
            (2 + 1 / mean) / n
        )

    # 140 normal deviates stay within 4.5 with a probability of 0.999.
    assert np.abs(pulls(mean)).max() < 4.5 < np.abs(pulls(1.03 * mean)).max()
    np.testing.assert_array_equal(problem.simulate([theta], seed=5), problem.simulate([theta], seed=5))
