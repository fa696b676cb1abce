"""Power curves."""

from astropy.table import Table
from matplotlib.figure import Figure

from bxa_plus.calibration.confusion import CRITERIA
from bxa_plus.report.figures import COLOURS, literal, new_figure


def plot_power(table: Table, label: str, logarithmic: bool) -> Figure:
    figure = new_figure(6.5, 4.2)
    axes = figure.subplots()
    for name, colour in zip(dict.fromkeys(table["statistic"]), COLOURS, strict=False):
        rows = table[table["statistic"] == name]
        axes.plot(rows["value"], rows["power"], "o-", color=colour, label=CRITERIA[name])
        axes.fill_between(rows["value"], rows["lower"], rows["upper"], color=colour, alpha=0.2, lw=0)
    axes.axhline(table.meta["level"], color="0.5", ls=":", label="false-alarm rate")
    axes.set(xlabel=literal(label), ylabel="Power", ylim=(0, 1.03), xscale="log" if logarithmic else "linear")
    axes.legend(frameon=False)
    return figure
