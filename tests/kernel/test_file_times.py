import pytest

from hermes.files import is_settled

SECOND = 10**9


@pytest.mark.parametrize(
    ("stamp", "age", "expected"),
    [(1234, 0.004, False), (1234, 0.1, True), (1234, -5, False), (0, 1.9, False), (0, 4, True)],
)
def test_a_time_in_whole_seconds_takes_longer_to_settle(stamp, age, expected):
    stamp += 1_700_000_000 * SECOND
    assert is_settled(stamp, stamp + int(age * SECOND)) is expected
