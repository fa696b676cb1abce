"""Simulated spectra as OGIP files, in the form of the data sets that were fitted."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sherpa.astro import io
from sherpa.astro.data import DataPHA

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.likelihood.counts import CountsLikelihood
from bxa_plus.likelihood.problem import Problem
from bxa_plus.selection.predictive import Predictive, bins_of_segments, counts_likelihood
from bxa_plus.session.dataset import Dataset
from bxa_plus.storage.files import replacing

# OGIP's flag for channels that the user has declared bad.
NOT_SIMULATED = 5
RESPONSES = "ANCRFILE", "RESPFILE"
STALE = (*RESPONSES, "BACKFILE", "CORRFILE", "CHECKSUM", "DATASUM", "TOTCTS", "HDUCLAS3", "POISSERR", "QUALITY")


class Template:
    """One fitted data set, which lends its header, scaling and response to the simulated files."""

    def __init__(self, likelihood: CountsLikelihood, dataset: Dataset) -> None:
        self.dataset, data = dataset, dataset.data
        if not dataset.is_pha or len(data.response_ids) != 1:
            raise InputError(
                f"{dataset.title} is not a PHA spectrum with one response, so it cannot be written as one."
            )
        _require_ungrouped(dataset)
        fitted = {segment.label: bins for segment, bins in bins_of_segments(likelihood)}
        self.bins = fitted.get(dataset.label, slice(0))
        if not np.array_equal(likelihood.data[self.bins], dataset.counts):
            raise InputError(f"{dataset.title} is not what was fitted: load the same spectrum, with the same filter.")
        self.modelled = [bins for label, bins in fitted.items() if label.startswith(f"{dataset.label} background")]
        self.backgrounds = dataset.backgrounds[:1] if likelihood.background or self.modelled else []

    def responses(self, stem: str) -> Iterator[tuple[str, str, Any]]:
        """Each response's keyword, file name and content. A background needs one only if it has a model."""
        owners = [(stem, self.dataset.data)] + [(f"{stem}_bkg", one) for one in self.backgrounds if self.modelled]
        for name, data in owners:
            for keyword, suffix, response in zip(RESPONSES, ("arf", "rmf"), data.get_response(), strict=True):
                if response is not None:
                    yield keyword, f"{name}.{suffix}", response

    def background_mean(self, expected: Array, background: Array) -> Array:
        """The counts of the background region, given those of all fitted bins and the background in them."""
        if self.modelled:
            return expected[self.modelled[0]]
        scaling = self.dataset.background_spectrum(self.backgrounds)
        return background[self.bins] * scaling.exposure / np.maximum(scaling.source_exposure, 1e-300)


def write_spectra(
    problem: Problem,
    theta: Array,
    datasets: Sequence[Dataset],
    folder: Path,
    overwrite: bool,
    rng: np.random.Generator,
) -> list[list[Path]]:
    """For each row of `theta`, a file for each data set. Both regions are drawn afresh."""
    likelihood = counts_likelihood(problem, "A PHA file")
    templates = {f"spectrum{number}": Template(likelihood, dataset) for number, dataset in enumerate(datasets, 1)}
    names = [{stem: f"{stem}_{index:04d}" for stem in templates} for index in range(len(theta))]
    if not overwrite and (earlier := next(folder.glob("spectrum[0-9]*"), None)):
        raise FileExistsError(f"{earlier} already exists: choose another folder, or allow overwriting.")
    for stem, template in templates.items():
        for keyword, name, response in template.responses(stem):
            with replacing(folder / name, overwrite) as temporary:
                if keyword == "ANCRFILE":
                    io.write_arf(str(temporary), response, ascii=False)
                else:
                    io.write_rmf(str(temporary), response)
    for row, files in zip(theta, names, strict=True):
        predictive = Predictive.of(problem, row[None])
        expected = predictive.expected(predictive.draw_modes(1, rng), rng)[0]
        for stem, template in templates.items():
            links = {(name.startswith(f"{stem}_bkg"), key): name for key, name, _ in template.responses(stem)}
            own, of_background = ({key: name for (b, key), name in links.items() if b == side} for side in (0, 1))
            for background in template.backgrounds:
                mean = template.background_mean(expected, np.maximum(expected - predictive.source[0], 0))
                fitted = Dataset(background, "") if template.modelled else template.dataset
                own["BACKFILE"] = f"{files[stem]}_bkg.pha"
                _write(folder / own["BACKFILE"], background, fitted, rng.poisson(mean), of_background, overwrite)
            counts = rng.poisson(expected[template.bins])
            _write(folder / f"{files[stem]}.pha", template.dataset.data, template.dataset, counts, own, overwrite)
    return [[folder / f"{name}.pha" for name in files.values()] for files in names]


def _write(path: Path, like: Any, fitted: Dataset, counts: Array, links: dict[str, str], overwrite: bool) -> None:
    _require_ungrouped(fitted)
    everywhere, quality = np.zeros(like.size, dtype=np.int64), np.full(like.size, NOT_SIMULATED)
    everywhere[fitted.binning.indices], quality[fitted.binning.indices] = counts, 0
    header = {key: value for key, value in like.header.items() if key not in STALE} | links
    scales = {"exposure": like.exposure, "backscal": like.backscal, "areascal": like.areascal}
    spectrum = DataPHA(path.name, like.channel, everywhere, quality=quality, header=header, **scales)
    with replacing(path, overwrite) as temporary:
        io.write_pha(str(temporary), spectrum, ascii=False)


def _require_ungrouped(dataset: Dataset) -> None:
    if dataset.binning.nnz != dataset.counts.size:
        raise InputError(f"{dataset.title} is grouped, so no single channel is predicted: ungroup it and fit again.")
