"""bxa-plus sensitivity"""

from typing import TYPE_CHECKING, Annotated

import typer

from bxa_plus.cli import options, saved
from bxa_plus.cli.output import Folder
from bxa_plus.cli.running import UNRELIABLE

if TYPE_CHECKING:
    from astropy.table import Table

PRODUCTS = ("sensitivity.ecsv", "sensitivity.png", "strength.ecsv", "second-opinions.ecsv")


def sensitivity(
    fit: saved.Fit,
    alternative: Annotated[str | None, typer.Option(help="Default: the larger of the two best models.")] = None,
    null: Annotated[str | None, typer.Option(help="Default: the smaller of the two best models.")] = None,
    factor: Annotated[float, typer.Option(help="How many times wider or narrower each prior is made.")] = 2.0,
    scale: Annotated[str, typer.Option(help="jeffreys, kass-raftery or trotta.")] = "jeffreys",
    second_opinions: Annotated[bool, typer.Option(help="Add Laplace, AIC, BIC and other methods.")] = True,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = None,
) -> None:
    """How far the Bayes factor of a saved comparison moves when each prior is widened, narrowed or shifted."""
    from bxa_plus.api.result import PROFILE_NOTE

    folder, comparison = Folder(out, overwrite, PRODUCTS), saved.saved_comparison(fit)
    moved = comparison.sensitivity(alternative, null, factor=factor, scale=scale, seed=seed)
    tables = {"strength": comparison.strength(alternative, null), "sensitivity": moved}
    if second_opinions:
        tables["second-opinions"] = comparison.second_opinions(alternative, null, seed=seed)
    typer.echo("Bayes factors are of {alternative} over {null}.".format(**moved.meta))
    for name, table in tables.items():
        folder.table(f"{name}.ecsv", table.copy)
        typer.echo(f"\n{_as_text(table)}")
    typer.echo(f"\n{_conclusion(moved)}")
    if moved.meta["profile_likelihood"]:
        typer.echo(PROFILE_NOTE)
    folder.figure("sensitivity.png", lambda: comparison.plot_sensitivity(moved))
    folder.finish()
    if not moved.meta["reliable"]:
        typer.echo("UNRELIABLE: a fit behind these numbers failed its checks.")
        raise typer.Exit(UNRELIABLE)


def _as_text(table: "Table") -> str:
    short = {"log_bayes_factor": "ln B", "log_bayes_factor_error": "error", "verdict_changes": "changes"}
    shown = table[[name for name in table.colnames if name != "reliable" or not table.meta["reliable"]]]
    shown.rename_columns(shown.colnames, [short.get(name, name) for name in shown.colnames])
    align = ["<" if column.dtype.kind == "U" else ">" for column in shown.itercols()]
    return "\n".join(line.rstrip() for line in shown.pformat(max_lines=-1, max_width=-1, align=align))


def _conclusion(table: "Table") -> str:
    values, changing = table["log_bayes_factor"], dict.fromkeys(table["parameter"][table["verdict_changes"]])
    outcome = f"changes with the prior of {', '.join(changing)}" if changing else "holds throughout"
    verdict = f"The verdict on the scale of {table.meta['scale']} {outcome}."
    return f"ln B runs from {values.min():.2f} to {values.max():.2f}. {verdict}"
