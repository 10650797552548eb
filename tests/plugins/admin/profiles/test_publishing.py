"""Publishing shares nothing of the author's own, and undoes no work in the repository."""

import json
import subprocess

import pytest

from hermes_builtins.admin.profiles.secret_scan import parsed
from tests.helpers import lay_out

pytestmark = pytest.mark.usefixtures("in_process")
SKILL = "---\nname: dig\ndescription: How to dig.\n---\nOne.\n\nTwo.\n\nThree.\n"


@pytest.fixture
def out(home, tmp_path):
    lay_out(home.path, {"SOUL.md": "You dig.\n", "skills/dig/SKILL.md": SKILL, "scripts/run.sh": "true\n"})
    for setting in (("user.name", "t"), ("user.email", "t@example.com")):
        subprocess.run(["git", "config", "--global", *setting], env=home.environ, check=True)
    return tmp_path / "my bøt"


@pytest.fixture
def git(home, out):
    return lambda *words: subprocess.check_output(["git", *words], cwd=out, env=home.environ, text=True)


@pytest.fixture
def commit(git, out):
    def commit(files):
        lay_out(out, files)
        git("add", "--all")
        git("commit", "--message", "A contribution\n\nPublish this soon.")

    return commit


def test_the_authors_people_and_chats_are_left_out(home, hermes, out):
    route = {"secret": "${PULLS_SECRET}", "prompt": "Sum up."}
    chat = {"allowed_users": ["555001"], "home_channel": {"chat_id": "555002"}}
    routes = {"a": route | {"deliver": "telegram:555003"}, "b": route | {"deliver_extra": {"chat_id": "555004"}}}
    home.environ["PULLS_SECRET"] = "a-secret-for-pulls"
    home.configure(
        gateway={
            "owners": ["telegram:555005"],
            "profile_routes": [{"profile": "work", "chat_id": "555006"}],
            "user_commands": ["model"],
        },
        platforms={
            "telegram": {"extra": {"allowed_chats": ["555007"]}},
            "irc": chat,
            "webhook": {"extra": {"routes": routes}},
        },
        matrix={"allowed_rooms": ["!555008:example.com"]},
        dashboard={"allowed_hosts": ["555009.example.com"]},
    )
    assert "Left out the setting gateway.owners" in hermes("profile", "publish", out)
    published = (out / "config.yaml").read_bytes()
    assert b"5550" not in published
    settings = parsed("config.yaml", published)
    assert settings["gateway"] == {"user_commands": ["model"]}
    assert settings["platforms"]["webhook"]["extra"]["routes"] == {"a": route, "b": route}


def test_a_section_that_publishing_empties_installs(home, hermes, out):
    home.configure(gateway={"owners": ["telegram:7"]}, platforms={"telegram": {"enabled": True}})
    hermes("profile", "publish", out)
    hermes("profile", "lint", out)
    said = hermes("profile", "install", out, "--name", "copy", "-y")
    assert "Lets others in" not in said and "Skipped" not in said


def test_a_marketplace_on_this_machine_is_left_out_and_its_plugin_is_named(home, hermes, out, tmp_path):
    listing = {"name": "team", "plugins": [{"name": "dig", "source": "./dig"}]}
    files = {".claude-plugin/marketplace.json": json.dumps(listing), "dig/skills/dig/SKILL.md": SKILL}
    lay_out(tmp_path / "market", files | {"dig/.claude-plugin/plugin.json": '{"name": "dig"}'})
    hermes("plugins", "marketplace", "add", tmp_path / "market")
    hermes("plugins", "install", "dig@team", "-y")
    assert "dig@team is only on this machine" in hermes("profile", "publish", out)
    assert "marketplaces" not in (out / "config.yaml").read_text()
    assert "team" not in (out / "distribution.yaml").read_text()


def test_the_authors_folder_is_taken_out_of_a_file_url(home, hermes, out):
    home.configure(mcp_servers={"s": {"command": "x", "args": [f"file://{home.environ['HOME']}/notes"]}})
    hermes("profile", "publish", out)
    assert "file://${HOME}/notes" in (out / "config.yaml").read_text()


def test_ignored_and_staged_files_are_not_committed(home, hermes, out, git):
    lay_out(home.path, {"scripts/[ab].sh": "true\n", "scripts/a.sh": "true\n"})
    hermes("profile", "publish", out)
    lay_out(out, {"scripts/.env": "KEY=for-trying-it", "skills/dig/trial.db": "rows", "notes.txt": "mine"})
    git("add", "notes.txt")
    lay_out(home.path, {"SOUL.md": "You dig deep.\n", "scripts/[ab].sh": None})
    hermes("profile", "publish", out)
    assert git("show", "--name-only", "--format=").split() == ["SOUL.md", "scripts/[ab].sh"]
    assert git("status", "--short") == "A  notes.txt\n"


def test_a_skills_data_and_an_editors_leftovers_are_left_out(home, hermes, out, commit):
    private = ("ledger.db", "logs/run.txt", "SKILL.md~", ".SKILL.md.swp", "SKILL.md.bak")
    lay_out(home.path / "skills/dig", dict.fromkeys(private, "private"))
    assert "Left out skills/dig/ledger.db" in hermes("profile", "publish", out)
    assert [path.name for path in (out / "skills/dig").iterdir()] == ["SKILL.md"]
    commit({".gitignore": (out / ".gitignore").read_text() + "!ledger.db\n"})
    hermes("profile", "publish", out)
    assert (out / "skills/dig/ledger.db").exists()


def test_a_published_job_is_shown_with_its_text(hermes, out):
    hermes("cron", "create", "every day at 21", "--message", "Take the pills", "--name", "Evening")
    assert "Evening: Take the pills" in hermes("profile", "publish", out)


@pytest.mark.parametrize(
    "change",
    [
        {"skills/dig/SKILL.md": SKILL.replace("One", "First")},
        {"skills/contributed/SKILL.md": SKILL},
        {"scripts/run.sh": None},
    ],
    ids=["edited", "added", "deleted"],
)
def test_a_commit_in_the_repository_is_not_undone(home, hermes, out, git, commit, change):
    hermes("profile", "publish", out)
    commit(change | {"LICENSE": "MIT"})
    lay_out(home.path, {"SOUL.md": "You dig deep.\n"})
    said = hermes("profile", "publish", out, fails=True)
    assert [line.strip() for line in said.splitlines() if line.startswith("  ")] == list(change)
    assert git("status", "--short") == "" and (out / "SOUL.md").read_text() == "You dig.\n"

    lay_out(home.path, change)
    hermes("profile", "publish", out)
    assert git("show", "--name-only", "--format=") == "SOUL.md\n"


def test_a_profile_that_has_the_commits_change_and_more_is_published(home, hermes, out, commit):
    hermes("profile", "publish", out)
    commit({"skills/dig/SKILL.md": SKILL.replace("One", "First")})
    lay_out(home.path, {"skills/dig/SKILL.md": (both := SKILL.replace("One", "First").replace("Three", "Last"))})
    hermes("profile", "publish", out)
    assert (out / "skills/dig/SKILL.md").read_text() == both


def test_a_distribution_written_by_hand_is_replaced_only_by_force(hermes, out, git, commit):
    out.mkdir()
    git("init")
    commit({"distribution.yaml": "name: bot\n", "SOUL.md": "You write.\n"})
    assert "--force" in hermes("profile", "publish", out, fails=True)
    hermes("profile", "publish", out, "--force")
    assert git("show", "HEAD:SOUL.md") == "You dig.\n"


def everything_in(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)


@pytest.mark.parametrize(
    "host", ["192.168.7.7", "100.101.7.7", "annsbox", "annsbox.local", "box.tail77.ts.net", "[fd00::7]"]
)
def test_the_authors_own_network_is_left_out(home, hermes, out, host):
    url, public = f"http://{host}:8000/v1", {"provider": "openrouter", "model": "m"}
    config = f"""
model: {{provider: "custom:My Box", default: m}}
providers:
  gpu: {{base_url: "{url}", api_key: the-key-of-my-box}}
  cloud: {{base_url: "https://example.com/v1"}}
custom_providers:
  - {{name: My Box, base_url: "{url}"}}
fallback_providers:
  - {{provider: gpu, model: m}}
  - {json.dumps(public)}
  - provider: custom
    base_url: "{url}"
fallback_model: {{provider: custom, base_url: "http://localhost:1/v1"}}
auxiliary: {{vision: {{base_url: "{url}"}}}}
delegation: {{provider: gpu, model: m, max_iterations: 7}}
terminal: {{ssh_host: ann.example.com, ssh_user: ann}}
# It was at {url} before.
mcp_servers:
  house: {{url: "{url}"}}
  here: {{url: "http://localhost:2/mcp"}}
"""
    servers = {"mcpServers": {"db": {"command": "x", "args": ["--host=10.0.0.9", "s3://bucket", url]}}}
    lay_out(home.path, {"config.yaml": config, "mcp.json": json.dumps(servers)})
    hermes("profile", "publish", out)
    assert host not in everything_in(out)
    assert parsed("config.yaml", (out / "config.yaml").read_bytes()) == {
        "providers": {"cloud": {"base_url": "https://example.com/v1"}},
        "fallback_providers": [public],
        "delegation": {"max_iterations": 7},
        "mcp_servers": {"house": {"url": "http://${HOUSE_HOST}:8000/v1"}, "here": {"url": "http://localhost:2/mcp"}},
    }
    arguments = json.loads((out / "mcp.json").read_text())["mcpServers"]["db"]["args"]
    assert arguments == ["--host=${DB_HOST}", "s3://bucket", "http://${HOUSE_HOST}:8000/v1"]
    wanted = parsed("distribution.yaml", (out / "distribution.yaml").read_bytes())["env_requires"]
    assert wanted == [{"name": "HOUSE_HOST"}, {"name": "DB_HOST"}]


def test_the_authors_folders_are_rewritten_in_prose_and_stop_it_in_a_program(home, hermes, out):
    mine = home.environ["HOME"]
    texts = {
        "SOUL.md": f"Notes are in {mine}/notes, or in {mine}. Run {home.path}/scripts/run.sh.",
        "skills/dig/SKILL.md": f"{SKILL}Run `{home.path}/skills/dig/dig.py`.",
        "config.yaml": f"# See {mine}/todo\nterminal: {{docker_volumes: ['{mine}:/data']}}\n",
    }
    lay_out(home.path, texts | {"skills/dig/dig.py": f"import os\nos.chdir('{mine}/notes')\n"})
    hermes("cron", "create", "every day at 9", "--message", f"Read:\n{mine}/notes")
    assert "skills/dig/dig.py, line 2" in hermes("profile", "publish", out, fails=True) and not out.exists()
    lay_out(home.path, {"skills/dig/dig.py": "import os\n"})
    hermes("profile", "publish", out)
    assert mine not in everything_in(out)
    assert (out / "SOUL.md").read_text() == "Notes are in ~/notes, or in ~. Run ${HERMES_HOME}/scripts/run.sh."
    assert (out / "skills/dig/SKILL.md").read_text().endswith("`${HERMES_SKILL_DIR}/dig.py`.")
    assert "${HOME}:/data" in (out / "config.yaml").read_text()
    assert (home.path / "SOUL.md").read_text() == texts["SOUL.md"]


def test_a_skills_data_stays_home_under_any_gitignore_and_its_folder_cron_does_not(home, hermes, out, git, commit):
    out.mkdir()
    git("init")
    commit({".gitignore": "dist/\n", "distribution.yaml": "name: bot\n"})
    private = dict.fromkeys(("a.db", "a.db-wal", "a.sqlite3", "a.sqlite-wal", "contacts/all.csv"), "private")
    lay_out(home.path / "skills/dig", private | {".gitignore": "/contacts\n", "cron/help.md": "Public."})
    hermes("profile", "publish", out)
    assert git("ls-files", "skills").split() == [
        f"skills/dig/{name}" for name in (".gitignore", "SKILL.md", "cron/help.md")
    ]


@pytest.mark.parametrize("is_fresh_clone", [False, True])
def test_a_forgotten_profile_option_replaces_nothing(home, hermes, out, git, is_fresh_clone):
    hermes("profile", "create", "writer")
    lay_out(home.path, {"profiles/writer/SOUL.md": "You write."})
    hermes("-p", "writer", "profile", "publish", out)
    if is_fresh_clone:
        git("clone", ".", out := out.with_name("clone"))
    assert "writer" in hermes("profile", "publish", out, fails=True)
    assert (out / "SOUL.md").read_text() == "You write."
    hermes("-p", "writer", "profile", "publish", out)
    hermes("profile", "publish", out, "--force")
    hermes("profile", "publish", out)
    assert (out / "SOUL.md").read_text() == "You dig.\n"


def test_a_distribution_that_is_in_no_repository_is_not_overwritten(hermes, out):
    lay_out(out, {"distribution.yaml": "name: my-agent\n", "SOUL.md": "You write.\n"})
    assert "SOUL.md" in hermes("profile", "publish", out, fails=True)
    assert (out / "SOUL.md").read_text() == "You write.\n"


def test_a_trial_installs_nothing_without_scenarios_and_gives_advice_that_can_be_followed(hermes, out):
    manifest = "name: bot\nenv_requires: [NEWS_KEY]\nplugins: [./absent]\n"
    lay_out(out, {"distribution.yaml": manifest, "skills/dig/SKILL.md": SKILL})
    said = hermes("profile", "test", out, fails=True)
    assert "has a scenario" in said and "absent" not in said
    lay_out(out, {"skills/dig/scenarios/a.yaml": "{"})
    said = hermes("profile", "test", out, fails=True)
    assert "export NEWS_KEY" in said and "absent" in said and "-p trial" not in said and "To try again" not in said
