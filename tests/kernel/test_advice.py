"""A command that Hermes advises must act on the profile that the user is working with."""

import ast
import json
import re
import sys

import pytest

from hermes import HermesError, Profile, ProviderError, Record, TurnEnded
from hermes.cli import for_profile
from hermes.testing import call
from hermes_builtins.frontends.terminal_chat.live.transcript import Transcript
from hermes_builtins.lib.service_log import log_notices
from hermes_builtins.slash.api import run_slash
from tests.helpers import invoke, lay_out
from tests.test_layout import sources


@pytest.mark.parametrize(
    ("advice", "expected"),
    [
        ("Run `hermes config set KEY`.", "Run `hermes -p work config set KEY`."),
        ("hermes doctor, or hermes setup", "hermes -p work doctor, or hermes -p work setup"),
        ("Chat with `hermes`.", "Chat with `hermes -p work`."),
        ("To go on: hermes --tui -r 1", "To go on: hermes -p work --tui -r 1"),
        ("Run `hermes -p other doctor`.", None),
        ("Run `hermes --profile other doctor`.", None),
        ("Run `uv tool list hermes`.", None),
        ("The catalog hermes lists no plugin.", None),
        ("Put it in `~/.hermes`, or in the ~/.hermes config file.", None),
    ],
)
def test_only_commands_get_the_profiles_name(home, advice, expected):
    assert for_profile(Profile(home.path / "profiles/work", environ={}), advice) == (expected or advice)
    assert for_profile(home.profile(), advice) == advice


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("name", ["work", "default"])
@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("doctor --offline", "Fix: hermes -p work "),
        ("-z hello", "`hermes -p work config set"),
        ("cron run absent", "`hermes -p work cron list"),
        ("cron create 2h --message Tea", "`hermes -p work gateway run`"),
        ("gateway status", "`hermes -p work gateway start`"),
        ("config set terminal.timeout", "hermes -p work config set terminal.timeout VALUE"),
        ("cron list", "`hermes -p work cron create`"),
        ("sessions list", "`hermes -p work`"),
        ("plugins list", "`hermes -p work plugins install`"),
        ("skills tap list", "hermes -p work skills tap add"),
        ("mcp list", "`hermes -p work mcp add`"),
        ("fallback list", "`hermes -p work fallback add"),
    ],
)
def test_errors_and_next_steps_name_the_profile(home, name, command, advice):
    config = "model: {provider: openrouter, default: m}"
    lay_out(home.path, {"config.yaml": config, "profiles/work/config.yaml": config, "active_profile": "work\n"})
    ran = home.run("-p", name, *command.split())
    assert advice.replace("-p work", f"-p {name}") in ran.stdout + ran.stderr
    assert "`hermes " not in (ran.stdout + ran.stderr).replace(f"`hermes -p {name}", "")


@pytest.mark.usefixtures("in_process")
def test_a_failed_run_goes_on_with_the_command_that_it_advises(home, endpoint):
    lay_out(home.path, {"profiles/work/config.yaml": json.dumps({"model": endpoint.config})})
    endpoint.script(ProviderError("No.", status=400), "Hello.")
    failed = home.run("-p", "work", "-z", "hello")
    advised = failed.stderr.partition("To go on: hermes ")[2].split()
    assert home.run(*advised, "-z", "again").stdout == "Hello.\n"


async def test_the_chat_names_the_profile_in_a_failed_turn_and_a_failed_command(home, open_session):
    lay_out(home.path, {"profiles/work/config.yaml": "", "active_profile": "work"})
    session = await open_session()
    failed = Record(1, 0, TurnEnded("failed", reason="Run `hermes doctor`."))
    [notice] = Transcript(session.profile).read(failed)
    assert "`hermes -p default doctor`" in notice.text
    with pytest.raises(HermesError, match="`hermes -p default cron list"):
        await run_slash(session, "/cron pause absent")


def test_the_default_profile_is_named_only_while_another_is_active(home):
    assert home.profile().command == "hermes"
    assert Profile(home.path, environ={"HERMES_HOME": str(home.path / "profiles/work")}).command == "hermes -p default"
    lay_out(home.path, {"active_profile": "Default\r\n"})
    assert home.profile().command == "hermes"
    (home.path / "active_profile").write_bytes(b"\xff\xfe\xff")
    assert home.profile().command == "hermes -p default"


def test_no_advice_is_printed_as_it_stands():
    """Errors and `profile.notify` get the name where they are shown. What is printed directly must bring it along."""
    printing = re.compile(r"say|warn|click\.echo|.*session\.notify")
    # Left out are commands that act on no one profile, and those that an author hands on to other people.
    bare = re.compile(r"(`|: |  )hermes(`| (?!-p|profile |extras |plugins hooks|skills install)[a-z-])")
    found = {
        module
        for module, source in sources()
        if bare.search(source)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and printing.fullmatch(ast.unparse(node.func))
        if bare.search(ast.unparse(node)) and "for_profile" not in ast.unparse(node)
    }
    assert not found


@pytest.mark.parametrize(
    ("typed", "guess"),
    [
        ("plugins uninstall", "remove"),
        ("plugins unistall", "remove"),
        ("plugins instal", "install"),
        ("profile uninstall", "delete"),
        ("profile remove", "delete"),
        ("sessions rm", "delete"),
        ("cron delete", "remove"),
        ("skills tap delete", "remove"),
        ("kanban delete", None),
        ("extras uninstall", None),
        ("mcp logout", None),
        ("install", None),
        ("untrust", None),
    ],
)
def test_a_guessed_command_never_does_the_opposite(home, typed, guess):
    result = invoke(home, *typed.split())
    assert result.exit_code == 2 and re.findall(r"Did you mean (.*)\?", result.output) == ([guess] if guess else [])


async def test_a_notice_that_quotes_the_model_keeps_its_words_in_a_services_log(home, model, open_session, capsys):
    lay_out(home.path, {"profiles/work/config.yaml": "", "active_profile": "work"})
    entry = "Runs hermes doctor, and docker logs hermes -f"
    model.script(call("memory", action="add", target="user", content=entry), "Noted.")
    session = await open_session()
    log_notices(session.profile)
    await session.send("Remember it.")
    assert entry in capsys.readouterr().err


def test_advice_keeps_the_name_that_tells_this_program_from_the_original(home, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["/usr/bin/hermes-kernel"])
    advice = "Run `hermes doctor`, or `hermes -p other doctor`."
    assert for_profile(home.profile(), advice) == advice.replace("hermes", "hermes-kernel")
    assert Profile(home.path / "profiles/work", environ=home.environ).command == "hermes-kernel -p work"
