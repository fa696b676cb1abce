"""Bayes factors whose priors are set by a small part of the data: fractional, intrinsic and expected-posterior."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.evidence.adaptation import thinned
from bxa_plus.evidence.weights import effective_size, normalised
from bxa_plus.likelihood.counts import CountsLikelihood, whole_counts
from bxa_plus.selection.fitted import Estimate, Fitted, generator, limits_of
from bxa_plus.selection.pair import Pair
from bxa_plus.selection.reweighting import FEWEST
from bxa_plus.selection.tables import table_of_rows
from bxa_plus.selection.tempering import Tempered, tempered
from bxa_plus.selection.training import (
    Training,
    TrainingEvidences,
    checked_fraction,
    imagined_photons,
    thinned_photons,
    training_evidences,
    why_no_training,
)

if TYPE_CHECKING:
    from astropy.table import Table

COLUMNS = "method fraction log_bayes_factor log_bayes_factor_error range_free note reliable"
TRAINED = ("intrinsic, arithmetic", "intrinsic, geometric", "intrinsic, median", "expected posterior")
MIN_SAMPLES, MAX_SAMPLES = 20, 2000
POSTERIOR_POINTS = 4000
# A prior's end still matters if its outer 2% holds this share of the training posterior.
EDGE, EDGE_SHARE = 0.02, 0.004
# A mean that so few training samples carry has no trustworthy error.
FEWEST_CARRYING = 10

Row = tuple[Estimate, bool]


def default_table(pair: Pair, fractions: float | Sequence[float] | None, n: int, seed: int | None) -> "Table":
    if not (isinstance(n, int | np.integer) and MIN_SAMPLES <= n <= MAX_SAMPLES):
        raise InputError(f"n={n!r} is not usable: give {MIN_SAMPLES} to {MAX_SAMPLES} training samples.")
    rng, rows = generator(seed, pair.alternative), []
    for fraction in [checked_fraction(f) for f in np.ravel(_fractions(pair) if fractions is None else fractions)]:
        starts = [tempered(result, fraction, rng) for result in pair.both]
        found = {"fractional": (starts[1].log_evidence.minus(starts[0].log_evidence), True)}
        if not (refusal := why_no_training(pair.null.problem)):
            trained = [*_intrinsic(pair, fraction, starts, n, rng), _expected(pair, fraction, starts, n, rng)]
            found |= dict(zip(TRAINED, trained, strict=True))
        rows += _rows(pair, fraction, starts, found)
        rows += [(method, fraction, np.nan, np.nan, False, refusal, True) for method in TRAINED if refusal]
    return table_of_rows(COLUMNS, rows, pair.both, **pair.meta)


def partial_table(pair: Pair, counts: ArrayLike, fraction: float, seed: int | None) -> "Table":
    if refusal := why_no_training(pair.null.problem):
        raise InputError(f"A partial Bayes factor {refusal}.")
    counts, data = whole_counts(np.atleast_1d(counts), "training", "Give a count for each bin."), pair.null.problem.data
    if counts.shape != data.shape or (counts > data).any():
        raise InputError("training must be a part of the data: give a count for each fitted bin, at most the observed.")
    rng, fraction = generator(seed, pair.alternative), checked_fraction(fraction)
    starts = [tempered(result, fraction, rng) for result in pair.both]
    first, second = _evidences(pair, Training(sparse.csr_array(counts[None]), np.array([fraction])), starts, rng)
    error = float(np.hypot(first.error(np.ones(1)), second.error(np.ones(1))))
    found = Estimate(second.log_evidence[0] - first.log_evidence[0], error), first.reliable and second.reliable
    return table_of_rows(COLUMNS, _rows(pair, fraction, starts, {"partial": found}), pair.both, **pair.meta)


def _fractions(pair: Pair) -> list[float]:
    """Twice and eight times the fewest photons that could fix every parameter."""
    likelihood = pair.null.problem.likelihood
    if not isinstance(likelihood, CountsLikelihood):
        raise InputError("The size of these data is not known: give fractions=, such as 2 / (number of data).")
    photons = max(likelihood.data[: likelihood.model.bins].sum(), 1)
    fewest = max(result.problem.source_size for result in pair.both) + 1
    return [min(2 * fewest / photons, 0.25), min(8 * fewest / photons, 0.5)]


def _rows(pair: Pair, fraction: float, starts: list[Tempered], found: dict[str, Row]) -> list[Any]:
    """`found` holds what each method adds to ln B10."""
    cut = list(dict.fromkeys(name for each in zip(pair.both, starts, strict=True) for name in _cut_off(*each)))
    rows = []
    for method, (correction, sound) in found.items():
        notes = ["too few samples carry it"] * (not sound) + [f"depends on the prior of {', '.join(cut)}"] * bool(cut)
        value = pair.log_bayes_factor.minus(Estimate(-correction.value, correction.error))
        reliable = sound and all(start.reliable for start in starts)
        rows.append((method, fraction, *value, not cut, "; ".join(notes), reliable))
    return rows


def _cut_off(result: Fitted, training: Tempered) -> Iterator[str]:
    """Parameters whose training posterior reaches an end of the prior, other than zero or the parameter's limit."""
    problem, weights = result.problem, normalised(training.log_weights)
    for column, limits in enumerate(limits_of(problem)):
        for side, end, limit in zip((1, -1), problem.priors[column].support(), limits, strict=True):
            if end not in (0, limit) and weights @ (side * training.z[:, column] < special.ndtri(EDGE)) > EDGE_SHARE:
                yield problem.names[column]


def _evidences(
    pair: Pair, training: Training, starts: list[Tempered], rng: np.random.Generator
) -> list[TrainingEvidences]:
    return [training_evidences(r.problem, training, start, rng) for r, start in zip(pair.both, starts, strict=True)]


def _intrinsic(pair: Pair, fraction: float, starts: list[Tempered], n: int, rng: np.random.Generator) -> list[Row]:
    first, second = _evidences(pair, thinned_photons(pair.null.problem.data, fraction, n, rng), starts, rng)
    log_b01, even = second.log_evidence - first.log_evidence, np.full(n, 1 / n)
    shares = special.softmax(log_b01)
    middle = np.quantile(log_b01, 0.5 + np.array([-0.5, 0, 0.5]) / np.sqrt(n))

    def row(value: float, scatter: float, shares: Array) -> Row:
        error = np.linalg.norm([scatter, first.error(shares), second.error(shares)])
        carried = effective_size(shares) >= FEWEST_CARRYING
        return Estimate(float(value), float(error)), bool(first.reliable and second.reliable and carried)

    return [
        row(special.logsumexp(log_b01, b=even), np.std(shares) * np.sqrt(n), shares),
        row(log_b01.mean(), log_b01.std() / np.sqrt(n), even),
        row(middle[1], (middle[2] - middle[0]) / 2, even),
    ]


def _expected(pair: Pair, fraction: float, starts: list[Tempered], n: int, rng: np.random.Generator) -> Row:
    """Each model's new prior is the mean of its training posteriors, so its evidence follows by reweighting."""
    training = imagined_photons(pair.null, max(round(fraction * pair.null.problem.data.sum()), 1), n, rng)
    values, errors, shares, sound = [], [], [], True
    for result, own in zip(pair.both, _evidences(pair, training, starts, rng), strict=True):
        posterior = result.evidence.theta[None], normalised(result.evidence.log_weights)[None]
        theta, weights = (part[0] for part in thinned(*posterior, POSTERIOR_POINTS, rng))
        terms = training.log_likelihood(result.problem, theta) - own.log_evidence[:, None] + np.log(weights + 1e-300)
        values.append(special.logsumexp(terms) - np.log(n))
        parts = special.softmax(terms)
        shares.append(parts.sum(axis=1))
        errors += [float(np.linalg.norm(parts.sum(axis=0) - weights)), own.error(shares[-1])]
        enough = not result.problem.names or effective_size(parts.sum(axis=0)) >= FEWEST
        sound &= bool(own.reliable and enough and effective_size(shares[-1]) >= FEWEST_CARRYING)
    error = np.linalg.norm([*errors, *(shares[0] - shares[1])])
    return Estimate(float(values[0] - values[1]), float(error)), sound
