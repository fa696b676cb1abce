"""Source tables as people save them."""

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, Table

import bxa_plus as bp
from bxa_plus.survey.sources import SourceTable
from tests.survey.made_up import differences, entries

CLEAN = "name,spectrum,redshift,galactic_nh,field,ra\n007,a.pi,0.605,8.8e19,01,10.25\nb,b.pi,,2e20,02,11\n"
SEMICOLONS = CLEAN.replace(",", ";").replace("0.6", "0,6").replace("8.8e19", "8,80E+19").replace("10.25", "10,25")


def read(tmp_path, text):
    (tmp_path / "sources.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    listed = SourceTable(tmp_path / "sources.csv")
    return [listed.source(name, with_other_columns=True).rows for name in listed.names]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("name,spectrum,redshift,galactic_nh", "Name, SPECTRUM ,Redshift,Galactic NH (cm-2)"),
        CLEAN.replace("\n", "\n,,,,,\n\n"),
        "Spectrum\nMy survey, 2026\n\n" + CLEAN,
        CLEAN.replace("0.605", '"0,605"'),
        CLEAN.replace("\n", ",,\n"),
    ],
)
def test_every_spelling_gives_the_same_sources(tmp_path, text):
    (first,), (second,) = read(tmp_path, text)
    keys = ("name", "spectrum", "redshift", "galactic_nh", "field", "ra")
    assert [first[key] for key in keys] == ["007", "a.pi", 0.605, 8.8e19, "01", 10.25]
    assert [second[key] for key in keys] == ["b", "b.pi", None, 2e20, "02", 11]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.605", "0,605"), "Line 2 .* has 7 cells"),
        ("spectrum,redshift,emin\na.pi,0,605,\n", "Line 2 .* has 4 cells"),
        (CLEAN.replace("spectrum", "file"), "column named spectrum"),
        (CLEAN.replace("field", "REDSHIFT"), "two columns"),
        (CLEAN.replace("a.pi", '"a.pi'), "quotes"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("name,spectrum\n", "lists no source"),
        ('name,spectrum\n"a\nb",a.pi\n', "printable"),
    ],
)
def test_a_malformed_table_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(bp.InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(("name", "kind"), [("s.ecsv", None), ("s.fits", None), ("s.vot", "votable")])
def test_other_formats_name_the_same_fits(reference, copied, name, kind):
    sources = Table(
        reference.sources, names=["NAME", "Spectrum", "redshift", "galactic_nh"], dtype=[str, str, "f4", "f4"]
    )
    sources["emin"] = MaskedColumn(np.zeros(6), mask=True)
    sources.write(copied / name, format=kind)
    assert not differences(bp.fit_catalogue(copied / name, copied / "run", **reference.options), reference.table)
    assert entries(copied / "run") == 6


def test_a_folder_or_pattern_gives_its_source_spectra_alone(copied):
    (copied / "broken.pha").write_text("not FITS")
    assert SourceTable(copied).names == ["broken.pha", *(f"s000{number}.pi" for number in range(6))]
    assert SourceTable(f"{copied.parent}/*/s000[12]*").names == ["copy/s0001.pi", "copy/s0002.pi"]


def test_every_kind_of_redshift_and_name(copied):
    (copied / "s0001.pi.z").write_text("0.25")
    (copied / "photo.z").write_text("0 1.0\n0.5 1.5\n1 2.0\n")
    rows = [
        "name,spectrum,redshift,redshift_error,status",
        "../../up,s0000.pi,0.7,0.01,mine",
        "=1+1,s0001.pi,,,",
        "Mrk 3 α,s0002.pi,,,",
        "007,s0003.pi,photo.z,,",
        "sentinel,s0004.pi,-99,,",
        "uncertain sentinel,s0004.pi,-99,0.1,",
        "torn,s0004.pi,0.5,,",
        "torn,s0005.pi,0.6,,",
        "twice,s0005.pi,0.5,,",
        "twice,./s0005.pi,0.5,,",
    ]
    (copied / "kinds.csv").write_text("\n".join(rows), encoding="utf-8")
    before, out = set(copied.parent.rglob("*")), copied / "kinds"
    table = bp.fit_catalogue(copied / "kinds.csv", out, "powerlaw", seed=1, workers=1, galactic_nh=2e20)
    assert all(path.is_relative_to(out) for path in set(copied.parent.rglob("*")) - before)
    assert list(table["status"]) == ["ok"] * 4 + ["failed"] * 4
    for message, cause in zip(table["message"][4:], ["-99", "-99", "differ in their redshift", "twice"], strict=True):
        assert cause in message
    results = bp.load(out)
    assert list(results.table["name"][:4]) == list(results) == ["../../up", "=1+1", "Mrk 3 α", "007"]
    assert table["input_status"][0] == "mine"
    uncertain, beside, free, tabulated = (posterior for _, posterior in results.posteriors("powerlaw"))
    assert (uncertain.priors["redshift"].mean, uncertain.priors["redshift"].sd) == (0.7, 0.01)
    assert beside.fixed["redshift"] == table["redshift_powerlaw"][1] == 0.25
    assert (free.priors["redshift"].support(), tabulated.priors["redshift"].support()) == ((0.01, 7), (1, 2))


@pytest.mark.parametrize(
    "columns",
    [
        {"redshift": [[[0, 1.0], [0.5, 1.5], [1, 2.0]]]},
        {"redshift_grid": [[1, 1.5, 2, np.nan]], "redshift_pdf": [[3, 3, 3, np.nan]]},
    ],
)
def test_a_redshift_distribution_in_an_array_column(copied, columns):
    from bxa_plus.survey.models import Setup, chosen_models

    Table({"name": ["one"], "spectrum": ["s0000.pi"]} | columns).write(copied / "arrays.fits")
    setup = Setup(chosen_models("powerlaw"), {}, "ignore", None, {"redshift": None, "galactic_nh": 2e20})
    problem = setup.problems(SourceTable(copied / "arrays.fits").source("one", False), print)[0]["powerlaw"]
    assert problem.priors[problem.names.index("redshift")].ppf([0, 0.25, 1]) == pytest.approx([1, 1.25, 2])


def test_other_columns_pass_through_or_are_refused_before_the_first_fit(reference, copied, monkeypatch):
    monkeypatch.chdir(copied)
    sources = reference.sources.copy()
    sources["place"] = SkyCoord(np.arange(6), np.zeros(6), unit="deg")
    sources["id"], sources["note"] = MaskedColumn(np.arange(6), mask=[1, 0, 0, 0, 0, 0]), ["é"] * 6
    assert len(bp.fit_catalogue(sources, "run", shard="1/1000000", **reference.options)) == 0
    bp.fit_catalogue(sources, "run", **reference.options)
    written = Table.read("run/catalogue.fits")
    assert (written["place.ra"].unit, written["id"].tolist()[:2], written["note"][0]) == ("deg", [None, 1], "é")
    sources["day"] = np.arange(6).astype("datetime64[D]")
    with pytest.raises(bp.InputError, match="cannot hold the column day"):
        bp.fit_catalogue(sources, "other", **reference.options)
