import signal
import subprocess
import sys

import numpy as np
import pytest
from astropy.table import Table
from matplotlib.figure import Figure

import bxa_plus as bp
from tests.calibration.toys import excess, fitted

KILLED = """
import itertools, os, signal, sys
import bxa_plus as bp
from bxa_plus.calibration import runs
from tests.calibration.toys import excess

runs.WRITING_SHARE, calls = 1e9, itertools.count()

def statistic(counts):
    if next(calls) == 1200:
        os.kill(os.getpid(), signal.SIGKILL)
    return counts[0]

bp.ppp(*excess().values(), n=2000, workers=1, seed=5, statistic=statistic, checkpoint=sys.argv[1])
"""


def test_a_killed_run_resumes_and_grows(tmp_path, request):
    path, calls = tmp_path / "run.h5", []
    assert (
        subprocess.run([sys.executable, "-c", KILLED, path], cwd=request.config.rootpath).returncode == -signal.SIGKILL
    )

    def statistic(counts):
        calls.append(1)
        return counts[0]

    resumed = bp.ppp(*excess().values(), n=3000, workers=1, statistic=statistic, checkpoint=path)
    assert len(calls) < 2010
    assert (resumed.replicates == bp.ppp(*excess().values(), 3000, 5, 1, statistic=statistic).replicates).all()


def test_a_checkpoint_serves_only_its_own_run(tmp_path):
    path = tmp_path / "run.h5"
    first, again = (bp.calibrate(excess(), 100, workers=1, checkpoint=path) for _ in range(2))
    assert (first.log_evidence == again.log_evidence).all()
    for comparison, options in (excess(), {"truth": "prior"}), (excess(), {"seed": 2**40}), (excess(21), {}):
        with pytest.raises(bp.InputError, match="other simulations"):
            bp.calibrate(comparison, 100, workers=1, checkpoint=path, **options)
    first.save(saved := tmp_path / "calibration.h5")
    with pytest.raises(bp.InputError, match="not a checkpoint"):
        bp.calibrate(excess(), 100, workers=1, checkpoint=saved)


def test_workers_do_not_change_the_numbers():
    one, two = (bp.calibrate(excess(), 2600, seed=3, workers=workers, maxima=True) for workers in (1, 2))
    assert (one.log_evidence == two.log_evidence).all()
    assert (one.max_log_likelihood == two.max_log_likelihood).all()


def test_saved_simulations_can_be_extended(quasar, tmp_path):
    comparison = quasar()
    bp.calibrate(comparison, 30, seed=1, workers=1, maxima=True).save(tmp_path / "calibration.h5")
    longer, whole = bp.load(tmp_path / "calibration.h5").extend(40, 1), bp.calibrate(comparison, 70, seed=1, workers=1)
    assert (longer.problem("wabs", 65, "wabs").data == whole.problem("wabs", 65, "wabs").data).all()
    error = np.hypot(longer.log_evidence_error, whole.log_evidence_error)
    assert (np.abs(longer.log_evidence - whole.log_evidence) < 5 * error).all()
    assert longer.max_log_likelihood == pytest.approx(whole.max_log_likelihood, abs=0.01)
    bp.ppp(*comparison.values(), 30, 1, 1).save(tmp_path / "ppp.h5")
    extended = bp.load(tmp_path / "ppp.h5").extend(40, 1)
    assert extended.replicates == pytest.approx(bp.ppp(*comparison.values(), 70, 1, 1).replicates, abs=0.01)


OUTCOMES = {
    "calibration": lambda c: bp.calibrate(c, 20, seed=1, workers=1, others={"$odd/": bp.Truth(c["null"], area=2)}),
    "ppp": lambda c: bp.ppp(*c.values(), 20, 1, 1),
    "power": lambda c: bp.power(*c.values(), values=[1, 2], n=50, seed=1, workers=1),
    "check": lambda c: bp.check_method(c, 20, 1, 1),
    "lines": lambda c: bp.line_search(c["null"], seed=1),
    "goodness": lambda c: bp.goodness_of_fit(c["null"], seed=1),
    "gains": lambda c: bp.evidence_by_energy(*c.values()),
}


@pytest.mark.parametrize("name", OUTCOMES)
def test_outcomes_are_stored_tabulated_and_drawn(name, tmp_path):
    made = OUTCOMES[name](excess())
    made.save(tmp_path / "outcome.h5")
    loaded = bp.load(tmp_path / "outcome.h5")
    assert name == "calibration" or str(loaded) == str(made) == str(OUTCOMES[name](excess()))
    loaded.table.write(tmp_path / "table.ecsv")
    assert Table.read(tmp_path / "table.ecsv").pformat() == made.table.pformat()
    figure = loaded.plot_confusion() if name == "calibration" else loaded.plot()
    assert isinstance(figure, Figure)
    figure.savefig(tmp_path / "plot.png", dpi=30)


@pytest.mark.parametrize("background", ["smooth", "wstat", "own"])
def test_simulated_files_load_in_sherpa(quasar_data, tmp_path, background):
    ui, n = quasar_data, 8
    ui.set_stat("cstat")
    ui.set_source(source := ui.create_model_component("powlaw1d", "source"))
    priors = {source.ampl: bp.LogUniform(1e-6, 1e-2), source.gamma: bp.Uniform(1, 3)}
    if background == "own":
        ui.set_bkg_source(sky := ui.create_model_component("const1d", "sky"))
        priors[sky.c0] = bp.LogUniform(1e-8, 1e-2)
    result = bp.fit(bp.from_session(priors, background="auto" if background == "own" else background), 1, 1)
    table = bp.simulate_pha(result, tmp_path, n, seed=1, values={result.problem.names[0]: 0.01})
    totals, real = [], ui.get_bkg().get_dep(filter=True).sum()
    for row in table:
        ui.load_pha("simulated", str(tmp_path / row["spectrum1"]))
        ui.notice_id("simulated", 0.5, 8)
        ui.set_source("simulated", source)
        source.ampl, source.gamma = 0.01, row[result.problem.names[1]]
        expected = ui.get_data("simulated").eval_model_to_fit(ui.get_response("simulated")(source)).sum()
        assert ui.get_data("simulated").counts.sum() == pytest.approx(expected, abs=5 * np.sqrt(expected))
        assert ui.get_bkg_scale("simulated") == pytest.approx(ui.get_bkg_scale(1))
        totals.append(ui.get_bkg("simulated").counts.sum())
    assert len(set(totals)) > 1
    assert np.mean(totals) == pytest.approx(real, rel=0.25)
    with pytest.raises(FileExistsError):
        bp.simulate_pha(result, tmp_path)
    ui.notice_id(1, 0.3, 9)
    with pytest.raises(bp.InputError, match="not what was fitted"):
        bp.simulate_pha(result, tmp_path / "other")


def test_files_need_a_spectrum(ui, tmp_path):
    with pytest.raises(bp.InputError, match="load"):
        bp.simulate_pha(fitted([3], lambda t: t, {"rate": bp.Uniform(0, 9)}), tmp_path)
