"""BXA at its defaults on Sherpa's current session, as the baseline for every ratio."""

import contextlib
import io
import logging
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sherpa.astro import ui
from threadpoolctl import threadpool_limits

import bxa_plus as bp

TIME_LIMIT = 600
REFERENCE_EVIDENCES = {"powerlaw": -395.257, "wabs": -317.589, "wabs+scattering": -307.19}


class Baseline(NamedTuple):
    """`log_evidence` is BXA's own, from −stat/2. It is NaN if the run was stopped, and `seconds` a lower bound."""

    seconds: float
    log_evidence: float
    error: float
    calls: int


class _Stopped(BaseException):
    pass


def data_folder():
    return Path(os.environ["BXA_PLUS_TEST_DATA"])


def quiet():
    for name in ("sherpa", "bxa_plus", "ultranest"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.getLogger("ultranest").addHandler(logging.NullHandler())


def component(kind, name, **frozen):
    model = ui.create_model_component(kind, name)
    for parameter, value in frozen.items():
        setattr(model, parameter, value)
        getattr(model, parameter).freeze()
    return model


def reference_session(model):
    """Set up one of the three reference fits of the Chandra source 179 with XSPEC's models, and return its priors."""
    ui.clean()
    ui.load_pha(str(data_folder() / "chandra-cdfs-179/179.pi"))
    ui.notice(0.5, 8)
    ui.set_stat("wstat")
    source = primary = component("xszpowerlw", "primary", redshift=0.605)
    priors = {primary.norm: bp.LogUniform(1e-8, 1e-2), primary.PhoIndex: bp.Gaussian(1.95, 0.15, 1, 3)}
    if model != "powerlaw":
        obscurer = component("xszwabs", "obscurer", redshift=0.605)
        priors[obscurer.nH] = bp.LogUniform(1e-2, 1e4)
        source = obscurer * primary
    if model == "wabs+scattering":
        scattered = component("xsconstant", "scattered")
        priors[scattered.factor] = bp.LogUniform(1e-7, 0.1)
        source = (obscurer + scattered) * primary
    ui.set_source(component("xswabs", "galactic", nH=8.8e-3) * source)
    return priors


def _prior_function(priors):
    """Plain arithmetic where BXA's own helpers would use it, so that our priors do not slow it down."""
    from scipy.special import ndtr, ndtri

    def scalar(prior):
        if isinstance(prior, bp.Uniform):
            return lambda u: prior.lo + u * (prior.hi - prior.lo)
        if isinstance(prior, bp.LogUniform):
            return lambda u: min(prior.lo * (prior.hi / prior.lo) ** u, prior.hi)
        if isinstance(prior, bp.Gaussian):
            a, b = ndtr((np.array(prior.support()) - prior.mean) / prior.sd)
            return lambda u: prior.mean + prior.sd * ndtri(a + u * (b - a))
        return prior.ppf

    transforms = [scalar(prior) for prior in priors]

    def prior_function(cube, *_):
        for index, transform in enumerate(transforms):
            cube[index] = transform(cube[index])

    return prior_function


def run_bxa(priors, seed=1, time_limit=TIME_LIMIT):
    """Fit every data set of the session on one core. Only sampling is timed: BXA's plots are left out."""
    from bxa.sherpa import BXASolver
    from ultranest import ReactiveNestedSampler

    calls, original_plot = 0, ReactiveNestedSampler.plot
    transform = _prior_function(priors.values())

    def counted(cube, *_):
        nonlocal calls
        calls += 1
        if time.perf_counter() - start > time_limit:
            raise _Stopped
        transform(cube)

    np.random.seed(seed)  # noqa: NPY002
    first, *others = ui.list_data_ids()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1), contextlib.redirect_stdout(io.StringIO()):
        ReactiveNestedSampler.plot = lambda self: None
        start = time.perf_counter()
        try:
            solver = BXASolver(first, others, prior=counted, parameters=list(priors), outputfiles_basename=f"{folder}/")
            found = solver.run()
            return Baseline(time.perf_counter() - start, found["logz"], found["logzerr"], calls)
        except _Stopped:
            return Baseline(time.perf_counter() - start, np.nan, np.nan, calls)
        finally:
            ReactiveNestedSampler.plot = original_plot


def bxa_wabs_seconds():
    """The unit in which several targets are stated: one BXA fit of the reference `wabs` model."""
    return run_bxa(reference_session("wabs")).seconds


def timed_fits(priors, repeats=5):
    """The median time of from_session and fit on one core, each from scratch, and the last result."""
    times = []
    for seed in range(repeats):
        start = time.perf_counter()
        result = bp.fit(bp.from_session(priors, background="ignore"), seed=seed, workers=1, progress=False)
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result
