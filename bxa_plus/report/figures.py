"""What all plots share."""

from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")


def new_figure(width: float, height: float, layout: str | None = "constrained") -> Figure:
    """pyplot does not know it, so the user's backend and current figure stay as they were."""
    return Figure(figsize=(width, height), layout=layout)  # type: ignore[arg-type]


def literal(text: str) -> str:
    """Users' text, with no part of it read as mathematics."""
    return text.replace("$", r"\$")


def mark_unreliable(figure: Figure, reliable: bool) -> Figure:
    if not reliable:
        figure.text(0.99, 0.99, "UNRELIABLE", color="red", weight="bold", ha="right", va="top")
    return figure
