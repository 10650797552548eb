"""A command that Hermes advises must act on the profile that the user is working with."""

import pytest

from hermes import Profile
from hermes.cli import for_profile
from tests.helpers import lay_out


@pytest.mark.parametrize(
    ("advice", "expected"),
    [
        ("Run `hermes config set KEY`.", "Run `hermes -p work config set KEY`."),
        ("hermes doctor, or hermes setup", "hermes -p work doctor, or hermes -p work setup"),
        ("Chat with `hermes`.", "Chat with `hermes -p work`."),
        ("Run `hermes -p other doctor`.", None),
        ("The catalog hermes lists no plugin.", None),
        ("Put it in `~/.hermes`, or in the ~/.hermes config file.", None),
    ],
)
def test_only_commands_get_the_profiles_name(home, advice, expected):
    assert for_profile(Profile(home.path / "profiles/work", environ={}), advice) == (expected or advice)
    assert for_profile(home.profile(), advice) == advice


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("doctor --offline", "Fix: hermes -p work "),
        ("-z hello", "`hermes -p work config set"),
        ("cron run absent", "`hermes -p work cron list"),
        ("cron create 2h --message Tea", "`hermes -p work gateway run`"),
        ("gateway status", "`hermes -p work gateway start`"),
    ],
)
def test_errors_and_next_steps_name_the_profile(home, command, advice):
    lay_out(home.path, {"profiles/work/config.yaml": "model: {provider: openrouter, default: m}"})
    ran = home.run("-p", "work", *command.split())
    assert advice in ran.stdout + ran.stderr
    assert "`hermes " not in (ran.stdout + ran.stderr).replace("`hermes -p work", "")
