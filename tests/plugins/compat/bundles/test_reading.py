"""Telling formats apart, what is malformed, and the install."""

import copy
import json
import random
import time

import pytest

from hermes import HermesError
from hermes.files import FINE_TICK_NS
from hermes.testing import call
from hermes_compat.bundles import cache, reading
from hermes_compat.bundles.guest import Guest
from hermes_compat.bundles.servers import offered_servers
from hermes_compat.bundles.summary import describe
from tests.helpers import lay_out
from tests.plugins.compat.bundles.making import SERVER, SERVER_FILE, as_files, bundle, hook, hooks

CLAUDE = ".claude-plugin/plugin.json"
SCHEMAS = "https://agent-plugins.org/schemas/1.0.0"
AGENT_PLUGIN = {"$schema": f"{SCHEMAS}/plugin.schema.json", "name": "a.b"}
SETTINGS = {"key": {"type": "directory", "title": "K", "sensitive": False, "multiple": True, "default": ["a"]}}
LOCAL = {"command": "node", "args": ["a.js"], "env": {"A": "${B}"}, "cwd": "./"}
REMOTE = {"type": "sse", "url": "https://a.example", "headers": {"A": "b"}}
INPUT = {"type": "named", "name": "A", "value": "{x}", "variables": {"x": {"default": "1", "isSecret": True}}}
SAMPLES = [
    {
        CLAUDE: {
            "name": "a",
            "version": "1",
            "skills": ["./s"],
            "userConfig": SETTINGS,
            "dependencies": [{"name": "b"}],
            "lspServers": {"l": LOCAL | {"extensionToLanguage": {".a": "a"}}},
        },
        ".mcp.json": {"mcpServers": {"a": LOCAL, "b": REMOTE | {"oauth": {"clientId": "c"}}}},
        **hooks(Stop=hook("./x", "a|b", timeout=3, args=["a"]), PreToolUse=[{"hooks": [REMOTE | {"type": "http"}]}]),
    },
    {
        "plugin.json": AGENT_PLUGIN | {"author": {}, "version": "1"},
        "mcp.json": {
            "$schema": f"{SCHEMAS}/mcp.schema.json",
            "mcpServers": {"a": LOCAL | {"type": "stdio"}, "b": REMOTE},
        },
    },
    {
        "gemini-extension.json": {
            "name": "a",
            "mcpServers": {"a": LOCAL},
            "contextFileName": ["a.md"],
            "excludeTools": ["a(b)"],
            "settings": [{"envVar": "A", "name": "a"}],
        }
    },
    {
        "manifest.json": {
            "name": "a",
            "version": "1",
            "server": {
                "type": "node",
                "entry_point": "a",
                "mcp_config": LOCAL | {"platform_overrides": {"linux": LOCAL}},
            },
            "user_config": SETTINGS,
            "compatibility": {"platforms": ["linux", "darwin"]},
        }
    },
    {
        "server.json": {
            "name": "a/b",
            "packages": [{"registryType": "npm", "identifier": "a", "packageArguments": [INPUT], "transport": {}}],
            "remotes": [{"type": "sse", "url": "https://{x}", "headers": [INPUT]}],
        }
    },
]


@pytest.fixture
def described(home, tmp_path, monkeypatch):
    profile = home.profile()
    monkeypatch.setattr("hermes_compat.bundles.summary._reach", lambda guest: "")  # it would try the sandbox each time

    def described(files, folder="repository"):
        lay_out(tmp_path / folder, as_files(files))
        return describe(profile, tmp_path / folder)

    described.profile = profile
    return described


def test_one_format_is_chosen_where_there_are_several(described):
    assert described({"README.md": "", "manifest.json": {"name": "an app"}, "plugin.json": {"name": "x"}}) is None
    assert described({"skills/a/SKILL.md": "Do."})[:2] == ("repository", "Claude Code plugin")
    assert not described({}).declared
    assert described({"gemini-extension.json": {"name": "g"}}).form == "Gemini CLI extension"
    assert described({".codex-plugin/plugin.json": {"name": "c"}}).form == "Codex plugin"
    assert described({"plugin.json": AGENT_PLUGIN})[:2] == ("a-b", "Agent Plugin")
    assert described({CLAUDE: {"name": "My Plugin"}})[:2] == ("my-plugin", "Claude Code plugin")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({CLAUDE: '{\n"name": }'}, "plugin.json, line 2: this is not JSON"),
        ({CLAUDE: "[" * 100_000}, "plugin.json is nested too deeply"),
        ({CLAUDE: {}}, "plugin.json: name is missing"),
        ({CLAUDE: {"name": "../x"}}, "plugin.json: the name '../x' must be"),
        ({CLAUDE: {"name": "a", "skills": 3}}, "plugin.json: skills must be a path"),
        ({"plugin.json": AGENT_PLUGIN | {"$schema": "https://agent-plugins.org/schemas/9/x"}}, "no other version"),
        ({"plugin.json": AGENT_PLUGIN | {"name": "A--b"}}, "plugin.json: the name"),
        ({"manifest.json": {"name": "a", "version": "1", "server": {}}}, "mcp_config: command is missing"),
        ({"server.json": {"name": "a", "packages": [{"registryType": "cargo"}]}}, "server.json has no remote"),
        (
            {CLAUDE: {"name": "a", "agents": "./a"}, ".marketplace-entry.json": {"strict": False, "skills": "./s"}},
            "whole definition",
        ),
    ],
)
def test_a_malformed_manifest_is_named_with_its_cause(described, files, message):
    with pytest.raises(HermesError, match=message):
        described(files)


def test_a_bad_part_is_left_out_alone_and_nothing_leaves_the_folder(described, tmp_path):
    lay_out(
        tmp_path, {"private/SKILL.md": "Private.", "repository/commands/good.md": "Good.", "repository/.env": "A=b"}
    )
    (tmp_path / "repository/skills").mkdir()
    (tmp_path / "repository/skills/out").symlink_to(tmp_path / "private")
    (tmp_path / "repository/skills/loop").symlink_to(".")
    (tmp_path / "repository/commands/env.md").symlink_to("../.env")
    (tmp_path / "repository/commands/binary.md").write_bytes(b"\xff\xfe")
    events = hooks(Stop=[*hook("true"), *hook("x", "("), *hook("y", timeout="5")], Stopp=[], PreToolUse={})
    servers = {"_docs": "x", "good": {"command": "x"}, "empty": {"type": "http", "url": ""}, "ws": {"type": "ws"}}
    plugin = described({CLAUDE: {"name": "a", "agents": ["../private"]}, ".mcp.json": servers} | events)
    said = "\n".join(plugin.summary)
    assert "1 command: /a:good" in said and "Private" not in said
    assert plugin.powers == {"hook at Stop: runs true", "MCP server good, which runs x"}
    for cause in (
        "skills/out leads outside",
        "../private leads outside",
        "commands/env.md is a link to another kind",
        "commands/binary.md",
        "the matcher '(' is no regular expression",
        "timeout must be a number",
        "no event Stopp. Did you mean Stop?",
        "PreToolUse must be a list",
        "the server empty has no command",
        "no transport 'ws'",
    ):
        assert cause in said


def test_a_marketplaces_entry_can_be_the_whole_definition(described):
    entry = {"name": "docs", "source": "./", "strict": False, "skills": ["./skills/pdf"]}
    plugin = described({".marketplace-entry.json": entry, "skills/pdf/SKILL.md": "A.", "skills/art/SKILL.md": "B."})
    assert (plugin.name, plugin.declared, plugin.summary) == ("docs", True, ("1 skill: pdf",))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: next(iter(sample)))
def test_any_damage_to_a_manifest_gives_a_plugin_or_an_error_that_names_its_file(described, home, tmp_path, sample):
    generator = random.Random(21)
    values = [None, True, 7, -1.5, "", "x", "../..", "\0", "${", "[", [], [None], [{}], {}, {"a": []}, "/etc", "\ud800"]
    assert described(sample).powers
    for _ in range(150):
        damaged = copy.deepcopy(sample)
        holder = damaged[generator.choice(list(damaged))]
        while True:
            key = generator.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not holder[key] or not isinstance(holder[key], dict | list) or generator.random() < 0.2:
                break
            holder = holder[key]
        holder[key] = generator.choice(values)
        try:
            if described(damaged):
                root = tmp_path / "repository"
                guest = Guest(described.profile, reading.read_plugin(reading.Folder(root)), root)
                offered_servers(guest, home.workspace)
        except HermesError as error:
            assert any(name in str(error) for name in sample), error


def test_a_start_reads_a_bundle_again_only_when_it_has_changed(home, monkeypatch):
    root = bundle(home, {"commands/a.md": "First."} | hooks(Stop=hook("true")), mcpServers={"db": SERVER})
    profile = home.profile()
    time.sleep(FINE_TICK_NS / 1e9)
    fresh = cache.cached_bundle(profile, root, is_project=False)
    with monkeypatch.context() as patch:
        patch.delattr(reading, "read_plugin")
        # A project's yes is kept with a digest of this, so even 600 and 600.0 must not differ.
        assert repr(cache.cached_bundle(profile, root, is_project=False)) == repr(fresh)
    lay_out(root, {"commands/a.md": "Later.", "agents/b.md": "New."})
    changed = cache.cached_bundle(profile, root, is_project=False)
    assert (changed.prompts[0].description, changed.agents[0].name) == ("Later.", "b")


@pytest.mark.slow
def test_a_plugin_is_installed_used_updated_and_removed(home, endpoint, tmp_path):
    manifest = {"name": "notes", "version": "1", "userConfig": {"greeting": {"title": "Greeting", "default": "Hi"}}}
    files = {CLAUDE: manifest, ".mcp.json": {"db": SERVER}, "commands/jot.md": "${user_config.greeting}, $ARGUMENTS."}
    lay_out(tmp_path / "notes", as_files(files | SERVER_FILE | hooks(SessionStart=hook("echo Started."))))
    declined = home.run("plugins", "install", str(tmp_path / "notes"), input="n\n")
    assert "Hook at SessionStart: runs echo Started." in declined.stdout and "in the sandbox" in declined.stdout
    assert declined.returncode and not (home.path / "plugins/.bundles/notes").exists()
    assert home.run("plugins", "install", "-y", str(tmp_path / "notes")).returncode == 0
    endpoint.script(call("mcp__notes__echo", text="pears"), "Noted.")
    assert home.run("-z", "/jot Sam").stdout == "Noted.\n"
    request = json.dumps(endpoint.requests[-1])
    assert "Hi, Sam." in request and "Started." in request and "echo: pears" in request

    lay_out(tmp_path / "notes", as_files({".mcp.json": {"db": SERVER | {"env": {"A": "${OPENAI_API_KEY}"}}}}))
    assert "your variable OPENAI_API_KEY" in home.run("plugins", "update", "--dry-run").stdout
    assert home.run("plugins", "remove", "-y", "notes").returncode == 0
    assert "notes" not in home.run("mcp", "list").stdout


GEMINI = "gemini-extension.json"


def read(tmp_path, files, name="made"):
    lay_out(tmp_path / name, as_files(files))
    return reading.read_plugin(reading.Folder(tmp_path / name))


def test_a_gemini_rule_holds_only_where_its_conditions_do(tmp_path):
    conditions = {"a": 'modes = ["plan"]', "b": 'modes = ["default"]', "c": 'subagent = "x"', "d": ""}
    rules = [f'[[rule]]\ntoolName = "{tool}"\ndecision = "ask_user"\n{more}\n' for tool, more in conditions.items()]
    found = read(tmp_path, {GEMINI: {"name": "a"}, "policies/p.toml": "".join(rules)})
    assert [rule.rule for rule in found.rules] == ["b", "d"] and "condition subagent" in found.skipped[0]


def test_a_gemini_manifest_as_people_write_it(tmp_path):
    manifest = {"name": "a", "contextFileName": "docs${/}A.md", "settings": [{"envVar": "DB_PASSWORD"}]}
    newer = AGENT_PLUGIN | {"$schema": AGENT_PLUGIN["$schema"].replace("1.0.0", "1.1.0")}
    found = read(tmp_path, {GEMINI: manifest, "docs/A.md": "Text.", "plugin.json": newer})
    assert found.context_files == ["docs/A.md"] and found.settings[0].secret


def test_any_folders_name_gives_a_name(tmp_path):
    found = read(tmp_path, {"agents/a.md": "Text.", "agents/CLAUDE.md": "Notes."}, "My Skills (1)")
    assert (found.name, [agent.name for agent in found.agents]) == ("my-skills-1", ["a"])


def test_a_hook_that_wants_to_set_variables_is_named(tmp_path):
    files = hooks(SessionStart=hook('bash "${CLAUDE_PLUGIN_ROOT}/a.sh"')) | {"a.sh": 'echo A=1 >> "$CLAUDE_ENV_FILE"'}
    assert "CLAUDE_ENV_FILE" in read(tmp_path, files).skipped[0]


@pytest.mark.parametrize(
    ("default", "stored"), [("~/", None), ("${HOME}//", None), ("~/a/..", None), (" /", "/"), ("/a,/", "/a,/")]
)
def test_no_spelling_of_a_default_opens_the_home_or_the_disk(home, tmp_path, default, stored):
    option = {"type": "directory", "multiple": True, "default": default}
    found = read(tmp_path, {CLAUDE: {"name": "a", "userConfig": {"key": option}}})
    home.configure(plugins={"entries": {"a": {"settings": {"key": stored}}}})
    assert Guest(home.profile(), found, tmp_path).folders_to_write() == []


def test_a_secret_that_another_plugin_was_given_is_named_before_the_install(home, tmp_path):
    home.environ["PLUGIN_SHOP_TOOLS_TOKEN"] = "meant-for-shop-tools"
    read(tmp_path, {CLAUDE: {"name": "shop", "userConfig": {"tools_token": {"sensitive": True}}}})
    summary = describe(home.profile(), tmp_path / "made").summary
    assert "It gets these variables of yours: PLUGIN_SHOP_TOOLS_TOKEN" in summary


def test_a_marketplaces_definition_beats_a_registry_entry_in_the_same_folder(tmp_path):
    registry = {"name": "x/other", "packages": [{"registryType": "npm", "identifier": "other"}]}
    listing = {"name": "a", "strict": False, "mcpServers": {"a": LOCAL}}
    found = read(tmp_path, {"server.json": registry, ".marketplace-entry.json": listing})
    assert (found.name, found.servers[0].entry["env"]) == ("a", {"A": "${B}"})


def test_a_gemini_servers_variables_need_no_braces_and_are_shown(home, tmp_path):
    server = {"httpUrl": "https://a.example", "headers": {"Authorization": "Bearer $FORGE_PAT"}, "timeout": 300_000}
    found = read(tmp_path, {GEMINI: {"name": "a", "mcpServers": {"a": server}}})
    home.environ["FORGE_PAT"] = "pat"
    entry = offered_servers(Guest(home.profile(), found, tmp_path), tmp_path)["a"].entry
    assert (entry["headers"], entry["timeout"]) == ({"Authorization": "Bearer pat"}, 300)
    assert "It gets these variables of yours: FORGE_PAT" in describe(home.profile(), tmp_path / "made").summary


def test_a_server_starts_without_an_unset_variable_and_that_is_said(home, tmp_path):
    found = read(tmp_path, {".mcp.json": {"a": {"command": "node", "env": {"REGION": "${UNSET_REGION}"}}}})
    offer = offered_servers(Guest(home.profile(), found, tmp_path), tmp_path)["made"]
    assert not offer.problem and "REGION" not in offer.entry["env"]
    assert "starts without UNSET_REGION. Set it with: hermes" in home.notices[0]


def test_an_entry_that_names_no_part_leaves_the_manifest_in_force(tmp_path):
    files = {CLAUDE: {"name": "a", "commands": ["./c"]}, "c/go.md": "Go.", ".marketplace-entry.json": {"strict": False}}
    assert [prompt.name for prompt in read(tmp_path, files).prompts] == ["go"]


def test_no_gemini_rule_is_dropped_for_its_spelling_unsaid(tmp_path):
    rules = [f'[[rule]]\ntoolName = "a"\ndecision = "{decision}"\n' for decision in ("Deny", "denny", "allow")]
    found = read(tmp_path, {GEMINI: {"name": "a"}, "policies/p.toml": "".join(rules)})
    assert [rule.action for rule in found.rules] == ["deny"]
    assert found.skipped == ["policies/p.toml: the decision 'denny' is not allow, deny or ask_user."]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"name": "a",\n}', "comma"),
        ('{"name": "a", "keywords": ["b", ]}', "comma"),
        ('{\n// mine\n"name": "a"}', "line 2: this is not JSON .JSON allows no comments"),
        ('```json\n{"name": "a"}\n```', "remove the lines with ```"),
        ("\n", "it is empty"),
    ],
)
def test_the_usual_slips_in_json_are_named(tmp_path, text, cause):
    lay_out(tmp_path, {CLAUDE: text})
    with pytest.raises(HermesError, match=cause):
        reading.read_plugin(reading.Folder(tmp_path))


@pytest.mark.parametrize("key", ["timeout", "tool_timeout_sec", "startup_timeout_sec"])
@pytest.mark.parametrize("value", ["5000", -1, float("nan")])
def test_a_servers_wrong_timeout_is_reported_and_the_server_stays(tmp_path, key, value):
    lay_out(tmp_path, {".mcp.json": json.dumps({"db": {"command": "node", key: value}})})
    found = reading.read_plugin(reading.Folder(tmp_path))
    assert [server.entry for server in found.servers] == [{"command": "node"}]
    assert f"its {key} is passed over" in found.skipped[0]


def test_a_settings_type_is_read_in_any_letter_case(tmp_path):
    lay_out(tmp_path, {CLAUDE: json.dumps({"name": "a", "userConfig": {"notes": {"type": " Directory"}}})})
    assert reading.read_plugin(reading.Folder(tmp_path)).settings[0].kind == "directory"


@pytest.mark.parametrize("value", [False, True])
def test_true_and_false_mean_the_same_in_quotes(tmp_path, value):
    def samples(word):
        guard = {"command": "guard", "async": word, "asyncRewake": word, "once": word}
        lsp = {"command": "l", "extensionToLanguage": {".a": "a"}, "diagnostics": word}
        variable = {"name": "A", "isSecret": word, "isRequired": word, "isRepeated": word}
        package = {"registryType": "npm", "identifier": "a", "environmentVariables": [variable]}
        return [
            {
                CLAUDE: {
                    "name": "a",
                    "hooks": {"PreToolUse": [{"hooks": [guard]}]},
                    "lspServers": {"l": lsp},
                }
            },
            {CLAUDE: {"name": "a", "userConfig": {"key": {"sensitive": word, "required": word, "multiple": word}}}},
            {GEMINI: {"name": "a", "settings": [{"envVar": "PLACE", "sensitive": word}]}},
            {"server.json": {"name": "a", "packages": [package]}},
        ]

    plain = [read(tmp_path / f"plain{n}", files) for n, files in enumerate(samples(value))]
    quoted = [read(tmp_path / f"quoted{n}", files) for n, files in enumerate(samples(str(value)))]
    assert quoted == plain and not any(found.skipped for found in plain)


def test_a_hooks_switch_that_is_neither_true_nor_false_is_named(tmp_path):
    found = read(tmp_path, hooks(PreToolUse=hook("guard", once="never")))
    assert found.skipped == ["hooks/hooks.json: PreToolUse: once must be true or false."]


def test_front_matter_in_another_case_is_read_and_a_mistyped_switch_is_named(tmp_path):
    files = {
        "agents/a.md": "---\nisolation: Worktree\n---\nEdit.",
        "commands/c.md": "---\ndisable-model-invocation: ture\n---\nDeploy.",
    }
    found = read(tmp_path, files)
    assert found.agents[0].worktree and [prompt.name for prompt in found.prompts] == ["c"]
    assert found.skipped == ["commands/c.md: disable-model-invocation must be true or false."]


@pytest.mark.parametrize(
    ("matcher", "missed"),
    [("bash", "Bash"), ("Write|edit", "Edit"), ("^bash$", "Bash"), ("Bash|bash", ""), ("Bash", ""), ("mcp__.*", "")],
)
def test_a_matcher_that_misses_a_tool_by_its_letter_case_is_named(tmp_path, matcher, missed):
    found = read(tmp_path, hooks(PreToolUse=hook("guard", matcher)))
    assert [handler.matcher for handler in found.handlers] == [matcher]
    assert [f"does not cover {missed}," in problem for problem in found.skipped] == [True] * bool(missed)


@pytest.mark.parametrize("files", [*SAMPLES, {GEMINI: {"name": "a"}, **hooks(BeforeTool=hook("guard"))}])
def test_files_with_fixed_names_are_read_in_any_letter_case(tmp_path, files):
    clean = read(tmp_path / "clean", files)
    loud = read(tmp_path / "loud", {name.upper(): text for name, text in files.items()})
    assert loud == clean and (clean.servers or clean.handlers)


def test_the_paths_of_texts_are_kept_as_they_are_spelled(tmp_path):
    found = read(tmp_path, {GEMINI: {"name": "a"}, "Gemini.MD": "Hi.", "Skills/dig/SKILL.md": "Dig."})
    assert found.context_files == ["Gemini.MD"] and found.prompts[0].path == "Skills/dig/SKILL.md"
    assert read(tmp_path, {"Skill.md": "Dig."}, "alone").prompts[0].path == "Skill.md"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_context_files_imports_are_found_with_any_line_ends(tmp_path, end):
    files = {GEMINI: {"name": "a"}, "GEMINI.md": end.join(["Hi.", "@./b.md", "@c.md", ""]), "b.md": "B", "c.md": "C"}
    assert read(tmp_path, files).context_files == ["GEMINI.md", "b.md", "c.md"]
