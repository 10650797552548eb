import random

import pytest

from hermes_builtins.lib.durations import DAY, HOUR, WEEK, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("45s", 45),
        (" 30 M ", 1800),
        ("1.5 hrs", 5400),
        ("1h30m", 5400),
        ("an hour, and 5 minutes", 3900),
        ("2 weeks", 14 * DAY),
        ("3mo", 90 * DAY),
        ("a year", 365 * DAY),
    ],
)
def test_spellings(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "d", "90", "5ms", "-1h", "1h soon", "1,5h", "9" * 30 + "y", "1h " * 100])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match=r"duration|too long"):
        parse_duration(text)


def test_a_bare_number_counts_in_the_default_unit():
    assert parse_duration("90", default_unit=DAY) == 90 * DAY


@pytest.mark.parametrize("text", ["3m", "1d 30m", "1 month"])
def test_units_out_of_bounds_are_refused(text):
    with pytest.raises(ValueError, match="unit"):
        parse_duration(text, min_unit=HOUR, max_unit=WEEK)


def test_parts_add_up():
    chance = random.Random(1)
    units = {"s": 1, "min": 60, "hours": HOUR, "d": DAY, "w": WEEK}
    for _ in range(200):
        counts = {name: chance.randrange(1000) for name in chance.sample(list(units), chance.randint(1, 4))}
        separator = chance.choice(["", " ", ", ", " and "])
        text = separator.join(f"{count}{chance.choice(['', ' '])}{name}" for name, count in counts.items())
        assert parse_duration(text) == sum(count * units[name] for name, count in counts.items())
