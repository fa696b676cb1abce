"""From "is there an iron line?" to a paragraph for a paper. It needs only the spectra that Sherpa installs.

python examples/iron_line.py

It writes the map of the Bayes factor to iron_line.png.
"""

import textwrap
from pathlib import Path

import numpy as np
import sherpa
from sherpa.astro import ui

import bxa_plus as bp

REDSHIFT = 0.158
REST_RANGE = (5.4, 7.4)
LINE_LIMIT = 2e-5

ui.load_pha(str(Path(sherpa.__file__).parent / "astro/datastack/tests/data/3c273.pi"))
ui.ungroup()
ui.notice(0.5, 8)
ui.set_stat("cstat")

continuum = ui.create_model_component("powlaw1d", "continuum")
line = ui.create_model_component("normgauss1d", "line")
line.fwhm = 0.1
ui.freeze(line.fwhm)


def line_priors(limit, span=REST_RANGE[1] - REST_RANGE[0]):
    """A flux of up to `limit` photons/cm²/s, anywhere within `span` keV around rest-frame 6.4 keV."""
    lowest, highest = (6.4 + np.array([-span, span]) / 2) / (1 + REDSHIFT)
    return {line.ampl: bp.Uniform(0, limit), line.pos: bp.Uniform(lowest, highest)}


priors = {continuum.ampl: bp.LogUniform(1e-6, 1e-2), continuum.gamma: bp.Uniform(0, 3)}
ui.set_source(continuum)
problems = {"continuum": bp.from_session(priors, background="ignore")}
ui.set_source(continuum + line)
problems["line"] = bp.from_session(priors | line_priors(LINE_LIMIT), background="ignore")

# The spectrum is simulated through this response, with a weak line and no background. Drop these lines for your own.
counts = problems["line"].simulate([1.8e-4, 1.8, 2.5e-6, 6.4 / (1 + REDSHIFT)], seed=1)[0]
problems = {name: problem.with_data(counts) for name, problem in problems.items()}

comparison = bp.compare(problems, seed=1)
jeffreys = comparison.strength("line", "continuum")[0]
axes = {"flux limit": np.geomspace(2e-6, 5e-5, 30), "energy range (keV)": np.linspace(0.5, 3, 30)}
scan = comparison.prior_scan(line_priors, axes, "line", "continuum")
bound = comparison.minimum_bayes_factor(line.ampl, "line", "continuum")[0]
p = bp.ppp(comparison["continuum"], comparison["line"], n=1000, seed=1)

comparison.sensitivity("line", "continuum").pprint_all()
comparison.plot_sensitivity(scan).savefig("iron_line.png")

factors = np.exp(scan["log_bayes_factor"])
if not (jeffreys["reliable"] and scan.meta["reliable"] and bound["reliable"] and p.reliable):
    raise SystemExit("A fit failed its checks, so these numbers are not fit for a paper.")
paragraph = f"""
We compared a power law with and without a narrow line. With the line's flux uniform from 0 to {LINE_LIMIT:g}
photons/cm²/s and its rest-frame energy uniform from {REST_RANGE[0]} to {REST_RANGE[1]} keV, the Bayes factor of the
line over the continuum alone is B = {10 ** jeffreys["value"]:.1f}, "{jeffreys["verdict"]}" on the scale of
{jeffreys["source"]}. For flux limits from {min(axes["flux limit"]):g} to {max(axes["flux limit"]):g} and energy ranges
from 0.5 to 3 keV wide, B lies between {factors.min():.1f} and {factors.max():.1f}. With the first energy range, no
non-increasing prior on the flux gives B above {1 / bound["minimum_b01"]:.1f}, so at even prior odds the
probability that there is no line is at least {bound["null_probability_bound"]:.3f}. The posterior predictive
p-value of the likelihood ratio, which allows for the search in energy, is {p.value:.3f}
(95% interval {p.interval[0]:.3f} to {p.interval[1]:.3f}; {p.sigma:.1f}σ)."""
print(f"\n{textwrap.fill(paragraph.strip(), 100)}")
