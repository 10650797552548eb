import pytest

from hermes import ModelChoice

HERE = {"base_url": "http://localhost:1", "api_key": "a"}


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (ModelChoice("custom", "m", HERE | {"api_key": "b"}), True),
        (ModelChoice("custom", "m", HERE | {"base_url": "http://localhost:2"}), False),
        (ModelChoice("custom", "n", HERE), False),
        (ModelChoice("ollama", "m", HERE), False),
    ],
)
def test_a_model_is_the_same_with_another_key_but_not_at_another_address(other, expected):
    assert ModelChoice("custom", "m", HERE).is_same_model(other) is expected
