"""Simulated AGN, and answers for them that need no sampler."""

import numpy as np
from scipy.special import gammaln, logsumexp

import bxa_plus as bp
from bxa_plus.evidence.many import integrate_many
from bxa_plus.evidence.weights import normalised


def build(model, **options):
    options = {"redshift": 2.0, "galactic_nh": 2e20, "background": "ignore"} | options
    (problem,) = bp.agn.problems(model, **options).values()
    return problem


def point(problem, **values):
    """One row of parameters: these values, and the prior's median for the rest."""
    theta = problem.prior_draws(1)
    for name, value in values.items():
        theta[0, problem.names.index(name)] = value
    return theta


def observed(problem, counts, seed, **values):
    """The problem on a spectrum simulated at `values`, with the normalisation that gives `counts` on average."""
    log_norm = np.log10(counts / problem.likelihood.model(point(problem, log_norm=0, **values)).sum())
    return problem.with_data(problem.simulate(point(problem, log_norm=log_norm, **values), seed=seed)[0])


def column_quadrature(problem, steps):
    """ln Z and the probability of each log_nh, for many spectra without background, on a grid of prior quantiles.

    The normalisation is integrated in closed form, so its prior must be wide.
    """
    quantiles = [(np.arange(n) + 0.5) / n for n in (1, *(steps[name] for name in problem.names[1:]))]
    theta = problem.transform(np.stack(np.meshgrid(*quantiles, indexing="ij"), axis=-1).reshape(-1, len(quantiles)))
    theta[:, 0] = 0
    shapes = np.vstack([problem.predict(rows) for rows in np.array_split(theta, len(theta) // 500 + 1)])
    shapes = np.log(shapes / shapes.sum(axis=1, keepdims=True))
    columns, index = np.unique(theta[:, problem.names.index("log_nh")], return_inverse=True)
    log_width = np.log(np.ptp(problem.priors[0].support()) * np.log(10))

    def solve(data):
        values = shapes @ data + gammaln(data.sum()) - gammaln(data + 1).sum() - log_width
        total = logsumexp(values)
        return total - np.log(len(theta)), columns, np.bincount(index, np.exp(values - total))

    return solve


def ranks_of_truth(problem, truth, data, seed):
    """The posterior probability below the true log_nh and log_luminosity of each spectrum, and which are reliable."""
    quantities = (lambda theta: theta[:, problem.names.index("log_nh")], problem.derived["log_luminosity"])
    ranks, reliable = np.empty((len(data), 2)), np.empty(len(data), dtype=bool)
    for found in integrate_many(problem, data, None, np.random.default_rng(seed)):
        reliable[found.sets] = found.reliable
        for row, z, weights in zip(found.sets, found.z, normalised(found.log_weights), strict=True):
            theta = problem.from_normal(z)
            ranks[row] = [weights @ (of(theta) < of(truth[row, None])) for of in quantities]
    return ranks, reliable
