"""What happens around every command."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import typer

from bxa_plus.errors import InputError

BAD_INPUT, UNRELIABLE = 2, 3


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Show bad input as a message and not as a traceback."""

    @functools.wraps(function)
    def run(**options: Any) -> None:
        # Sherpa warns on import that it cannot show images, which we never do.
        logging.getLogger("sherpa.image").setLevel(logging.ERROR)
        try:
            function(**options)
        except (InputError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(BAD_INPUT) from error

    return run
