"""CSV files as people save them give the clean file's numbers, or an error that names the cause."""

import re

import numpy as np
import pytest

from loftline import InputError, read_spec
from loftline.logs.formats import csv_table
from loftline.logs.options import LogOptions
from loftline.logs.samples import read_samples

SPEC = read_spec(
    {"inputs": {"alpha": {"range": [-1, 1], "unit": "rad"}, "m1": {"range": [0, 6e4]}}, "outputs": {"Cm": "alpha + m1"}}
)
TABLE = np.column_stack([np.arange(40) / 100, np.linspace(-0.39, 0.39, 40), 48_000 + 7 * np.arange(40), np.ones(40)])
HEADER = "t,alpha,m1,Cm\n"
BODY = "".join(f"{t:.2f},{alpha:.2f},{m1:.0f},{cm:.1f}\n" for t, alpha, m1, cm in TABLE)
CLEAN = HEADER + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def quoted(text):
    return re.sub(r"[^;\n]+", r'"\g<0>"', text).replace(";", ",")


def read(tmp_path, text, spec=SPEC, **options):
    path = tmp_path / "log.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_samples(spec, [path], LogOptions(**options))


SAME = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "decimal commas and thousands": GERMAN.replace(";48", ";48."),
    "quoted decimal commas": quoted(GERMAN),
    "quoted thousands": quoted(CLEAN.replace(",", ";").replace(";48", ";48@")).replace("@", ","),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "aligned with spaces": "  " + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n", 3) + "\n\n",
    "title": "Flight 12, run 3\n\n" + CLEAN,
    "title with CRLF and blank rows": ("Flight 12\n\n\n" + CLEAN).replace("\n", "\r\n"),
    "title with an inch mark": 'Props: 5" tri-blade\n' + CLEAN,
    "padded metadata": "2024,,,\nAircraft,X-1,,\nRate,100,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "units row": HEADER + "[s],[rad],[pwm],[-]\n" + BODY,
    "units above names": "#s,rad,pwm,-\n" + CLEAN,
    "date and time of day": "Day,UTC" + HEADER[1:] + re.sub(r"(?m)^0\.", "31.05.2024,0:00:00.", BODY),
    "units row with 1": HEADER + "s,rad,,1\n" + BODY,
    "groups above names": "clock,air,motors,air\n" + CLEAN,
    "case and spaces": " T , ALPHA , M1 , cm \n" + BODY.replace(",", " , "),
    "commented header": "# " + CLEAN + "# the end\n",
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "text column": "t,alpha,m1,Cm,note\n" + BODY.replace("\n", ',"gusty;\n 5, 6"\n'),
    "minus signs": CLEAN.replace("-", "\u2212"),
    "header again": CLEAN.replace("0.20,", HEADER + "0.20,"),
    "total row": CLEAN + "Total,0,1925460,40\n",
    "cut last line": CLEAN + "0.40,0.4",
    "times of day": HEADER + re.sub(r"(?m)^0\.", "00:00:00.", BODY),
    "dates": HEADER + re.sub(r"(?m)^0\.(\d+)", r"1970-01-01T01:00:00.\1+01:00", BODY),
}


@pytest.mark.parametrize("name", SAME)
def test_a_saved_file_gives_the_clean_numbers(tmp_path, name):
    samples = read(tmp_path, SAME[name])
    np.testing.assert_allclose(np.column_stack([samples.t, samples.x, samples.y]), TABLE, atol=1e-12)


REFUSED = {
    "no table": "",
    "column names, then rows": BODY,
    "header has 4 names but its rows have 7": GERMAN.replace(";", ","),
    "2 columns are named 'alpha'": CLEAN.replace("t,", "alpha,"),
    r"no channel 'alpha'; its channels are 't', 'aoa'.*--map alpha=": CLEAN.replace("alpha", "aoa"),
    r"such as '\(0.39\)' in data row 1": re.sub(r"-([\d.]+)", r"(\1)", CLEAN),
    "such as '1.0 Nm'": CLEAN.replace("1.0\n", "1.0 Nm\n"),
    "mixes decimal points and commas": GERMAN.replace("1,0\n", "1.0\n"),
    "'1,234' may hold.*--decimal": "alpha;m1;Cm\n1;1,234;2\n2;2,345;3\n",
    "not UTF-8.*--encoding": CLEAN.encode("utf-16"),
    "cannot convert 'kg' to 'rad'": CLEAN.replace("alpha", "alpha (kg)"),
    "'Cm' holds no numbers": CLEAN.replace("1.0\n", "n/a\n"),
    "lines without 4 cells: 10": CLEAN.replace(",1.0\n", "\n", 10),
    "workbook": b"PK\x03\x04",
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, REFUSED[message])


def test_options_settle_what_the_file_leaves_open(tmp_path):
    unclear = "alpha;m1;Cm\n1;1,234;2\n2;2,345;3\n"
    assert read(tmp_path, unclear, decimal=",").x[0, 1] == 1.234
    assert read(tmp_path, unclear, decimal=".").x[0, 1] == 1234
    for encoding in ("utf-16", "cp1252"):
        samples = read(tmp_path, CLEAN.replace("alpha", "alpha (°)").encode(encoding), encoding=encoding)
        np.testing.assert_allclose(samples.x[:, 0], np.radians(TABLE[:, 1]), atol=1e-12)


@pytest.mark.parametrize("days", [("2024-05-31", "2024-06-01"), ("01/02/2024", "01/03/2024"), ("", "")])
def test_units_above_the_names_and_a_flight_through_midnight(tmp_path, days):
    rows = f"{days[0]},23:59:59.5,90,1,2\n{days[1]},00:00:00.0,180,1,2\n"
    samples = read(tmp_path, "yyyy-mm-dd,hh:mm:ss,deg,us,-\nLcl Date,Lcl Time,alpha,m1,Cm\n" + rows)
    np.testing.assert_allclose([samples.t, samples.x[:, 0]], [[86_399.5, 86_400], [np.pi / 2, np.pi]])


def test_a_dash_in_the_row_of_units_leaves_the_headings_unit(tmp_path):
    samples = read(tmp_path, HEADER.replace("alpha", "alpha (deg)") + "-,-,-,-\n" + BODY)
    np.testing.assert_allclose(samples.x[:, 0], np.radians(TABLE[:, 1]), atol=1e-12)


def test_decimal_commas_that_first_appear_late_are_no_thousands(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_table, "BLOCK_CHARACTERS", 1024)
    samples = read(tmp_path, "alpha;m1;Cm\n" + "0;0;0\n" * 1000 + "0,5;1,234;0\n" * 1000)
    assert samples.x[-1].tolist() == [0.5, 1.234]


def test_a_garbled_line_costs_only_itself(tmp_path):
    text = b"alpha,m1,Cm\n" + b"0.5,1,2\n" * 40_000
    samples = read(tmp_path, text + b'0.5,"\x001x,2\n0.5,\xff\xfe7,2\n\xff\xfe\n' + text[12:])
    assert len(samples.x) == 80_000
    assert "data row 40,001" in " ".join(samples.readings[0].notes)


@pytest.mark.parametrize("missing", ["", "NaN", "n/a", "#DIV/0!", "inf", "1e200"])
def test_a_row_with_a_missing_value_is_left_out_and_counted(tmp_path, missing):
    samples = read(tmp_path, CLEAN.replace("48007", missing))
    np.testing.assert_allclose(samples.x, np.delete(TABLE, 1, 0)[:, 1:3], atol=1e-12)
    assert +samples.readings[0].left_out == {"no value of m1": 1}


def test_names_that_differ_only_in_case_never_share_a_column(tmp_path):
    spec = read_spec({"inputs": {"alpha": {"range": [-1, 1]}}, "outputs": {"Cm": "alpha", "CM": "alpha"}})
    with pytest.raises(InputError, match="'Cm' and 'CM' both match"):
        read(tmp_path, CLEAN, spec)
