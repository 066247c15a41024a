import csv
from datetime import date

import numpy as np
import openpyxl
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


@pytest.mark.parametrize(("encoding", "delimiter"), [("cp1252", ";"), ("utf-16", "\t"), ("utf-8", ",")])
def test_excels_encodings_read_alike(tmp_path, encoding, delimiter):
    sheet = table(tmp_path, f"scan{delimiter}Axial (µm)\r\nMüller €.png{delimiter}4\r\n".encode(encoding))
    assert (sheet.texts("scan")[0], sheet.numbers("axial_um")[0]) == ("Müller €.png", 4)


def test_a_workbook_is_read_from_the_sheet_that_has_the_header(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on each scan"])
    sheet = workbook.create_sheet()
    for row in (["Study"], [], ["Scan", "x", "visit"], ["007", 3.87, date(2024, 2, 1)], [], [12]):
        sheet.append(row)
    workbook.save(tmp_path / "t.xlsx")
    read = read_table(tmp_path / "t.xlsx", ["scan"])
    assert [read.texts(name) for name in read.header] == [("007", "12"), ("3.87", ""), ("2024-02-01", "")]
    assert list(read.lines) == [4, 6]


def test_a_damaged_or_huge_workbook_is_refused(tmp_path, monkeypatch):
    (tmp_path / "t.xlsx").write_text("scan\na")
    with pytest.raises(InputError, match=r"t\.xlsx: it is damaged"):
        read_table(tmp_path / "t.xlsx", ["scan"])
    openpyxl.Workbook().save(tmp_path / "t.xlsx")
    monkeypatch.setattr("octframe.io.tablefiles.MAX_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(tmp_path / "t.xlsx", ["scan"])


def test_a_comma_between_tabs_is_a_decimal_mark_only_if_it_cannot_mark_thousands(tmp_path):
    sheet = table(tmp_path, "scan\tcount\tage\taxial\na\t1,024\t61,5\t3,872\n")
    assert [sheet.with_points(name)[0] for name in ("count", "age")] == ["1,024", "61.5"]
    assert sheet.numbers("axial", most=25) == [3.872]


def test_only_a_table_beyond_ascii_gets_the_mark_that_excel_needs(tmp_path):
    for last, start in (("b", b"x\r\n"), ("é", b"\xef\xbb\xbfx\r\n")):
        write_table(tmp_path / "t.csv", ["x"], [["a"]] * 1500 + [[last]])
        assert (tmp_path / "t.csv").read_bytes() == start + b"a\r\n" * 1500 + f"{last}\r\n".encode()
