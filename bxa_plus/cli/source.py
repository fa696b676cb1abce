"""From the options that describe a source to the comparison of its models."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from bxa_plus.cli.output import Folder
from bxa_plus.errors import InputError

if TYPE_CHECKING:
    from bxa_plus.agn.geometries import Geometry
    from bxa_plus.api.comparison import Comparison
    from bxa_plus.likelihood.problem import Problem
    from bxa_plus.session.dataset import Dataset


@dataclass(frozen=True)
class Source:
    spectra: list[Path]
    redshift: float | str | None = None
    galactic_nh: float | None = None
    emin: float | None = None
    emax: float | None = None
    background: str = "auto"
    background_file: list[Path] | None = None
    arf: list[Path] | None = None
    rmf: list[Path] | None = None
    untie: str = ""
    uxclumpy: Path | None = None
    uxclumpy_omni: Path | None = None
    borus: Path | None = None

    def problems(self, models: str) -> "dict[str, Problem]":
        from bxa_plus.agn.building import problems_on

        chosen, datasets = self.geometries(models), self.datasets()
        return problems_on(datasets, chosen, self.redshift, self.galactic_nh, self.background, untie=self.untie)

    def datasets(self) -> "dict[int | str, Dataset]":
        from bxa_plus.session.files import band_of, load_spectrum

        files = [self._one_each(name) for name in ("background_file", "arf", "rmf")]
        needs_background = self.background.strip().lower() != "ignore"
        datasets: dict[int | str, Dataset] = {}
        for number, (path, background, arf, rmf) in enumerate(zip(self.spectra, *files, strict=True), 1):
            dataset = load_spectrum(path, background, arf, rmf, self.emin, self.emax, str(number), needs_background)
            band = "{:g}–{:g} keV".format(*band_of(dataset.data, self.emin, self.emax))
            treatment = "wstat" if self.background.strip().lower() == "wstat" else "smooth background model"
            treatment = treatment if dataset.backgrounds and needs_background else "no background"
            typer.echo(f"{path}: {dataset.counts.sum():.0f} counts in {band}, {treatment}")
            datasets[number] = dataset
        return datasets

    def geometries(self, models: str) -> "dict[str, Geometry]":
        from bxa_plus.agn import borus, uxclumpy
        from bxa_plus.agn.geometries import geometries

        if self.uxclumpy_omni and not self.uxclumpy:
            raise InputError("--uxclumpy-omni needs the main table too: give --uxclumpy.")
        tables = [uxclumpy(self.uxclumpy, self.uxclumpy_omni)] if self.uxclumpy else []
        tables += [borus(self.borus)] if self.borus else []
        chosen = geometries(models, tables)
        for name in {table.obscurer.name for table in tables} - {model.obscurer.name for model in chosen.values()}:
            raise InputError(f"--{name} is given, but no model uses it: add {name} or {name}+scattering to --models.")
        return chosen

    def _one_each(self, option: str) -> list[Path | None]:
        paths = getattr(self, option) or [None] * len(self.spectra)
        if len(paths) != len(self.spectra):
            raise InputError(
                f"--{option.replace('_', '-')} must be given once for each of the {len(self.spectra)} spectra."
            )
        return paths


def compare_and_save(
    problems: "dict[str, Problem]", seed: int | None, workers: int | None, folder: Folder
) -> "Comparison":
    from bxa_plus.api.comparison import compare

    comparison = compare(problems, seed, workers, progress=None)
    folder.save("comparison.h5", comparison)
    for name, result in comparison.items():
        typer.echo(f"\n{name}\n{result}")
    typer.echo(f"\n{comparison}")
    return comparison


def export_comparison(comparison: "Comparison", folder: Folder) -> None:
    folder.table("evidences.ecsv", lambda: comparison.table)
    for name, result in comparison.items():
        folder.table(f"{name}-summary.ecsv", result.summary)
        folder.figure(f"{name}-spectrum.png", partial(result.plot_spectrum, title=name))
        if "+" in name:
            folder.figure(f"{name}-components.png", partial(result.plot_components, title=name))
        folder.figure(f"{name}-corner.png", result.plot_corner)
