import pytest

from octframe import InputError
from octframe.io.visits import read_visits


def order(*cells):
    return [visit.name for visit in sorted(set(read_visits(("s", cell) for cell in cells).values()))]


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-03-25", "2024-02-01 09:30:00", "2024/2/1"),
        ("25.03.2024", "01.02.2024"),
        ("3/25/24", "2/1/24", "NA"),
        ("25-Mar-24", "Feb 1, 2024", "1 February 2024"),
        ("20240325", "20240201"),
    ],
)
def test_dates_read_alike(cells):
    assert order(*cells) == ["2024-02-01", "2024-03-25"]


@pytest.mark.parametrize(
    "ordered",
    [
        ("2", "10"),
        ("0,5", "0,75", "1"),
        ("Baseline", "V2", "V10"),
        ("screening", "week 12", "6 months", "1y"),
    ],
)
def test_labels_that_count_have_their_order(ordered):
    assert order(*reversed(ordered)) == list(ordered)


def test_other_labels_are_in_the_order_of_each_subjects_rows():
    visits = read_visits([("a", "during"), ("a", "post"), ("b", "pre"), ("b", "During")])
    assert visits["pre"] < visits["during"] == visits["During"] < visits["post"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", "01/02/2024"), ("a", "03/04/2025")], "could be 2024-02-01 or 2024-01-02"),
        ([("a", "13/02/2024"), ("a", "02/14/2025")], "not a date like the others"),
        ([("a", "2024-02-30")], "not a date"),
        ([("a", "baseline"), ("a", "2024-02-01")], "'baseline' is not a date"),
        ([("a", "pre"), ("a", "post"), ("b", "post"), ("b", "pre")], "listed in both orders"),
    ],
)
def test_an_unclear_order_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        read_visits(rows)
