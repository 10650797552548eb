"""A guard that is written so that it would be ignored stops the run."""

import random

import pytest

from hermes import HermesError
from hermes.config import Draft
from hermes_builtins.admin.config.misplaced import GUARDING, misplaced_guards
from hermes_builtins.admin.config.outline import outline_of
from tests.helpers import invoke, lay_out

MISTAKES = [
    ("sandbox.network: false", 1, "`network:` under `sandbox:`"),
    ("sandbox:\n  enabled: true\nsandbox.network: false", 3, "cannot hold dots"),
    ("sandbox.netwrok: false", 1, "`network:` under `sandbox:`"),
    ("sandbox:\nnetwork: false", 2, "`network:` under `sandbox:`"),
    ("sandbox:\n  enabled: true\nnetwork: false", 3, "`network:` under `sandbox:`"),
    ("timezone: UTC\nnetwork: false", 2, "`network:` under `sandbox:`"),
    ("terminal:\n  timeout: 5\n  sandbox:\n    network: false", 4, "`network:` under `sandbox:`"),
    ("sandbox:\n  netwrok: false", 2, "mean sandbox.network?"),
    ("sandbox:\n  Network: false", 2, "mean sandbox.network?"),
    ("sandbox:\n  offline: true", 2, "There are: "),
    ("Sandbox:\n  network: false", 2, "mean sandbox.network?"),
    ("sanbdox:\n  network: false", 2, "mean sandbox.network?"),
    ("approvals.mode: manual", 1, "`mode:` under `approvals:`"),
    ("approvals:\n  mode: manual\ndeny:\n- git push*", 3, "`deny:` under `approvals:`"),
    ("approval:\n  deny: [rm]", 2, "mean approvals.deny?"),
    ("approvals:\n  denied: [rm]", 2, "mean approvals.deny?"),
    ("security:\n  website_blocklist:\n    enabled: true\n  domains: [a.example]", 4, "under `website_blocklist:`"),
    ("security:\nwebsite_blocklist:\n  enabled: true", 3, "`website_blocklist:` under `security:`"),
    ("security:\n  website_blocklist.enabled: true", 2, "cannot hold dots"),
    ("security:\n  website_blacklist:\n    domains: [a.example]", 3, "mean security.website_blocklist.domains?"),
    ("telegram.allowed_users: [1]", 1, "`allowed_users:` under `telegram:`"),
    ("telegram:\n  allowed_user: [1]", 2, "mean telegram.allowed_users?"),
    ("platforms:\n  telegram:\n  allowed_users: [1]", 3, "`allowed_users:` under `telegram:` under `platforms:`"),
    ("platforms:\n  discord:\n    allowed-channels: [1]", 3, "mean platforms.discord.allowed_channels?"),
    ("gateway:\nowners: ['telegram:1']", 2, "`owners:` under `gateway:`"),
    ("terminal:\ntimeout: 5\nbackend: docker", 3, "`backend:` under `terminal:`"),
    ("spending.per_day: 5", 1, "`per_day:` under `spending:`"),
    ("memory:\n  write_aproval: true", 2, "mean memory.write_approval?"),
]
THE_ORIGINALS = """
sandbox: {network: false}
network: {force_ipv4: false}
approvals: {mode: manual, timeout: 60, cron_mode: deny, mcp_reload_confirm: true, destructive_slash_confirm: true}
security:
  redact_secrets: true
  tirith_enabled: true
  tirith_fail_open: true
  tirith_path: tirith
  tirith_timeout: 5
  allow_lazy_installs: true
  acked_advisories: [a]
  website_blocklist: {enabled: false, domains: [], shared_files: [a.txt]}
toolsets: [hermes-cli]
timeout: 30
updates: {pre_update_backup: false}
discord: {auto_thread: true, allowed_roles: [1], thread_require_mention: false}
telegram: {group_allowed_users: [1], allowed_topics: [2]}
a_plugin: {sandbox: {enabled: false}, mode: fast}
plugins: {entries: {a_plugin: {security: {private_hosts: [a]}}}}
mcp_servers: {sandbox.network: {command: x, enabled: false}}
"""


@pytest.mark.parametrize(("text", "line", "advice"), MISTAKES)
def test_the_run_stops_and_names_the_line(home, text, line, advice):
    lay_out(home.path, {"config.yaml": text})
    with pytest.raises(HermesError) as stopped:
        home.send("Hi")
    checked = invoke(home, "config", "check")
    for error in (str(stopped.value), str(checked.exception)):
        assert f"config.yaml, line {line}: " in error and advice in error
    assert "valid" not in checked.stdout


def test_other_programs_keys_stop_nothing(home):
    lay_out(home.path, {"config.yaml": THE_ORIGINALS})
    assert home.profile().problems() == []


def test_an_unknown_key_among_guards_is_not_called_valid(home):
    lay_out(home.path, {"config.yaml": "approvals:\n  never: [rm]"})
    said = invoke(home, "config", "check").output
    assert "line 2: no plugin reads approvals.never" in said and "valid" not in said


def test_the_mistake_cannot_be_saved_and_can_be_mended_by_command(home):
    assert "sandbox.network" in str(invoke(home, "config", "set", "sandbox.netwrok", "false").exception)
    lay_out(home.path, {"config.yaml": "sandbox.network: false\n"})
    assert invoke(home, "config", "unset", "sandbox.network").exit_code == 0
    assert invoke(home, "config", "set", "sandbox.network", "false").exit_code == 0
    assert "is valid" in invoke(home, "config", "check").stdout
    assert home.profile().config.section("sandbox.network", bool) is False


def test_no_guard_can_be_dotted_outdented_or_mistyped_unnoticed(home):
    profile, chance = home.profile(), random.Random(1)
    guards = [
        path
        for path, node in outline_of(profile).walk()
        if len(path) == 2 and "*" not in path and any(effect.kind in GUARDING for effect in node.effects or ())
    ]
    guards = [path for path in guards if path[1] not in ("platforms", "unauthorized_dm_behavior")]  # also at the top
    guards = [path for path in guards if path[0] not in ("custom_providers", "hooks")]  # any name may stand there
    assert len(guards) > 50
    for section, key in guards:
        at = chance.randrange(len(key))
        doubled = key[: at + 1] + key[at:]
        for text in (f"{section}.{key}: x", f"{section}:\n{key}: x", f"{section}:\n  {doubled}: x"):
            profile.config = Draft(profile.config.path, profile.secrets.get, text)
            assert list(misplaced_guards(profile)), text
