"""What version 1 of the format stored must open, whole, for ever. The files in tests/stored are never made again."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import bxa_plus as bp
from bxa_plus.storage.tags import class_of

STORED = Path(__file__).parent / "stored"


def test_every_released_record_can_still_be_made_from_its_fields():
    for tag, released in json.loads((STORED / "fields-1.json").read_text()).items():
        fields = dataclasses.fields(class_of(tag))
        required = {f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING}
        assert required <= set(released) <= {field.name for field in fields}, tag


def test_a_released_calibration_opens_and_works():
    calibration = bp.load(STORED / "calibration-1.h5")
    assert calibration.confusion(3).counts.sum() == 2 * 20
    for result in calibration.comparison.values():
        evidence = result.evidence
        rows = evidence.draws(20, np.random.default_rng(0))
        recomputed = result.problem.log_likelihood(evidence.theta[rows])
        np.testing.assert_allclose(recomputed, evidence.log_likelihood[rows], atol=0.02, rtol=0)
        again = bp.fit(result.problem, seed=1, workers=1)
        assert again.log_evidence == pytest.approx(result.log_evidence, abs=5 * 2**0.5 * result.log_evidence_error)
        np.testing.assert_allclose(np.log10(result.flux(2, 10).value), result.samples["log_flux_hard"], atol=0.01)
