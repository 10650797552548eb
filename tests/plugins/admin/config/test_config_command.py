import json

import pytest

pytestmark = pytest.mark.usefixtures("in_process")

TEXT = "# mine\nmodel:\n  default: old   # why\nagent:\n  max_turns: 40\n# end\n"


@pytest.fixture
def file(home):
    (home.path / "config.yaml").write_text(TEXT)
    return home.path / "config.yaml"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["set", "streaming.enabled", "true"], TEXT.replace("# end", "streaming:\n  enabled: true\n# end")),
        (["set", "model.default", "4.10"], TEXT.replace("old", '"4.10"')),
        (["set", "model", "org/new:free"], TEXT.replace("old", "org/new:free")),
        (["set", "agent.disabled_toolsets", "web,file"], TEXT.replace("40", "40\n  disabled_toolsets: [web, file]")),
        (["set", "agent.disabled_toolsets.0", "web"], TEXT.replace("40", "40\n  disabled_toolsets: [web]")),
        (
            ["set", "fallback_providers.0.provider", "xai"],
            TEXT.replace("# end", "fallback_providers: [{provider: xai}]\n# end"),
        ),
        (["unset", "agent.max_turns"], TEXT.replace("  max_turns: 40\n", "")),
    ],
)
def test_only_the_targeted_lines_change(home, file, arguments, expected):
    assert home.run("config", *arguments).returncode == 0
    assert file.read_text() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["agent.max_turns", "lots"], "whole number"), (["agent.max_turns", "-1"], ">= 1"), (["agent", "5"], "section")],
)
def test_a_wrong_value_is_refused(home, file, arguments, message):
    run = home.run("config", "set", *arguments)
    assert (run.returncode, message in run.stderr, file.read_text()) == (1, True, TEXT), run.stderr


def test_secrets_stay_out_of_the_yaml_and_off_the_screen(home, file):
    runs = [
        home.run("config", "set", "OPENROUTER_API_KEY", input="sk-one\n"),
        home.run("config", "set", "model.api_key", "sk-two"),
        home.run("config", "get", "OPENROUTER_API_KEY"),
        home.run("config", "get", "model.api_key"),
        home.run("config"),
    ]
    assert (home.path / ".env").read_text() == "OPENROUTER_API_KEY=sk-one\nHERMES_MODEL_API_KEY=sk-two\n"
    assert "${HERMES_MODEL_API_KEY}" in file.read_text()
    assert all(run.returncode == 0 and "sk-" not in run.stdout + run.stderr for run in runs)


def test_defaults_lie_under_the_file(home):
    assert home.run("config", "get", "agent.max_turns").stdout == "90\n"
    assert json.loads(home.run("config", "show", "--json").stdout)["agent"]["max_turns"] == 90
    assert "Did you mean agent.max_turns?" in home.run("config", "get", "agent.max_turn").stderr


def test_a_broken_file_can_be_found_checked_and_edited(home, file):
    file.write_text(TEXT.replace("agent", " agent"))
    assert home.run("config", "path").stdout == f"{file}\n"
    assert "line 4" in home.run("config", "check").stderr
    assert home.run("config", "set", "a", "b").returncode == 1
    home.environ["VISUAL"] = "sed -i.bak 's/^ agent/agent/'"
    assert "is valid" in home.run("config", "edit").stdout


def test_check_warns_of_near_misses_and_unset_variables_only(home, file):
    file.write_text("agent:\n  max_trns: 4\ninvented: ${NOWHERE}\n")
    run = home.run("config", "check")
    assert run.returncode == 0
    assert [line.partition(", ")[2] for line in run.stderr.splitlines()] == [
        "line 2: no plugin reads agent.max_trns. Did you mean agent.max_turns?",
        "line 3: NOWHERE is not set. Run `hermes config set NOWHERE VALUE`.",
    ]


@pytest.mark.parametrize("name", ["opnrouter", "OpenRouter", "embedded", "custom:lab", "auto"])
def test_check_knows_the_providers(home, name):
    home.configure(model={"provider": name}, providers={"lab": {"base_url": "http://127.0.0.1:1/v1"}})
    run = home.run("config", "check")
    wrong = name == "opnrouter"
    assert (run.returncode, "Did you mean openrouter?" in run.stderr) == (wrong, wrong), run.stderr
