import re

import pytest

from hermes_builtins.admin.from_original.missing_commands import INSTEAD

pytestmark = pytest.mark.usefixtures("in_process")

# What `hermes --help` lists in the original's 0.19.0.
THE_ORIGINALS = (
    "chat model moa fallback secrets migrate gateway proxy lsp setup postinstall whatsapp whatsapp-cloud slack send "
    "login logout auth status cron webhook portal kanban project hooks doctor security dump debug backup checkpoints "
    "import config console pairing skills bundles plugins curator pets journey learning memory-graph memory tools "
    "computer-use mcp sessions insights claw version update uninstall acp profile completion dashboard serve desktop "
    "gui logs prompt-size"
)


def test_each_command_of_the_original_is_here_or_is_explained(home):
    profile = home.profile()
    ours = {name for _, offered in profile.hooks.declared("commands", profile=profile) for name in offered}
    assert set(THE_ORIGINALS.split()) - ours == set(INSTEAD)


def test_a_user_is_told_what_to_use_and_only_a_typo_gets_a_guess(home):
    ran = home.run("curator", "status")
    assert ran.returncode == 2 and "`hermes learning`" in ran.stderr and "Did you mean" not in ran.stderr
    assert "Did you mean doctor?" in home.run("docter").stderr


def test_every_advised_command_exists(home):
    advised = set(re.findall(r"`hermes ([^`]+)`", " ".join(INSTEAD.values())))
    assert len(advised) > 15
    assert [command for command in advised if home.run(*command.split(), "--help").returncode] == []
