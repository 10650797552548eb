"""A small version of tests/soak/fuzz.py."""

import pytest

from hermes import HermesError
from tests.soak import fuzz


@pytest.mark.parametrize("seeds", [range(100), pytest.param(range(100, 800), marks=pytest.mark.slow)], ids=str)
@pytest.mark.parametrize("name", fuzz.CHECKS)
def test_parsers_keep_their_promises_on_any_input(tmp_path, name, seeds):
    outcomes = fuzz.run(tmp_path, name, seeds)
    assert outcomes.total() - outcomes["refused"] - outcomes["asks"] > len(seeds) / 5, "too few inputs got far"


def test_a_tagged_number_with_no_digits_is_refused(home):
    (home.path / "config.yaml").write_text("a: !!int \n")
    with pytest.raises(HermesError, match="is not valid YAML"):
        home.profile().config.get()
