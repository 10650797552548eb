"""No writer saves a config that would not load."""

import json

import pytest

from hermes import HermesError, Session
from hermes.convert import plain
from hermes.yamlfile import load_yaml
from tests.helpers import invoke

TEXT = "# mine\nagent:\n  max_turns: 40\n"
PRICE = {"input": 1, "output": 2}


@pytest.fixture
def file(home):
    (home.path / "config.yaml").write_text(TEXT)
    return home.path / "config.yaml"


def written(file):
    return plain(load_yaml(file.read_text(), "")[0])


def config(home, *words, input=None):
    return invoke(home, "config", *words, input=input)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("spending.prices.m.input", "1", "spending.prices.m.output is required"),
        ("spending.prices.m-3.5", "{input: 1}", 'spending.prices."m-3.5".output is required'),
        ("terminal.timeout", "${UNSET}", "UNSET, which is not set"),
        ("model.default", "${UNSET}", "UNSET, which is not set"),
        ("dashboard.port", "99999", "from 0 to 65535"),
        ("platforms.webhook.extra.port", "http", "from 0 to 65535"),
        ("terminal.backend", "dokcer", "Did you mean docker?"),
        ("auxiliary.vision.provider", "custmo", "Did you mean custom?"),
        ("model.provider", "antropic", "Did you mean anthropic?"),
        ("fallback_providers", "[{provider: grok-ai, model: m}]", "no plugin offers the provider 'grok-ai'"),
        ("fallback_providers.0.max_tokens", "many", "whole number"),
        ("model.base_url", "ftp://host", "not an http or https address"),
        ("model.reasoning_effort", "huge", "must be one of"),
        ("agent.reasoning_effort", "huge", "must be one of"),
        ("database.store", "sqlight", "Did you mean sqlite?"),
        ("memory.provider", "semantik", "Did you mean semantic?"),
        ("timezone", "Europe/Berlim", "Did you mean Europe/Berlin?"),
        ("approvals.mode", "manuel", "manual, smart, off"),
        ("display.platforms.cli.streaming", "banana", "true or false"),
        ("display.busy_input_mode", "queu", "interrupt, queue, steer"),
        ("web.search_backend", "bravo", "Did you mean brave?"),
        ("plugins.entries.x.allow_tool_override", "perhaps", "true or false"),
        ("mcp_servers.docs.example.url", "http://localhost/mcp", "For a name with dots"),
        ("plugins.disabled", "{a: b}", "must be text"),
        ("model.extra_headers", '{Authorization: "[secret]"}', "stands for a hidden value"),
        ("providers.own", "{api_key: sk-0123456789, max_tokens: many}", "whole number"),
    ],
)
def test_a_value_that_would_break_a_run_is_refused_with_the_cause(home, file, key, value, cause):
    assert cause in str(config(home, "set", key, value).exception)
    assert file.read_text() == TEXT
    assert not (home.path / ".env").exists()


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("spending.prices.my-model-3.5", PRICE, {"spending": {"prices": {"my-model-3.5": PRICE}}}),
        ("spending.prices.us.acme.fern-v1:0", PRICE, {"spending": {"prices": {"us.acme.fern-v1:0": PRICE}}}),
        ('spending.prices."a.input"', PRICE, {"spending": {"prices": {"a.input": PRICE}}}),
        ("providers.llm.example.max_tokens", 5, {"providers": {"llm.example": {"max_tokens": 5}}}),
        (
            "providers.p.models.f-4.1.max_tokens",
            5,
            {"providers": {"p": {"models": {"f-4.1": {"max_tokens": 5}}}}},
        ),
        (r"mcp_servers.docs\.example.timeout", 5, {"mcp_servers": {"docs.example": {"timeout": 5}}}),
    ],
)
def test_a_name_with_dots_can_be_set_read_and_removed(home, file, key, value, expected):
    assert config(home, "set", key, json.dumps(value)).exit_code == 0
    assert written(file) == {"agent": {"max_turns": 40}, **expected}
    assert json.loads(config(home, "get", "--json", key).stdout) == value
    assert config(home, "unset", key).stdout == f"Removed {key}.\n"
    assert config(home, "check").exit_code == 0


def test_one_part_of_a_price_can_be_changed_but_not_removed(home, file):
    config(home, "set", "spending.prices.fern-3.5", json.dumps(PRICE))
    assert config(home, "set", "spending.prices.fern-3.5.input", "7").exit_code == 0
    assert "output is required" in str(config(home, "unset", "spending.prices.fern-3.5.output").exception)
    assert written(file)["spending"] == {"prices": {"fern-3.5": {"input": 7, "output": 2}}}


def test_a_file_with_two_wrong_values_is_mended_one_at_a_time(home, file):
    file.write_text("agent:\n  max_turns: lots\nterminal:\n  timeout: soon\n")
    assert config(home, "set", "agent.max_turns", "5").exit_code == 0
    assert config(home, "unset", "terminal.timeout").exit_code == 0
    assert config(home, "check").exit_code == 0


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("checkpoints: {max_files: -1, max_snapshots: 0}", "checkpoints.max_snapshots"),
        ("checkpoints: {max_files: many, max_snapshots: 0}", "checkpoints.max_files"),
        ("model: {provider: antropic, max_tokens: many}", "model.max_tokens"),
    ],
)
def test_a_value_can_be_mended_although_it_hid_the_next_problem(home, file, text, key):
    file.write_text(text)
    assert config(home, "set", key, "5").exit_code == 0
    assert config(home, "check").exit_code == 1


def test_mending_one_problem_excuses_no_new_one(home, file):
    file.write_text("agent: {max_turns: lots}")
    with pytest.raises(HermesError, match="output is required"):
        home.profile().config.replace_text("agent: {max_turns: 5}\nspending: {prices: {m: {input: 1}}}")


def test_the_name_of_a_hot_key_is_no_secret(home, file):
    config(home, "set", "voice.record_key", "ctrl+b")
    assert written(file)["voice"] == {"record_key": "ctrl+b"}


def test_a_variable_that_the_config_uses_cannot_be_made_wrong(home, file):
    config(home, "set", "STEPS", "5")
    config(home, "set", "agent.max_turns", "${STEPS}")
    assert "whole number" in str(config(home, "set", "STEPS", "many").exception)
    assert "whole number" in str(config(home, "unset", "STEPS").exception)
    assert (home.path / ".env").read_text() == "STEPS=5\n"


def test_a_plugin_whose_section_is_wrong_is_not_turned_on(home, file):
    file.write_text(text := "plugins:\n  disabled: [goals]\ngoals:\n  max_turns: lots\n")
    assert "goals.max_turns must be a whole number" in str(invoke(home, "plugins", "enable", "goals").exception)
    assert file.read_text() == text


def test_a_program_goes_through_the_same_check(home, file):
    settings = home.profile().config
    with pytest.raises(HermesError, match="Nothing was changed"), settings.editing() as draft:
        draft.set("agent.max_turns", 7)
        draft.set("terminal.backend", "dokcer")
    with pytest.raises(HermesError, match="line 2"):
        settings.replace_text("a: [\n")
    assert file.read_text() == TEXT
    with settings.editing() as draft:
        draft.set("spending.prices.m.input", 1)
        draft.set("spending.prices.m.output", 2)
    assert settings.get("spending.prices.m") == PRICE


@pytest.mark.usefixtures("in_process")
def test_an_edit_that_breaks_the_file_is_kept_beside_it(home, file):
    home.environ["VISUAL"] = "sed -i s/40/lots/"
    run = home.run("config", "edit")
    [draft] = home.path.glob("config.*.draft.yaml")
    assert run.returncode == 1 and "whole number" in run.stderr and str(draft) in run.stderr
    assert (file.read_text(), draft.read_text()) == (TEXT, TEXT.replace("40", "lots"))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("model.api_keys", "[fern0123456789abcdef, sk-another-0123456789]"),
        ("model.api_keys.0", "fern0123456789abcdef"),
        ("model.extra_headers", "{Helicone-Auth: Bearer fern0123456789abcdef, X-Title: Hermes}"),
        ("model.extra_headers.Cookie", "id=fern0123456789abcdef"),
        ("model.extra_headers.X-Gateway", "fern0123456789abcdef"),
        ("providers.own.clientSecret", "fern0123456789abcdef"),
        ("database.url", "postgresql://me:fern0123456789abcdef@localhost/db"),
    ],
)
def test_a_secret_in_any_setting_leaves_the_file_and_the_screen(home, file, key, value):
    said = config(home, "set", key, input=value).output + config(home, "show").output + config(home, "get", key).output
    assert "fern0123" not in said + file.read_text()
    assert "fern0123456789abcdef" in str(home.profile().config.get(key))
    config(home, "unset", key)
    assert "fern0123" not in (home.path / ".env").read_text()


def test_secrets_that_were_written_by_hand_are_not_shown(home, file):
    file.write_text("model:\n  api_keys: [fern0123456789]\n  extra_headers: {X-Auth: fern01234567, X-Title: Hermes}\n")
    shown = json.loads(config(home, "show", "--json").stdout)["model"]
    assert shown == {"api_keys": ["[secret]"], "extra_headers": {"X-Auth": "[secret]", "X-Title": "Hermes"}}


def test_the_path_of_a_key_file_is_no_secret(home, file):
    config(home, "set", "terminal.ssh_key", "~/.ssh/id_ed25519")
    assert written(file)["terminal"] == {"ssh_key": "~/.ssh/id_ed25519"}


async def test_an_open_session_outlives_a_file_that_was_broken_by_hand(home, endpoint):
    endpoint.default = "Hello."
    async with home.profile() as profile, await Session.open(profile, workspace=home.workspace) as session:
        with (home.path / "config.yaml").open("a") as file:
            file.write("agent: [\n")
        assert (await session.send("One.")).status == "completed"
        with pytest.raises(HermesError, match="line"):
            profile.config.set("display.compact", True)
        assert (await session.send("Two.")).status == "completed"
    assert [("config.yaml, line" in notice) for notice in home.notices] == [True]
