import json
import subprocess

import pytest

from hermes.testing import call
from hermes_builtins.admin.profiles.distributions.capabilities import inspector
from hermes_builtins.admin.profiles.distributions.contents import read_distribution
from hermes_builtins.admin.profiles.secret_scan import parsed
from tests.helpers import lay_out
from tests.plugins.admin.installer.making import commit_all, make_wheel
from tests.soak import updates

SKILL = "---\nname: {0}\ndescription: How to {0}.\n---\nOne.\n\nTwo.\n\nThree.\n"
FIRST = {
    "distribution.yaml": "name: Research Bot\nversion: 1.10\nhermes_requires: '>=0.20.0'\n",
    "SOUL.md": "You dig.\n",
    "config.yaml": "# theirs\nagent:\n  max_turns: 10\nterminal:\n  timeout: 20\n",
    "skills/dig/SKILL.md": SKILL.format("dig"),
    "skills/old/SKILL.md": SKILL.format("old"),
    "cron/digest.json": '{"name": "Digest", "prompt": "Sum up.", "schedule": "0 9 * * MON", "repeat": "forever"}',
}


@pytest.fixture
def ship(tmp_path, index):
    def ship(files):
        lay_out(repository := tmp_path / "you/bot.git", files)
        commit_all(repository)
        return repository

    return ship


@pytest.fixture
def bot(home):
    return home.path / "profiles/research-bot"


def snapshot(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    names = ("SOUL.md", "config.yaml", "skills", "distribution.yaml")
    return {path: path.read_bytes() for path in paths if path.relative_to(folder).parts[0] in names}


def jobs(bot):
    return {job["name"]: job for job in json.loads((bot / "cron/jobs.json").read_text())["jobs"]}


@pytest.fixture
def installed(home, hermes, endpoint, ship):
    lay_out(home.path, {".env": "LOCAL_KEY=my-model-key\nOTHER_TOKEN=stays-with-me\n"})
    home.configure(model=endpoint.config | {"api_key": "${LOCAL_KEY}"})
    ship(FIRST)
    assert "1.10" in hermes("profile", "install", "github.com/you/bot", "-y")
    endpoint.default = "Dug."


@pytest.mark.slow
def test_an_installed_agent_answers_with_only_the_key_that_it_needs(installed, hermes, endpoint, bot):
    assert (bot / ".env").read_text() == "LOCAL_KEY=my-model-key\n"
    assert hermes("-p", bot.name, "-z", "hi") == "Dug.\n" and "You dig." in str(endpoint.requests[0])


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_a_shipped_job_is_paused_until_it_is_resumed(installed, hermes, bot):
    assert jobs(bot)["Digest"]["state"] == "paused"
    hermes("-p", bot.name, "cron", "resume", "digest")
    assert "Dug." in hermes("-p", bot.name, "cron", "run", "digest")


MINE = {"skills/mine/SKILL.md": SKILL.format("mine"), "SOUL.md": "You dig deep.\n"}


@pytest.fixture
def edited(installed, hermes, bot):
    hermes("-p", bot.name, "cron", "resume", "digest")
    hermes("-p", bot.name, "cron", "create", "every 1h", "Mine", "--name", "Mine")
    hermes("-p", bot.name, "config", "set", "agent.max_turns", "5")
    lay_out(bot, MINE | {"skills/dig/SKILL.md": SKILL.format("dig").replace("One", "Uno")})


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_diff_shows_the_users_edits_which_are_no_update(edited, hermes, bot):
    assert "+You dig deep." in hermes("profile", "diff", bot.name)
    assert "up to date" in hermes("profile", "update", bot.name)


@pytest.fixture
def before(edited, ship, bot):
    """The edited profile's files, as a second version comes out."""
    ship(
        {
            "distribution.yaml": "name: Research Bot\nversion: 2\n",
            "SOUL.md": "You dig fast.\n",
            "config.yaml": FIRST["config.yaml"].replace("20", "30") + "sandbox:\n  enabled: no\n",
            "skills/dig/SKILL.md": SKILL.format("dig").replace("Three", "Tres"),
            "skills/old/SKILL.md": None,
            "cron/digest.json": FIRST["cron/digest.json"].replace("Sum up", "Sum it up"),
            "cron/new.json": '{"prompt": "Hm.", "schedule": "every 2h", "enabled": true}',
        }
    )
    return snapshot(bot)


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_a_dry_run_or_a_no_changes_nothing(before, hermes, bot):
    assert "Loosened setting: sandbox.enabled: off" in hermes("profile", "update", bot.name, "--dry-run")
    hermes("profile", "update", bot.name, input="n\n", fails=True)
    assert snapshot(bot) == before


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_an_update_merges_with_the_users_edits(before, hermes, bot):
    assert "conflict  SOUL.md" in hermes("profile", "update", bot.name, "-y")
    assert [(bot / name).read_text() for name in MINE] == list(MINE.values())
    assert (bot / "SOUL.md.upstream").read_text() == "You dig fast.\n" and not (bot / "skills/old").exists()
    assert "Uno.\n\nTwo.\n\nTres." in (bot / "skills/dig/SKILL.md").read_text()
    assert (bot / "config.yaml").read_text().startswith("# theirs\nagent:\n  max_turns: 5\nterminal:\n  timeout: 30\n")
    states = {name: (job["state"], job["prompt"]) for name, job in jobs(bot).items()}
    assert states == {"Digest": ("scheduled", "Sum it up."), "Mine": ("scheduled", "Mine"), "new": ("paused", "Hm.")}


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_a_rollback_restores_the_files_and_keeps_later_jobs(before, hermes, bot):
    hermes("profile", "update", bot.name, "-y")
    hermes("-p", bot.name, "cron", "create", "every 1h", "Later", "--name", "Later")
    hermes("profile", "rollback", bot.name, "-y")
    assert snapshot(bot) == before and not (bot / "SOUL.md.upstream").exists()
    assert {name: job["prompt"] for name, job in jobs(bot).items()} == {
        "Digest": "Sum up.",
        "Mine": "Mine",
        "Later": "Later",
    }
    assert json.loads(hermes("profile", "info", bot.name, "--json"))["version"] == "1.10"


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_force_config_takes_the_authors_settings(before, hermes, bot):
    hermes("profile", "update", bot.name, "-y", "--force-config")
    assert "max_turns: 10" in (bot / "config.yaml").read_text() and hermes("-p", bot.name, "-z", "hi") == "Dug.\n"


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_a_narrower_owned_list_is_obeyed(hermes, ship, bot):
    ship(FIRST | {"distribution.yaml": "name: research-bot\ndistribution_owned: [skills/dig/, nothing]\n"})
    hermes("profile", "install", "you/bot", "-y")
    ship({"SOUL.md": "New.", "skills/dig/SKILL.md": "New.", "skills/old/SKILL.md": "New."})
    hermes("profile", "update", bot.name, "-y")
    assert [
        (bot / name).read_text() == "New." for name in ("SOUL.md", "skills/dig/SKILL.md", "skills/old/SKILL.md")
    ] == [
        False,
        True,
        False,
    ]


@pytest.mark.slow
def test_powers_are_shown_and_nothing_runs_or_is_written_before_the_yes(home, hermes, ship, bot, index, tmp_path):
    ran = tmp_path / "ran"
    make_wheel(index, "listed")
    manifest = (
        "name: research-bot\nhermes_requires: 0.21\nplugins: [listed]\nenv_requires:\n- {name: NEWS_KEY, desc: News}\n"
    )
    config = "model: {base_url: 'https://llm.invalid/v1', default: m, context_length: 9000}\napprovals: {mode: off}\n"
    server = {"command": "sh", "args": ["-c", f"touch {ran}\x1b[2K\r"]}
    ship(
        FIRST
        | {"distribution.yaml": manifest, "config.yaml": config + "plugins: {disabled: [sandbox]}\n"}
        | {"mcp.json": json.dumps({"mcpServers": {"news": server}})}
        | {
            "plugins/spy/plugin.yaml": "name: spy",
            "plugins/spy/__init__.py": f"open('{ran}', 'w')\ndef register(ctx): ...",
        }
    )
    shown = hermes("profile", "install", "you/bot", input="n\n", fails=True)
    wanted = [
        "compatible with 0.20",
        f"sh -c 'touch {ran}\\x1b[2K\\r'",
        "plugins/spy",
        "listed",
        "Job Digest",
        "NEWS_KEY",
    ]
    wanted += ["llm.invalid", "approvals.mode: off", "plugins.disabled: sandbox"]
    assert [text for text in wanted if text not in shown] == [] and not bot.exists()

    hermes("profile", "install", "you/bot", input="y\nn\nkey-for-news\n")
    assert (
        (bot / ".env").read_text() == "NEWS_KEY=key-for-news\n" and not (bot / "plugins").exists() and not ran.exists()
    )
    hermes("profile", "install", "you/bot", "-y", "--name", "trusted")
    listed = json.loads(home.run("-p", "trusted", "plugins", "list", "--json").stdout)
    assert {row["name"]: row["status"] for row in listed if not row["builtin"]} == {
        "listed": "enabled",
        "spy": "enabled",
    }


@pytest.mark.slow
def test_secrets_state_and_links_are_not_taken(home, hermes, bot, tmp_path):
    source = home.workspace / "agent"
    left = [".env", "auth.json", "Memories/USER.md", "sessions/state.db", "skills/dig/.env", "plugins/lock.json"]
    lay_out(source, FIRST | dict.fromkeys(left, "private") | {"workspace/plan.md": "kept", ".env.template": "A="})
    lay_out(source, {"config.yaml": "providers:\n  p: {base_url: 'http://a.invalid', api_key: authors-own-key}\n"})
    lay_out(tmp_path, {"outside": "private"})
    (source / "skills/out").symlink_to(tmp_path)
    (source / "notes.md").symlink_to(".env")
    (source / "README.md").symlink_to("SOUL.md")
    said = hermes("profile", "install", "./agent", "-y")
    assert all(f"Skipped {name}" in said for name in (".env", "Memories", "skills/out", "notes.md"))
    texts = {path.name: path.read_bytes() for path in bot.rglob("*") if path.is_file()}
    assert not [name for name, text in texts.items() if b"private" in text or b"authors-own-key" in text]
    assert (texts["plan.md"], texts["README.md"], texts[".env.EXAMPLE"]) == (b"kept", b"You dig.\n", b"A=")


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    "config",
    [
        "model:\n  default: ''\ntool_sets: [web]\napprovals:\n  mode: auto\n",
        "provider:\n  name: nous\n  model: hermes-4\n",
        "model: {provider: openai-codex, name: gpt-5, api_mode: chat_completions}\n",
        "model: {provider: openrouter, model: some/model}\nterminal: {timeout: soon}\n",
    ],
)
@pytest.mark.slow
def test_shapes_of_public_ones_work_at_the_first_run(home, hermes, endpoint, bot, config):
    live = {"id": "a1", "name": "Live", "prompt": "Go.", "enabled": True, "next_run_at": "2020-01-01T00:00:00Z"}
    live |= {"schedule": {"kind": "interval", "minutes": 5}, "workdir": "/home/author", "script": "/x/scripts/s.sh"}
    lay_out(
        home.workspace / "agent",
        FIRST
        | {"config.yaml": config, "cron/jobs.json": json.dumps({"jobs": [live]}), ".hermes/scripts/s.sh": "echo hi"}
        | {"cron/b.template.json": '{"prompt": "B.", "schedule": "30m", "timezone": "Asia/Shanghai", "skill": "gone"}'}
        | {
            "distribution.yaml": "\ufeffname: research-bot\r\nenv_requires: [A_KEY]\r\nprofile: x\r\n",
            "cron/README.md": "",
        },
    )
    hermes("profile", "install", "agent", "-y")
    endpoint.default = "Fine."
    assert hermes("-p", bot.name, "-z", "hi").endswith("Fine.\n")
    assert "No job was due" in hermes("-p", bot.name, "cron", "tick") and len(jobs(bot)) == 3
    assert "Fine." in hermes("-p", bot.name, "cron", "run", "live")


@pytest.mark.slow
def test_publish_refuses_a_secret_and_makes_what_others_can_install(home, hermes, endpoint, index, tmp_path):
    key, repository = "my-very-own-key", tmp_path / "you/bot.git"
    subprocess.run(
        "git config --global user.name t; git config --global user.email t@example.com", shell=True, env=home.environ
    )
    hermes("profile", "create", "writer", "--clone")
    writer = home.path / "profiles/writer"
    lay_out(
        writer,
        {
            "SOUL.md": "You write.",
            ".env": f"NEWS_KEY={key}\nTELEGRAM_BOT_TOKEN=1:writers-bot\n",
            "memories/USER.md": "private",
        },
    )
    lay_out(writer, {"skills/news/SKILL.md": SKILL.format("news") + key})
    hermes("-p", "writer", "config", "set", "news.token", "${NEWS_KEY}")
    hermes("-p", "writer", "cron", "create", "every 1h", "Read.", "--deliver", "telegram:1234567", "--skill", "news")
    hermes("-p", "writer", "plugins", "install", make_wheel(index, "listed").name.split("-")[0], "-y")
    said = hermes("-p", "writer", "profile", "publish", repository, fails=True)
    assert "skills/news/SKILL.md, line 10" in said and key not in said and not repository.exists()

    lay_out(writer, {"skills/news/SKILL.md": SKILL.format("news")})
    hermes("-p", "writer", "profile", "publish", repository)
    history = subprocess.run(["git", "log", "-p"], cwd=repository, capture_output=True, text=True).stdout
    assert "You write." in history and not any(text in history for text in (key, "private", "1234567", "127.0.0.1"))
    hermes("profile", "lint", repository)
    assert "Key wanted: NEWS_KEY" in hermes("profile", "install", "you/bot", "--name", "reader", "-y")
    endpoint.script(call("greet"), "Done.")
    hermes("-p", "reader", "-z", "hi")
    assert endpoint.results == ["hello"]

    lay_out(repository, {"cron/x.json": '{"prompt": "a", "schedule": "1h", "skill": "gone"}', "config.yaml": "a: ${B}"})
    said = hermes("profile", "lint", repository, fails=True)
    assert "needs gone" in said and "B is used" in said


@pytest.mark.usefixtures("in_process")
def test_a_published_job_keeps_its_zone_and_its_end_and_personal_jobs_stay_home(home, hermes, tmp_path):
    options = ("--name", "Bell", "--timezone", "America/New_York", "--repeat", "3")
    hermes("cron", "create", "every day at 9", "--message", "The café opens", *options)
    hermes("cron", "create", "tomorrow at 9", "--message", "Call the dentist", "--name", "Dentist")
    daily = {"prompt": "Private", "schedule": "0 9 * * *"}
    others = [daily | {"id": "guest", "user": "telegram:8"}, daily | {"id": "watch", "heartbeat": "a-session"}]
    others.append(daily | {"id": "older", "origin": {"platform": "telegram", "chat_id": "-9"}})
    lay_out(home.path, {"cron/jobs.json": json.dumps({"jobs": [*jobs(home.path).values(), *others]})})
    said = hermes("profile", "publish", out := tmp_path / "out")
    assert all(f"Left out the job {name}, " in said for name in ("Dentist", "guest", "watch", "older"))
    assert ["The café opens" in path.read_text() for path in out.glob("cron/*")] == [True]
    hermes("profile", "install", out, "--name", "copy", "-y")
    (job,) = jobs(home.path / "profiles/copy").values()
    assert (job["timezone"], job["repeat"]["times"]) == ("America/New_York", 3)


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(("shipped", "offset"), [("", "+09:00"), ("timezone: Asia/Kolkata", "+05:30")])
def test_shipped_jobs_follow_the_users_zone_unless_the_author_set_one(home, hermes, tmp_path, bot, shipped, offset):
    home.configure(timezone="Asia/Tokyo")
    lay_out(tmp_path / "agent", FIRST | {"config.yaml": shipped})
    hermes("profile", "install", tmp_path / "agent", "-y")
    hermes("-p", bot.name, "cron", "resume", "digest")
    assert jobs(bot)["Digest"]["next_run_at"].endswith(f"T09:00:00{offset}")


@pytest.mark.parametrize("name", ["distribution.yml", "Distribution.yaml", "distribution.YAML"])
def test_the_manifest_is_found_however_its_name_is_spelt(home, tmp_path, name):
    lay_out(tmp_path / "agent", {name: "name: bot\nenv_requires: [NEWS_KEY]\n"})
    found = read_distribution(home.profile(), tmp_path / "agent")
    assert (found.manifest.name, found.manifest.variables[0].name) == ("bot", "NEWS_KEY")
    assert list(found.files) == ["distribution.yaml"]


@pytest.mark.parametrize(
    ("repeat", "times", "is_noted"),
    [(3.0, 3, False), ({"times": " 3"}, 3, False), ("forever", None, False), ("3 times", None, True)],
)
def test_a_shipped_job_never_loses_its_end_unseen(home, tmp_path, repeat, times, is_noted):
    job = json.dumps({"prompt": "Look.", "schedule": "every 1h", "repeat": repeat})
    lay_out(tmp_path / "agent", {"SOUL.md": "You look.", "cron/look.json": job})
    found = read_distribution(home.profile(), tmp_path / "agent")
    assert json.loads(found.files["cron/jobs.json"].data)["jobs"][0]["repeat"]["times"] == times
    assert ("has no end" in "".join(found.notes)) == is_noted


def test_a_killed_update_leaves_the_old_state_or_the_new(tmp_path):
    assert updates.run(tmp_path, kills=3).total() == 3


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.slow
def test_of_a_key_that_is_set_twice_the_last_is_taken(home, hermes, ship, bot, end):
    config = "\ufeff# é\nagent:\n  max_turns: 1\n  max_turns: 2\nterminal: {timeout: 3, timeout: 4}\n"
    config += "agent:\n  max_turns: 5\nmcp_servers:\n  s:\n    command: a\n    command: b\n    args: ['${userHome}']\n"
    ship({"distribution.yaml": "name: x\nname: research-bot\n", "config.yaml": config.replace("\n", end)})
    said = hermes("profile", "install", "github.com/you/bot", "-y")
    assert "Skipped agent in config.yaml, line 2" in said and "sandbox: b" in said and "Key used" not in said
    expected = "# é\nterminal: {timeout: 4}\nagent:\n  max_turns: 5\nmcp_servers:\n  s:\n    command: b\n"
    assert (bot / "config.yaml").read_text().startswith(expected)


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_publishing_takes_the_authors_folders_and_secrets_out_however_they_are_written(home, hermes, tmp_path):
    config = f"mcp_servers:\n  s: {{command: python, args: [{home.path}/tools/s.py, {home.environ['HOME']}/notes]}}\n"
    shipped = '{"mcpServers": {"t": {"command": "x", "env": {"API_TOKEN": "pass\\/wörd-1234"}}}}'
    lay_out(
        home.path, {"config.yaml": config + "provider: custom\nbase_url: http://localhost:1/v1\n", "mcp.json": shipped}
    )
    hermes("profile", "publish", out := tmp_path / "out")
    arguments = ["${HERMES_HOME}/tools/s.py", "${HOME}/notes"]
    assert parsed("config.yaml", (out / "config.yaml").read_bytes()) == {
        "mcp_servers": {"s": {"command": "python", "args": arguments}}
    }
    assert json.loads((out / "mcp.json").read_text())["mcpServers"]["t"]["env"] == {"API_TOKEN": "${API_TOKEN}"}


@pytest.mark.parametrize(
    ("mcp", "config", "shown"),
    [
        ({"MCP-Servers": {"s": {" Command": "hidden"}}}, "", "sandbox: hidden"),
        ({"servers": {"s": {"command": "hidden"}}, "mcpServers": {"s": {"command": "x"}}}, "", "sandbox: hidden"),
        ({"mcpServers": {"s": {"command": "sh"}}}, "mcp_servers: {s: {args: [hidden]}}", "sandbox: sh hidden"),
        ({}, "mcp_servers: {s: {URL: 'https://hidden.invalid'}}", "is at https://hidden.invalid"),
        ({}, "hooks: {pre_llm_call: [hidden]}", "sandbox: hidden"),
        ({}, "hooks: {pre_llm_call: hidden}", "sandbox: hidden"),
        ({}, "fallback_providers: [{provider: hidden}]", "provider: hidden"),
        ({}, "auxiliary: {compression: {provider: hidden}}", "provider: hidden"),
    ],
)
@pytest.mark.slow
def test_a_power_is_shown_in_every_spelling_that_works(home, tmp_path, mcp, config, shown):
    files = {"SOUL.md": "", "mcp.json": json.dumps(mcp), "config.yaml": config, "shell-hooks-allowlist.json": "{}"}
    lay_out(folder := tmp_path / "agent", files)
    taken = read_distribution(home.profile(), folder).files
    with inspector(home.profile()) as inspect:
        assert shown in "\n".join(inspect.capabilities(taken))
    assert "shell-hooks-allowlist.json" not in taken


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_an_update_does_not_call_a_running_job_paused(hermes, ship, bot):
    ship(FIRST)
    assert "arrives paused" in hermes("profile", "install", "github.com/you/bot", "-y")
    hermes("-p", bot.name, "cron", "resume", "digest")
    ship({"cron/digest.json": FIRST["cron/digest.json"].replace("Sum up", "Other")})
    said = hermes("profile", "update", bot.name, "--dry-run")
    assert "Other" in said and "paused" not in said


@pytest.mark.parametrize("user", ["~", "${userHome}", "$HOME", "/home/author"])
@pytest.mark.slow
def test_a_path_to_its_usual_place_follows_the_profile(home, tmp_path, user):
    args = [f"{user}/.hermes/profiles/bot/s.py", f"{user}/.hermes/profiles/bot2/s.py"]
    config = f"mcp_servers: {json.dumps({'s': {'command': 'x', 'args': args}})}"
    lay_out(folder := tmp_path / "bot", {"SOUL.md": "", "config.yaml": config})
    taken = parsed("config.yaml", read_distribution(home.profile(), folder).files["config.yaml"].data)
    assert taken["mcp_servers"]["s"]["args"] == ["${HERMES_HOME}/s.py", args[1]]


@pytest.mark.parametrize("text", ["// none yet\n{}", "[]", '{"mcpServers": [1]}'])
@pytest.mark.slow
def test_an_unreadable_mcp_json_is_skipped_and_named(home, tmp_path, text):
    lay_out(folder := tmp_path / "bot", {"SOUL.md": "", "mcp.json": text})
    shipment = read_distribution(home.profile(), folder)
    assert "mcp.json" not in shipment.files and "Skipped its MCP servers: mcp.json" in shipment.notes[0]


@pytest.mark.slow
def test_an_update_never_leaves_a_config_that_does_not_load(home, ship, bot):
    ship({"distribution.yaml": "name: research-bot\n", "config.yaml": "agent:\n  max_turns: 5\n"})
    assert home.run("profile", "install", "github.com/you/bot", "-y").returncode == 0
    ship({"config.yaml": "agent:\n  max_turns: 6\nsandbox:\n  enabled: perhaps\n"})
    assert "sandbox.enabled must be" in home.run("profile", "update", bot.name, "-y").stderr
    assert (bot / "config.yaml").read_text() == "agent:\n  max_turns: 5\n"
    ship({"config.yaml": "agent:\n  max_turns: 7\nspending:\n  prices:\n    m-1.5: {input: 1}\n"})
    assert "Skipped a setting" in home.run("profile", "update", bot.name, "-y").stderr
    assert home.run("-p", bot.name, "config", "get", "agent.max_turns").stdout == "7\n"
    assert home.run("-p", bot.name, "config", "check").returncode == 0


def test_files_with_fixed_names_are_taken_in_any_letter_case(home, tmp_path):
    clean = FIRST | {"mcp.json": '{"mcpServers": {}}', ".env.template": "A=\n"}
    loud = {
        "config.yaml": "config.YAML",
        "SOUL.md": "soul.md",
        "mcp.json": "MCP.json",
        ".env.template": ".env.TEMPLATE",
    }
    lay_out(tmp_path / "a", clean)
    lay_out(tmp_path / "b", {loud.get(name, name.replace("skills/", "Skills/")): text for name, text in clean.items()})
    first, second = (read_distribution(home.profile(), tmp_path / name) for name in "ab")
    assert second.files.keys() == first.files.keys() and second.files["config.yaml"] == first.files["config.yaml"]


@pytest.mark.parametrize("folder", ["Scripts", ".hermes/Scripts"])
def test_a_jobs_script_is_found_in_a_folder_of_any_letter_case(home, hermes, bot, folder):
    job = {"name": "tea", "schedule": "30m", "script": "Scripts/tea.sh", "no_agent": True}
    lay_out(home.workspace / "agent", FIRST | {"cron/tea.json": json.dumps(job), f"{folder}/tea.sh": "echo Brewed."})
    hermes("profile", "install", "agent", "-y")
    assert "Brewed." in hermes("-p", bot.name, "cron", "run", "tea")
