"""Ranks of the true values, and stated against observed odds."""

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure
from scipy.stats import kstwo

from bxa_plus.arrays import Array
from bxa_plus.report.figures import literal, new_figure

COLUMNS = 3


def plot_method_check(ranks: dict[str, dict[str, Array]], odds: Table | None) -> Figure:
    panels = len(ranks) + (odds is not None)
    rows, columns = -(-panels // COLUMNS), min(panels, COLUMNS)
    figure = new_figure(4.4 * columns, 3.8 * rows)
    for number, (model, quantities) in enumerate(ranks.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        for name, values in quantities.items():
            known = np.sort(values[~np.isnan(values)])
            axes.plot(known, (np.arange(known.size) + 0.5) / known.size - known, lw=1, label=literal(name))
        band = kstwo.ppf(0.95, max(known.size, 1))
        axes.axhspan(-band, band, color="0.9", label="95% band of one curve")
        axes.set(xlabel="Rank of the true value", ylabel="Share below − rank", title=literal(model), xlim=(0, 1))
        axes.legend(fontsize="x-small", ncols=2)
    if odds is not None:
        axes = figure.add_subplot(rows, columns, panels)
        errors = odds["observed"] - odds["lower"], odds["upper"] - odds["observed"]
        axes.errorbar(odds["stated"], odds["observed"], errors, fmt="o")
        axes.axline((0, 0), slope=1, color="0.5", lw=0.8)
        axes.set(xlabel="Stated probability of a model", ylabel="Share in which it was true", title="Odds")
    return figure
