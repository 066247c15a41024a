import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octframe import InputError, read_table
from octframe.io.tables import MAX_COLUMNS, write_table


def table(tmp_path, content, **options):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / "t.csv", ("scan",), **options)


@pytest.mark.parametrize(
    "content",
    [
        "scan,axial_um\na,3.87\nb,\n",
        "\ufeffscan,axial_um\r\na,3.87\r\nb,NA",
        "scan;axial_um\ra;3,87\rb;\r",
        "sep=;\nScan;Axial (µm);;\na;3,87;;\n;;;\nb;#N/A;;\n",
        "My study, by scan and eye\n\n SCAN \t axial um\n a \t 387e-2 \n\nb\tnan\n",
        ',"axial_um","scan"\n0,"3,87","a"\n1,"","b"\n',
    ],
)
def test_tables_as_people_save_them_read_alike(tmp_path, content):
    sheet = table(tmp_path, content)
    assert list(sheet.texts("scan")) == ["a", "b"]
    np.testing.assert_array_equal(sheet.numbers("axial_um"), [3.87, np.nan])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column 'scan'"),
        ("scan,x\n", "no rows"),
        ("scan,x,X\na,1,2\n", r":1: there are two columns"),
        ("scan,x\na,3,87\n", r":2: the row has 3 cells"),
        ("scan,x\na\n", r":2: the row has 1 cells"),
        ('scan,x\n"a,1\nb,2\n', r":2: .*quotes"),
        ('scan,x\n\na,"1,024"\n', r":3: .*decimals or thousands"),
        ("scan;x\na;1.024\nb;3,5\n", r":3: .*decimals or thousands"),
        ('scan,x\n"two\nlines",1\nb,4 um\n', r":4: x is '4 um'"),
        ("scan,x\na,inf\n", "x is 'inf'"),
        ("scan\tx\na\t1,024\n", r":2: .*decimals or thousands"),
        ("scan" + ",x" * MAX_COLUMNS, "limit of 1000 columns"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, content).numbers("x")


def test_short_rows_are_filled_where_allowed(tmp_path):
    assert list(table(tmp_path, "scan,x\na\nb,2\n", short_rows=True).texts("x")) == ["", "2"]


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    row = ["=1+1", " @cmd", "-2+3", "-2.5", -2.5, np.float32(0.1), np.nan, None, 7]
    write_table(tmp_path / "t.csv", ["=a"], [row])
    with (tmp_path / "t.csv").open(newline="") as file:
        written = list(csv.reader(file))
    assert written == [["'=a"], ["'=1+1", "' @cmd", "'-2+3", "-2.5", "-2.5", "0.1", "", "", "7"]]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text('ab=+-@,;"\n é', min_size=1).map(str.strip).filter(bool), min_size=1, max_size=4))
def test_text_comes_back_as_written(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    write_table(path, ["scan", "x"], ([text, 1] for text in texts))
    assert list(read_table(path, ("scan",)).texts("scan")) == texts


def test_a_failed_write_leaves_the_old_table(tmp_path):
    write_table(tmp_path / "t.csv", ["x"], [[1]])
    with pytest.raises(ZeroDivisionError):
        write_table(tmp_path / "t.csv", ["x"], ([1 / n] for n in (1, 0)))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["x\n1\n"]
