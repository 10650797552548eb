import pytest

from hermes.cli import format_table


def test_columns_are_as_wide_as_their_widest_cell():
    rows = [("NAME", "COUNT", "NOTE"), ("a long name", 7, ""), ("b", 1200, "new")]
    assert format_table(rows, right=[1]).splitlines() == [
        "NAME         COUNT  NOTE",
        "a long name      7",
        "b             1200  new",
    ]


def test_no_rows_give_no_text():
    assert format_table([]) == ""


def test_rows_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="shorter"):
        format_table([("a", "b"), ("c",)])
