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


@pytest.mark.parametrize("line", ["  default:\xa0some/model", "\xa0\xa0default: some/model"])
def test_a_no_break_space_from_a_web_page_is_not_read_as_a_letter(home, line):
    (home.path / "config.yaml").write_text(f"model:\n{line}\n", encoding="utf-8")
    with pytest.raises(HermesError, match="line 2: it has a no-break space"):
        home.profile().config.get()
