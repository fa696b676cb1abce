"""Real analyses with XSPEC's models, against BXA: `python -m tests.benchmarks.analyses [--ours] [name ...]`."""

import sys

import numpy as np
from scipy import stats
from sherpa.astro import ui

import bxa_plus as bp
from tests.benchmarks.baseline import component, data_folder, quiet, run_bxa, timed_fits
from tests.spectra import QUASAR

SWIFT_RMF = "swift-xrt/swxpc0to12s6_20130101v014.rmf.gz"
INDEX, COLUMN = bp.Uniform(0.5, 3.5), bp.LogUniform(1e-3, 1e2)


def load(spectrum, band, statistic, data_id=1, **files):
    ui.load_pha(data_id, str(data_folder() / spectrum))
    for kind, name in files.items():
        getattr(ui, f"load_{kind}")(data_id, str(data_folder() / name))
    ui.set_analysis(data_id, "energy")
    ui.notice_id(data_id, *band)
    ui.set_stat(statistic)


def absorbed_power_law(top=1e-2):
    gas, model = component("xstbabs", "gas"), component("xspowerlaw", "pl")
    return gas, model, {gas.nH: COLUMN, model.PhoIndex: INDEX, model.norm: bp.LogUniform(top * 1e-6, top)}


def faint_swift():
    load("swift-xrt/target_sr.pha", (0.3, 10), "cstat", arf="swift-xrt/target_sr.arf", rmf=SWIFT_RMF)
    gas, model, priors = absorbed_power_law()
    ui.set_source(gas * model)
    gas.nH = 0.05
    del priors[gas.nH]
    return priors


def chandra_joint():
    gas, model, priors = absorbed_power_law()
    scale = component("xsconstant", "scale")
    for data_id, source in ((1, gas * model), (2, scale * gas * model)):
        load(f"chandra-joint/obs{data_id}.pi", (0.5, 7), "wstat", data_id)
        ui.set_source(data_id, source)
    return priors | {scale.factor: bp.Gaussian(1, 0.2, 0.2, 2)}


def chandra_zphabs():
    load("chandra-cdfs-179/179.pi", (0.5, 8), "wstat")
    gas, model = component("xszphabs", "gas", redshift=0.605), component("xszpowerlw", "pl", redshift=0.605)
    ui.set_source(component("xstbabs", "galactic", nH=8.8e-3) * gas * model)
    return {gas.nH: bp.LogUniform(1e-2, 1e4), model.PhoIndex: INDEX, model.norm: bp.LogUniform(1e-8, 1e-2)}


def xmm_diskbb():
    load(
        "xmm-pn/pn_spec.fits",
        (0.5, 8),
        "wstat",
        arf="xmm-pn/pn.arf",
        rmf="xmm-pn/pn.rmf",
        bkg="xmm-pn/pn_backspec.fits",
    )
    (gas, model, priors), disk = absorbed_power_law(1.0), component("xsdiskbb", "disk")
    ui.set_source(gas * (disk + model))
    return priors | {disk.Tin: bp.LogUniform(0.1, 3), disk.norm: bp.LogUniform(1e-3, 1e4)}


def swift_cutoffpl():
    load("swift-xrt/interval0pc.pi", (0.3, 10), "wstat", rmf=SWIFT_RMF)
    gas, model = component("xstbabs", "gas"), component("xscutoffpl", "pl")
    ui.set_source(gas * model)
    return {
        gas.nH: COLUMN,
        model.PhoIndex: INDEX,
        model.HighECut: bp.LogUniform(1, 300),
        model.norm: bp.LogUniform(1e-6, 1),
    }


def asca_line():
    load("asca-sis/sis0.pha", (0.6, 9), "cstat", arf="asca-sis/sis0.arf", rmf="asca-sis/sis0.rmf")
    (gas, model, priors), line = absorbed_power_law(1.0), component("xsgaussian", "line")
    ui.set_source(gas * (model + line))
    return priors | {
        line.LineE: bp.Uniform(4, 8),
        line.Sigma: bp.LogUniform(0.01, 0.5),
        line.norm: bp.LogUniform(1e-7, 1e-2),
    }


def swift_table():
    load("swift-xrt/interval0pc.pi", (0.5, 8), "wstat", rmf=SWIFT_RMF)
    ui.load_xstable_model("table", str(data_folder() / "xspec-tables/xspec-tablemodel-RCS.mod"))
    gas, table = component("xstbabs", "gas"), ui.get_model_component("table")
    ui.set_source(gas * table)
    own = {parameter: bp.Uniform(parameter.min, parameter.max) for parameter in table.get_thawed_pars()}
    return own | {gas.nH: COLUMN, table.norm: bp.LogUniform(1e-8, 1)}


def chandra_pexmon():
    priors = chandra_zphabs()
    galactic, gas, model = map(ui.get_model_component, ("galactic", "gas", "pl"))
    mirror, line = component("xspexmon", "mirror", redshift=0.605), component("xsgaussian", "line")
    scattered, body = component("xsconstant", "scattered"), component("xsbbody", "body")
    mirror.PhoIndex = model.PhoIndex
    ui.set_source(galactic * (gas * (model + mirror) + scattered * model + line + body))
    return priors | {
        model.PhoIndex: bp.Gaussian(1.9, 0.15, 1.2, 2.45),
        mirror.norm: bp.LogUniform(1e-8, 1e-3),
        scattered.factor: bp.LogUniform(1e-5, 0.2),
        line.LineE: bp.Uniform(3, 5),
        line.Sigma: bp.LogUniform(0.01, 0.3),
        line.norm: bp.LogUniform(1e-10, 1e-5),
        body.kT: bp.LogUniform(0.1, 0.5),
        body.norm: bp.LogUniform(1e-11, 1e-6),
    }


def slow_user_model():
    """A broken power law averaged over 24 breaks, whose kink defeats every shortcut."""
    load("chandra-cdfs-179/179.pi", (0.5, 8), "wstat")

    def broken(p, lo, hi):
        ratio = (lo + hi) / 2 / (p[1] * np.linspace(0.999, 1.001, 24)[:, None])
        return p[0] * (hi - lo) * (ratio ** np.where(ratio < 1, p[2], -1.8)).mean(axis=0)

    ui.load_user_model(broken, "broken")
    ui.add_user_pars("broken", ["norm", "energy", "rise"], [1e-6, 2, 1])
    ui.set_source(model := ui.get_model_component("broken"))
    return {model.norm: bp.LogUniform(1e-9, 1e-4), model.energy: bp.Uniform(0.7, 6), model.rise: bp.Uniform(-1, 3)}


def field_source_bbody():
    spectrum = "xmm-field/P0760940101PNS003SRSPEC0003.FTZ"
    load(spectrum, (0.4, 7), "wstat", rmf="xmm-field/epn_e3_ef20_sdY6_v19.0.rmf")
    gas, model, body = component("xsphabs", "gas"), component("xspowerlaw", "pl"), component("xsbbodyrad", "body")
    ui.set_source(gas * (model + body))
    gas.nH = 0.02
    continuum = {model.PhoIndex: bp.Gaussian(1.9, 0.3, 1, 3), model.norm: bp.LogUniform(1e-8, 1e-3)}
    return continuum | {body.kT: bp.LogUniform(0.05, 0.5), body.norm: bp.LogUniform(1e-3, 1e4)}


def quasar_partial_covering():
    load(QUASAR, (0.5, 7), "wstat")
    cover, model = component("xspcfabs", "cover"), component("xslogpar", "curved", pivotE=1)
    ui.set_source(cover * model)
    continuum = {model.alpha: bp.Uniform(1, 3), model.norm: bp.LogUniform(1e-5, 1e-2)}
    return continuum | {cover.nH: bp.LogUniform(0.01, 100), cover.CvrFract: bp.Uniform(0.05, 0.95)}


TUNED = (faint_swift, chandra_joint, chandra_zphabs, xmm_diskbb, swift_cutoffpl, asca_line, swift_table, chandra_pexmon)
HELD_OUT = (field_source_bbody, quasar_partial_covering)


def set_up(analysis):
    ui.clean()
    priors = analysis()
    for data_id in ui.list_data_ids():
        for parameter in ui.get_source(data_id).get_thawed_pars():
            parameter.freeze()
    for parameter in priors:
        parameter.thaw()
    return priors


def measure(analysis, with_bxa):
    seconds, result = timed_fits(set_up(analysis), repeats=3)
    problem, ratio = result.problem, np.nan
    counts = problem.data[: problem.likelihood.model.bins]
    line = (
        f"{analysis.__name__:16} {counts.sum():6.0f} counts {len(problem.names):2} parameters: ours {seconds:.2f} s, "
        f"{result.diagnostics['likelihood_calls']:,} calls, ±{result.log_evidence_error:.3f}"
        f"{', looped' * problem.is_looped}{', UNRELIABLE' * (not result.reliable)}"
    )
    if with_bxa:
        theirs = run_bxa(set_up(analysis))
        constant = 0 if problem.likelihood.is_profile else stats.poisson.logpmf(counts, counts).sum()
        ratio, stopped = theirs.seconds / seconds, "over " * bool(np.isnan(theirs.error))
        line += (
            f"; BXA {stopped}{theirs.seconds:.0f} s, {theirs.calls:,} calls, differs by "
            f"{theirs.log_evidence + constant - result.log_evidence:+.2f} ± {theirs.error:.2f}; "
            f"{stopped}{ratio:.0f} times"
        )
    print(line, flush=True)
    return ratio


if __name__ == "__main__":
    quiet()
    names = set(sys.argv[1:]) - {"--ours"}
    groups = {
        "Tuned on (floors: 50, and 20 each)": TUNED,
        "Held out": HELD_OUT,
        "No shortcut (floor: 3)": [slow_user_model],
    }
    for title, group in groups.items():
        if ratios := [measure(a, "--ours" not in sys.argv) for a in group if a.__name__ in names or not names]:
            print(f"{title}: geometric mean {np.exp(np.mean(np.log(ratios))):.1f}\n")
