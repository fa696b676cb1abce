"""What is saved comes back whole, and what cannot be opened says why."""

import h5py
import numpy as np
import pytest
from scipy import stats

import bxa_plus as bp
from bxa_plus.storage import hdf5
from bxa_plus.storage.fingerprint import fingerprint
from tests.spectra import QUASAR, load_made_up, power_law


def excess():
    return bp.Problem.from_counts([20], lambda t: 10 + t, {"a/b $ü": stats.uniform(0, 20)})


@pytest.mark.parametrize("background", ["smooth", "wstat"])
def test_a_loaded_result_is_the_same_and_can_be_sampled_further(ui, tmp_path, background):
    ui.load_pha(QUASAR)
    ui.notice(0.5, 7)
    ui.set_stat("cstat")
    (model, priors), body = power_law(ui), ui.create_model_component("bbody", "body")
    body.space.freeze()
    ui.set_source(model + body)
    priors |= {body.kT: bp.Tabulated([0.1, 0.3, 1], [0, 1, 0]), body.ampl: stats.loguniform(1e-7, 1e-2)}
    result = bp.fit(bp.from_session(priors, background=background), seed=1, workers=1)
    result.save(tmp_path / "result.h5")
    ui.clean()
    loaded = bp.load(tmp_path / "result.h5")
    assert fingerprint(loaded) == fingerprint(result)
    assert (loaded.samples == result.samples).all()
    assert (str(loaded), loaded.diagnostics) == (str(result), result.diagnostics)
    assert bp.fit(loaded.problem, seed=1, workers=1).log_evidence == pytest.approx(result.log_evidence, abs=0.06)
    assert len(loaded.plot_corner().axes) == 16
    assert (
        loaded.spectrum_table()["counts"].sum()
        == result.problem.data[: result.problem.predict(result.theta[:1]).size].sum()
    )


def test_a_users_function_is_asked_for_only_when_needed(tmp_path):
    comparison = bp.compare({"=odd/name": excess()}, seed=1, workers=1)
    comparison.save(tmp_path / "comparison.h5")
    loaded = bp.load(tmp_path / "comparison.h5")
    result = loaded["=odd/name"]
    assert (result.samples == comparison["=odd/name"].samples).all()
    assert "ln Z" in str(loaded)
    result.plot_corner().savefig(tmp_path / "corner.png")
    with pytest.raises(bp.InputError, match=r"load\(path, problem=problem\)"):
        result.problem.log_likelihood([[1]])
    whole = bp.load(tmp_path / "comparison.h5", problem={"=odd/name": excess()})
    assert whole["=odd/name"].problem.log_likelihood([[10]]) == pytest.approx(stats.poisson.logpmf(20, 20))
    other = bp.Problem.from_counts([20], lambda t: 12 + t, {"a/b $ü": stats.uniform(0, 20)})
    with pytest.raises(bp.InputError, match="not the one that"):
        bp.load(tmp_path / "comparison.h5", problem={"=odd/name": other})


def test_a_result_with_a_looped_user_model_opens(ui, tmp_path):
    load_made_up(ui)
    ui.load_user_model(lambda p, lo, hi: 1e-4 * np.clip(p[0] - lo, 0.01, hi - lo), "step")
    ui.add_user_pars("step", ["edge"], [3])
    ui.set_source(model := ui.get_model_component("step"))
    problem = bp.from_session({model.edge: bp.Uniform(1, 8)})
    bp.fit(problem, seed=1, workers=1).save(tmp_path / "result.h5")
    with pytest.raises(bp.InputError, match=r"the component usermodel\.step"):
        bp.load(tmp_path / "result.h5").plot_spectrum()
    assert bp.load(tmp_path / "result.h5", problem=problem).plot_spectrum().axes


def test_nothing_is_overwritten_unasked_or_by_a_failed_write(tmp_path, monkeypatch):
    result, path = bp.fit(excess(), seed=1, workers=1), tmp_path / "result.h5"
    path.write_text("earlier")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        result.save(path)

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(hdf5, "_members", full_disk)
    with pytest.raises(OSError, match="No space"):
        result.save(path, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_files_that_cannot_be_opened(tmp_path):
    path = tmp_path / "result.h5"
    with pytest.raises(bp.InputError, match="is not a file"):
        bp.load(path)
    bp.fit(excess(), seed=1, workers=1).save(path)
    whole = path.read_bytes()
    with h5py.File(path, "r+") as file:
        start = file["content/evidence/theta"].id.get_chunk_info(0).byte_offset
        file.attrs["format_version"] = 99
    with pytest.raises(bp.InputError, match=r"version 99.*upgrade"):
        bp.load(path)
    for damaged in (whole[: len(whole) // 2], whole[:start] + b"x" * 8 + whole[start + 8 :], b"name,value\n"):
        path.write_bytes(damaged)
        with pytest.raises(bp.InputError, match=r"result\.h5 is damaged"):
            bp.load(path)
