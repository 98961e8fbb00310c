import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kriglet.errors import KrigletError, collect_notices
from kriglet.io.points import read_points, read_table

pytestmark = pytest.mark.filterwarnings("ignore::kriglet.errors.KrigletWarning")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, value="zinc", **options):
        path = tmp_path / "samples.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_points(path, value, **options)

    return write_and_read


SPELLINGS = {
    "plain": ("x,y,zinc\n1,2,3.5\n4,5,6\n", [2, 3]),
    "semicolons": ("x;y;zinc\r\n1;2;3,5\r\n4;5;6", [2, 3]),
    "tabs": ("x\ty\tzinc\r1\t2\t3,5\r4\t5\t6\r", [2, 3]),
    "bars": ("x | y | zinc\n1 | 2 | 3.5\n4 | 5 | 6\n", [2, 3]),
    "aligned": ("  X    Y   ZINC\n  1    2    3,5\n  4    5      6\n", [2, 3]),
    "aligned phrases": ("site name  x  y  zinc\nOld Mill   1  2  3.5\nFord       4  5  6\n", [2, 3]),
    "commented header": ("# x y zinc\n1 2 3.5\n4 5 6\n", [2, 3]),
    "quoted decimal commas": ('"x","y"," Zinc "\n1, 2, "3,5"\n4, 5, 6\n', [2, 3]),
    "titles": ("Survey, 2024, by x and y\nzinc\n\nx;y;zinc\n1;2;3,5\n4;5;6\n", [5, 6]),
    "title that names the columns": ("zinc by x y\nx y zinc\n1 2 3.5\n4 5 6\n", [3, 4]),
    "separator line": ("sep=;\nx;y;zinc\n1;2;3,5\n4;5;6\n", [3, 4]),
    "units": ("x,y,zinc\nm,m,mg/kg\n1,2,3.5\n4,5,6\n", [3, 4]),
    "empty rows": ("\nx,y,zinc\n\n1,2,3.5\n,,\n  \n4,5,6\n\n", [4, 7]),
    "notes": ("x,y,zinc\n1,2,3.5\n# lost,7,8\n4,5,6\nSource: the lab\nChecked,,\n", [2, 4]),
    "totals": ("site,x,y,zinc\nA,1,2,3.5\nB,4,5,6\nTotal,5,7,9.5\n", [2, 3]),
    "two files joined": ("x,y,zinc\n1,2,3.5\nx,y,zinc\n4,5,6\n", [2, 4]),
    "rows end in a separator": ("x,y,zinc\n1,2,3.5,\n4,5,6,\n", [2, 3]),
    "header ends in a separator": ("x,y,zinc,\n1,2,3.5\n4,5,6\n", [2, 3]),
    "cells of several lines": ('x,y,zinc,"field\nnote"\n1,2,3.5,"wet\nclay"\n4,5,6,dry\n', [3, 5]),
    "R write.table": ('"x" "y" "zinc"\n"1" 1 2 3.5\n"2" 4 5 6\n', [2, 3]),
    "R row numbers": ("X,x,y,zinc\n8,1,2,3.5\n9,4,5,6\n", [2, 3]),
    "GSLIB": ("Title\n3\nXlocation\nYlocation\nzinc\n 1 2 3.5\n 4 5 .6D+01\n", [6, 7]),
}


@pytest.mark.parametrize(("text", "lines"), SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_give_the_same_samples_and_their_lines(read, text, lines):
    samples = read(text)
    assert samples.get_coordinates().to_numpy().tolist() == [[1, 2], [4, 5]]
    assert samples["zinc"].tolist() == [3.5, 6]
    assert samples.index.tolist() == lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(read, encoding):
    samples = read("x;y;Höhe;site\n1;2;3,5;Peña\n4;5;6;Café Müller\n".encode(encoding), "höhe")
    assert samples["site"].tolist() == ["Peña", "Café Müller"]


def test_a_named_encoding_is_obeyed(read):
    content = "x,y,zinc,site\n1,2,3,Łódź\n".encode("cp1250")
    assert read(content, encoding="cp1250")["site"].item() == "Łódź"
    with pytest.raises(KrigletError, match="encoding='utf-8'"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,zinc\n1,2,3\n4,5,6,5\n7,8,9\n", "Line 3 has 4 cells where the header has 3"),
        ("x,y,zinc\n1,2,3,5\n4,5,6,5\n", "Line 2 has 4 cells"),
        ("x,y,zinc,note\n1,2,3,a\n1,2,3,b\n4,5,6,5,\n", "Line 4 has 5 cells"),
        ("x y lead zinc\n1 2 3 4\n5 6   8\n", "Line 3 has 3 cells"),
        ('x,y,zinc,note\n1,2,3,"a\n4,5,6,b\n7,8,9,c\n', "Line 2 opens a quote"),
        ("x,y,zinc,zinc\n1,2,3,4\n", "More than one column is named 'zinc'"),
        ("x,y,zink\n1,2,3\n", "Did you mean 'zink'"),
        ("a,b,zinc\n1,2,3\n", "x= and y="),
        ("x,y,zinc\n1,2,3\n4,5,6O\n", "'6O' on line 3"),
        ("x;y;zinc\n1;2;3.5\n1;2;4.5\n4;5;6,5\n", "'6,5' on line 4"),
        ("x,y,zinc\n", "no rows"),
        ("\n\n", "is empty"),
        ("\n,", "is empty"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(KrigletError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("cells", "other", "expected"),
    [
        (["1,234", "0,5"], "7", [1.234, 0.5]),
        (["1,234", "1,234.5"], "7", [1234, 1234.5]),
        (["1.234", "1.234,5"], "7", [1234, 1234.5]),
        (["1,234", "2"], "7,5", [1.234, 2]),
        (["1,234", "2"], "7.5", [1234, 2]),
        (["1 234,5", "−1\xa0000"], "7", [1234.5, -1000]),
        (["1'234.5", "+1E-2"], "7", [1234.5, 0.01]),
    ],
)
def test_cells_settle_the_decimal_mark(read, cells, other, expected):
    text = "x;y;zinc\n" + "".join(f"{other};2;{cell}\n" for cell in cells)
    assert read(text)["zinc"].tolist() == expected


def test_an_unsettled_decimal_mark_is_asked_for(read):
    text = "x;y;zinc\n1;2;7\n4;5;1,234\n"
    with pytest.raises(KrigletError, match=r"'1,234' on line 3.*--decimal"):
        read(text)
    assert [read(text, decimal=mark)["zinc"][3] for mark in ",."] == [1.234, 1234]


def test_other_columns_are_numbers_only_when_plainly_so(read):
    samples = read("x;y;zinc;dist;soil;code;lead\n1;2;3;0,5;1;007;<1\n4;5;6;NA;2;012;4\n")
    np.testing.assert_array_equal(samples["dist"], [0.5, np.nan])
    assert samples["soil"].dtype == np.int64
    assert (samples["code"].tolist(), samples["lead"].tolist()) == (["007", "012"], ["<1", "4"])


def test_floats_round_trip_exactly(read):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(500, 3)) * 10.0 ** rng.integers(-9, 9, (500, 3)), columns=["x", "y", "zinc"])
    for options in ({}, {"sep": ";", "decimal": ","}):
        np.testing.assert_array_equal(read(table.to_csv(index=False, **options))[["x", "y", "zinc"]], table)


def test_a_file_without_a_header_has_numbered_columns(read):
    assert read("1 2 3\n4 5 6\n", "column3", x="column1", y="column2")["column3"].tolist() == [3, 6]


def test_read_table_needs_no_coordinates_and_unpacks_gzip(tmp_path):
    path = tmp_path / "table.csv.gz"
    path.write_bytes(gzip.compress(b"Results\nsite;depth\nA;1,5\nB;\n"))
    table = read_table(path)
    assert table["site"].to_dict() == {3: "A", 4: "B"}
    np.testing.assert_array_equal(table["depth"], [1.5, np.nan])


PIECES = [*",,;;\t\n\n\n \"'#.-<°\0é", "x", "y", "zinc", "lon", "lat", "1", "2.5", "1,234", "NA", "-9999", "1e999"]


@settings(max_examples=250)
@given(
    start=st.sampled_from(["", "x,y,zinc\n1,2,3\n", "lon;lat;zinc;n\n1;2;3;4\n", "x y zinc\n", "t\n3\nx\ny\nzinc\n"]),
    rest=st.lists(st.sampled_from(PIECES), max_size=30).map(lambda pieces: "".join(pieces).encode()) | st.binary(),
    suffix=st.sampled_from([".csv"] * 12 + [".xlsx", ".rds", ".gpkg", ".zip", ".parquet"]),
)
def test_any_input_gives_finite_samples_or_a_refusal(tmp_path, start, rest, suffix):
    path = tmp_path / f"fuzz{suffix}"
    path.write_bytes(start.encode() + rest)
    try:
        with collect_notices():
            samples = read_points(path, "zinc")
    except KrigletError as refusal:
        assert "Traceback" not in str(refusal)
    else:
        assert np.isfinite(np.column_stack([samples.get_coordinates(), samples["zinc"]])).all()
