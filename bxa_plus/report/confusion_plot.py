"""The confusion matrix as a picture."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from bxa_plus.arrays import Array
from bxa_plus.report.figures import literal, new_figure


def plot_confusion(
    truths: Sequence[str], choices: Sequence[str], fraction: Array, lower: Array, upper: Array, title: str, note: str
) -> Figure:
    figure = new_figure(3 + 1.05 * len(choices), 2.4 + 0.7 * len(truths))
    axes = figure.subplots()
    axes.imshow(fraction, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for cell, value in np.ndenumerate(fraction):
        text = f"{value:.1%}\n{100 * lower[cell]:.1f}–{100 * upper[cell]:.1f}"
        axes.text(cell[1], cell[0], text, ha="center", va="center", color="white" if value > 0.6 else "black", size=9)
    axes.set_xticks(range(len(choices)), map(literal, choices), rotation=30, ha="right")
    axes.set_yticks(range(len(truths)), map(literal, truths))
    axes.set(xlabel="Chosen model", ylabel="True model")
    axes.set_title(title, size="medium")
    figure.supxlabel(literal(note), size="small")
    return figure
