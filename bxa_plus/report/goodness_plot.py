"""Cumulative views of a fit."""

from collections.abc import Iterator

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure

from bxa_plus.report.figures import COLOURS, literal, new_figure


def _spectra(table: Table) -> Iterator[tuple[Table, str, str]]:
    for index, label in enumerate(dict.fromkeys(table["spectrum"])):
        yield table[table["spectrum"] == label], COLOURS[index % len(COLOURS)], literal(f"spectrum {label}")


def _axis_label(table: Table) -> str:
    return "Energy (keV)" if table.meta["unit"] == "keV" else table.meta["unit"]


def plot_goodness(table: Table, ranges: Table, title: str) -> Figure:
    figure = new_figure(11, 4.4)
    quantiles, gap = figure.subplots(1, 2, width_ratios=(2, 3))
    for rows, colour, label in _spectra(table):
        counts, model, band = (np.asarray(rows[name]) for name in ("cumulative_counts", "cumulative_model", "band"))
        shade = {"color": colour, "alpha": 0.2, "lw": 0}
        quantiles.plot(model, counts, color=colour, label=label)
        quantiles.fill_between(model, model - band, model + band, **shade)
        gap.plot(rows["hi"], counts - model, color=colour)
        gap.fill_between(rows["hi"], -band, band, label=f"{1 - table.meta['level']:.0%} simultaneous band", **shade)
    for excess, colour, name in (True, COLOURS[1], "excess"), (False, COLOURS[2], "deficit"):
        if spans := [(row["lo"], row["hi"] - row["lo"]) for row in ranges if (row["sigma"] > 0) == excess]:
            gap.broken_barh(spans, (0, 0.04), transform=gap.get_xaxis_transform(), color=colour, label=name)
    quantiles.axline((0, 0), slope=1, color="0.5", lw=0.8)
    quantiles.set(xlabel="Cumulative model counts", ylabel="Cumulative observed counts")
    gap.axhline(0, color="0.5", lw=0.8)
    gap.set(xlabel=_axis_label(table), ylabel="Cumulative counts − model")
    for axes in quantiles, gap:
        axes.legend(frameon=False, fontsize="small")
    figure.suptitle(title, size="medium")
    return figure


def plot_gain(table: Table, title: str) -> Figure:
    figure = new_figure(7, 4.2)
    axes = figure.subplots()
    for rows, colour, label in _spectra(table):
        order = np.argsort(rows["hi"])
        axes.plot(rows["hi"][order], np.cumsum(rows["gain"][order]), color=colour, label=label)
    axes.axhline(0, color="0.5", lw=0.8)
    axes.set(xlabel=_axis_label(table), ylabel="Cumulative gain in ln L of the alternative")
    axes.set_title(title, size="medium")
    axes.legend(frameon=False, fontsize="small")
    return figure
