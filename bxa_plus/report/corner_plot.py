"""The corner plot of a posterior."""

from collections.abc import Collection

import corner
import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure

from bxa_plus.errors import InputError
from bxa_plus.report.figures import COLOURS, literal, new_figure


def plot_corner(samples: Table, logarithmic: Collection[str]) -> Figure:
    """Contours hold 68% and 95%."""
    names = [name for name in samples.colnames if np.ptp(samples[name]) > 0]
    if not names:
        raise InputError("No parameter varies, so there is no corner plot: fit a model with a free parameter.")
    values = np.column_stack([np.log10(samples[n]) if n in logarithmic else samples[n] for n in names])
    labels = [literal(f"log10 {name}" if name in logarithmic else name) for name in names]
    side = 1.5 + 1.9 * len(names)
    figure = new_figure(side, side, layout=None)
    figure.subplots(len(names), len(names))
    style = {"color": COLOURS[0], "plot_datapoints": False, "fill_contours": True, "smooth": 0.8, "quiet": True}
    style |= {"max_n_ticks": 4, "labelpad": 0.1}
    return corner.corner(values, fig=figure, labels=labels, levels=(0.68, 0.95), quantiles=(0.05, 0.5, 0.95), **style)
