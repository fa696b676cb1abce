"""Writes OGIP 92-009 table models for tests."""

import itertools
from typing import NamedTuple

import numpy as np
from astropy.io import fits


class Axis(NamedTuple):
    name: str
    values: list
    logarithmic: bool = False
    frozen: bool = False


def write_table(path, edges, axes, spectrum, *, additive=True, additional=None, redshift=False, escale=False, **header):
    """Tabulate `spectrum(lo, hi, *axis_values)` on the bins between `edges`, and return the path.

    `additional` maps the name of each additional parameter, which ranges from 0 to 10, to a function like
    `spectrum`. Further keywords, such as LOELIMIT, go into the primary header.
    """
    additional = additional or {}
    edges = np.asarray(edges, dtype=np.float32).astype(float)
    lo, hi = edges[:-1], edges[1:]

    primary = fits.PrimaryHDU()
    primary.header.update(HDUCLASS="OGIP", HDUCLAS1="XSPEC TABLE MODEL", HDUVERS="1.1.0", MODLNAME="test")
    primary.header.update(MODLUNIT="photons/cm^2/s" if additive else "", ADDMODEL=additive, REDSHIFT=redshift)
    primary.header.update(ESCALE=escale, **header)

    energies = extension("ENERGIES", [fits.Column("ENERG_LO", "E", array=lo), fits.Column("ENERG_HI", "E", array=hi)])

    points = list(itertools.product(*(axis.values for axis in axes)))
    functions = {"INTPSPEC": spectrum} | {f"ADDSP{i:03d}": f for i, f in enumerate(additional.values(), start=1)}
    columns = [fits.Column("PARAMVAL", f"{len(axes)}E", array=np.array(points))]
    for name, function in functions.items():
        columns.append(fits.Column(name, f"{lo.size}E", array=np.array([function(lo, hi, *p) for p in points])))

    fits.HDUList([primary, parameters(axes, additional), energies, extension("SPECTRA", columns)]).writeto(
        path, overwrite=True
    )
    return path


def parameters(axes, additional):
    rows = [*axes, *(Axis(name, [0, 10]) for name in additional)]
    longest = max(len(row.values) for row in rows)
    lowest, highest = [row.values[0] for row in rows], [row.values[-1] for row in rows]
    columns = [
        ("NAME", "12A", [row.name for row in rows]),
        ("METHOD", "J", [int(row.logarithmic) for row in rows]),
        ("INITIAL", "E", lowest),
        ("DELTA", "E", [-1 if row.frozen else 0.01 for row in rows]),
        ("MINIMUM", "E", lowest),
        ("BOTTOM", "E", lowest),
        ("TOP", "E", highest),
        ("MAXIMUM", "E", highest),
        ("NUMBVALS", "J", [len(axis.values) for axis in axes] + [0] * len(additional)),
        ("VALUE", f"{longest}E", [np.pad(row.values, (0, longest - len(row.values))) for row in rows]),
    ]
    hdu = extension("PARAMETERS", [fits.Column(name, form, array=np.array(values)) for name, form, values in columns])
    hdu.header.update(NINTPARM=len(axes), NADDPARM=len(additional))
    return hdu


def extension(name, columns):
    hdu = fits.BinTableHDU.from_columns(columns, name=name)
    kind = "MODEL SPECTRA" if name == "SPECTRA" else name
    hdu.header.update(HDUCLASS="OGIP", HDUCLAS1="XSPEC TABLE MODEL", HDUCLAS2=kind, HDUVERS="1.0.0")
    return hdu
