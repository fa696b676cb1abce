"""Simulated sources behind the response of 3C 273, as files."""

import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table

import bxa_plus as bp
from bxa_plus.session.files import load_spectrum

INSTALLED = Path(str(files("sherpa") / "astro/datastack/tests/data"))
REDSHIFT, GALACTIC_NH = 0.5, 2e20
BACKGROUND_RATE, AREA_RATIO = 0.02, 10.0


def write_spectrum(path, counts, exposure, **keywords):
    columns = [fits.Column("CHANNEL", "J", array=np.arange(counts.size) + 1), fits.Column("COUNTS", "J", array=counts)]
    block = fits.BinTableHDU.from_columns(columns, name="SPECTRUM")
    block.header.update(TELESCOP="CHANDRA", HDUCLASS="OGIP", HDUCLAS1="SPECTRUM", EXPOSURE=exposure, AREASCAL=1.0)
    block.header.update({"BACKSCAL": 1.0} | keywords)
    block.writeto(path, overwrite=True)


def simulate(folder, truths, seed=1, with_background=True):
    """Write a spectrum for each (model, parameters), and return the source table, which is also sources.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("3c273.arf", "3c273.rmf"):
        shutil.copy(INSTALLED / name, folder)
    template, rng, rows = load_spectrum(INSTALLED / "3c273.pi"), np.random.default_rng(seed), []
    data = template.data
    for number, (model, values) in enumerate(truths):
        source = bp.agn.source(model, redshift=REDSHIFT, galactic_nh=GALACTIC_NH, **values)
        expected, name = data.eval_model(template.folded(source)), f"s{number:04}"
        named = {"ANCRFILE": "3c273.arf", "RESPFILE": "3c273.rmf"}
        if with_background:
            counts = rng.poisson(BACKGROUND_RATE * AREA_RATIO, data.size)
            write_spectrum(folder / f"{name}_bkg.pi", counts, data.exposure, BACKSCAL=AREA_RATIO)
            expected, named["BACKFILE"] = expected + BACKGROUND_RATE, f"{name}_bkg.pi"
        write_spectrum(folder / f"{name}.pi", rng.poisson(expected), data.exposure, **named)
        rows.append((name, f"{name}.pi", REDSHIFT, GALACTIC_NH))
    table = Table(rows=rows, names=("name", "spectrum", "redshift", "galactic_nh"))
    table.write(folder / "sources.csv", overwrite=True)
    return table


def differences(first, second):
    """The columns in which two catalogues differ at all."""
    if first.colnames != second.colnames or len(first) != len(second):
        return ["the shape"]
    return [n for n in first.colnames if not np.array_equal(first[n], second[n], first[n].dtype.kind == "f")]


def entries(out):
    """How many times a source was fitted and stored."""
    return sum(path.read_bytes().count(b"\n") for path in Path(out).glob("store/journals/*.jsonl"))
