"""A store with a page that is zeroed, scrambled, cut off or off by a byte: commands, then `hermes recover`."""

from collections import Counter
from random import Random

import pytest

from hermes.testing import ScriptedModel
from tests.helpers import invoke

PAGE = 4096


def damaged(chance, data):
    start = chance.randrange(len(data) // PAGE) * PAGE
    if (way := chance.choice(["zeros", "noise", "cut", "byte"])) == "cut":
        return data[: max(start, PAGE)]
    if way == "byte":
        start = chance.choice([at for at in range(len(data)) if data.startswith(b'"text":', at)])
    filling = {"zeros": bytes(PAGE), "noise": chance.randbytes(PAGE), "byte": chance.choice([b"\xff", b"x"])}[way]
    return data[:start] + filling + data[start + len(filling) :]


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 20), marks=pytest.mark.slow)], ids=str)
def test_any_damage_is_named_and_then_recovered(home, seeds):
    for word in ("quince", "medlar", "damson"):
        home.send(word, scripted=ScriptedModel(f"{word} " * 1500))
    commands = [["sessions", "list"], ["sessions", "search", "medlar"], ["sessions", "export", "-"]]
    invoke(home, *commands[1])
    file, outcomes = home.path / "sessions/state.db", Counter()
    whole = file.read_bytes()
    for seed in seeds:
        for old in file.parent.glob("state*"):
            old.unlink()
        file.write_bytes(data := damaged(Random(seed), whole))
        errors = [str(result.exception) for command in commands if (result := invoke(home, *command)).exception]
        assert all("hermes recover" in error and len(error) < 500 for error in errors), (seed, errors)
        recovered = invoke(home, "recover")
        assert not recovered.exception and not (errors and "not damaged" in recovered.output), (seed, errors)
        assert data in [each.read_bytes() for each in file.parent.glob("state*.db")], seed
        results = [invoke(home, *command) for command in commands]
        assert not any(result.exception for result in results), seed
        outcomes.update(noticed=bool(errors), saved=len(results[-1].stdout.splitlines()))
    assert outcomes["noticed"] and outcomes["saved"] > len(seeds), outcomes
    print(outcomes)
