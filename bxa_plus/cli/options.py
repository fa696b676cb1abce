"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

DEFAULT_MODELS = "powerlaw,wabs,wabs+scattering"

Spectra = Annotated[list[Path], Argument(help="PHA files of one source. Several are fitted jointly.")]
Models = Annotated[
    str,
    Option(
        help="Names separated by commas, or all for the ten. powerlaw, wabs, sphere and torus take any of "
        "+pexmon, +scattering, +mirror and +softexcess."
    ),
]
Redshift = Annotated[
    Any,
    Option(
        parser=str,
        metavar="Z",
        help="A number, a file of cumulative probability and redshift, or free. Default: SPECTRUM.z, or else free.",
    ),
]
Untie = Annotated[str, Option(help="Parameters that differ between the spectra, separated by commas.")]
Uxclumpy = Annotated[Path | None, Option(help="The table for the models uxclumpy and uxclumpy+...")]
UxclumpyOmni = Annotated[Path | None, Option(help="The omni table, for uxclumpy+scattering.")]
Borus = Annotated[Path | None, Option(help="The table for the models borus and borus+...")]
GalacticColumn = Annotated[float | None, Option(help="In cm^-2, such as 8.8e19. Default: the file SPECTRUM.nh.")]
LowestEnergy = Annotated[float | None, Option(help="In keV. Default: by instrument.")]
HighestEnergy = Annotated[float | None, Option(help="In keV. Default: by instrument.")]
Background = Annotated[str, Option(help="auto, smooth, wstat or ignore.")]
BackgroundFiles = Annotated[list[Path] | None, Option(help="Once for each spectrum. Default: from its header.")]
ResponseFiles = Annotated[list[Path] | None, Option(help="Once for each spectrum. Default: from its header.")]
Out = Annotated[Path | None, Option(help="A folder for results, tables and plots.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results in that folder.")]
Seed = Annotated[int | None, Option(help="The same seed gives the same numbers.")]
WorkerCount = Annotated[int | None, Option(help="Processes. Default: all cores, once a job takes a few seconds.")]
Simulations = Annotated[int, Option("--n", min=1, help="Simulations of each model.")]
Threshold = Annotated[float, Option(min=1, help="The Bayes factor that decides a case.")]
