"""The command line. Commands import the library only when they run, so that --help is quick."""

import importlib
import pkgutil

import typer

from bxa_plus.cli import commands
from bxa_plus.cli.running import command

app = typer.Typer(
    help="Bayesian evidence and calibrated model choice for X-ray spectra.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for module in pkgutil.iter_modules(commands.__path__):
    app.command()(command(getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name)))
