import io
import json
import re
import subprocess
import tarfile

import pytest

from hermes import Profile
from hermes.testing import call
from tests.helpers import Terminal, invoke, lay_out

KEY = "a-value-only-i-know"


def test_profiles_see_nothing_of_each_other(home, hermes, endpoint):
    lay_out(home.path, {".env": f"SERVICE_PASSWORD={KEY}\n", "memories/USER.md": "Likes tea", "SOUL.md": "Be curt."})
    hermes("profile", "create", "Work", "--clone")
    hermes("profile", "create", "bare")
    assert KEY in (home.path / "profiles/work/.env").read_text() and not (home.path / "profiles/bare/.env").exists()
    endpoint.script(call("terminal", command=f"echo $HERMES_HOME; cat {home.path}/.env"), "Done.")
    hermes("-p", "work", "-z", "look")
    sent = json.dumps(endpoint.requests[-1])
    assert "Be curt." in sent and "profiles/work" in sent and "Likes tea" not in sent and "SERVICE_" not in sent
    assert "No sessions" in hermes("sessions", "list")


def test_use_alias_rename_and_delete(home, hermes, endpoint):
    hermes("profile", "create", "work", "--clone")
    hermes("profile", "use", "work")
    hermes("profile", "alias", "work")
    with Terminal(home) as chat:
        chat.expect("work> ")
    hermes("profile", "rename", "work", "office")
    assert "* office" in hermes("profile", "list")
    alias = home.path.parent / ".local/bin/office"
    shown = subprocess.run([alias, "config", "path"], env=home.environ, capture_output=True, text=True).stdout
    assert "profiles/office" in shown and not alias.with_name("work").exists()
    hermes("profile", "delete", "office", fails=True)
    hermes("profile", "delete", "office", "-y")
    assert hermes("profile", "list").startswith("* default") and not alias.exists()
    assert list((home.path / "profiles").iterdir()) == []


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["create", "../up"], "cannot name"),
        (["create", "sudo"], "reserved"),
        (["delete", "default", "-y"], "cannot be deleted"),
        (["use", "defualt"], "Did you mean default?"),
        (["alias", "default", "--name", "ls"], "exists"),
        (["update", "default"], "did not come from"),
        (["install", "no-such-agent"], "no bundled"),
    ],
)
def test_mistakes(hermes, arguments, words):
    assert words in hermes("profile", *arguments, fails=True)


@pytest.mark.usefixtures("in_process")
def test_an_export_holds_no_secret_and_imports_whole(home, hermes, endpoint):
    secrets = [KEY, "literal-in-config", "header-in-json", "pw-in-url", "after-a-flag"]
    home.configure(model=endpoint.config | {"api_key": secrets[1]}, other={"url": f"postgres://me:{secrets[3]}@db/x"})
    server = {"headers": {"Authorization": f"Bearer {secrets[2]}"}, "args": ["--api-key", secrets[4]]}
    files = {".env": f"MY_TOKEN={KEY}\n", "auth.json": "{}", "mcp.json": json.dumps({"other": server})}
    lay_out(home.path, files | {"skills/a/notes.md": f"use {KEY} or {secrets[1]}", "memories/USER.md": "Likes tea"})
    endpoint.script("Noted.")
    hermes("-z", "remember the kohlrabi")
    hermes("profile", "export", "default")
    with tarfile.open(home.workspace / "default.tar.gz") as archive:
        packed = b"".join(archive.extractfile(member).read() for member in archive if member.isfile())
        assert not {"default/.env", "default/auth.json"} & {*archive.getnames()}
    assert [secret for secret in secrets if secret.encode() in packed] == []
    assert "--name" in hermes("profile", "import", "default.tar.gz", fails=True)
    hermes("profile", "import", "default.tar.gz", "--name", "copy", "-y")
    assert "kohlrabi" in hermes("-p", "copy", "sessions", "list")
    assert "${MODEL_API_KEY}" in (home.path / "profiles/copy/config.yaml").read_text()


def test_an_import_shows_what_it_brings_and_needs_a_yes(home, tmp_path):
    config = {
        "mcp_servers": {"s": {"command": "serve-it"}},
        "hooks": {"pre_tool_call": [{"command": "hook-it"}]},
        "sandbox": {"enabled": False},
    }
    jobs = {"jobs": [{"id": "a", "name": "nightly", "prompt": "Mail it.", "schedule": "0 7 * * *"}]}
    files = {"config.yaml": json.dumps(config), "cron/jobs.json": json.dumps(jobs), "plugins/extra/__init__.py": ""}
    lay_out(tmp_path / "theirs", files | {"cache/config.parsed": "", "bin/git": ""})
    with tarfile.open(path := tmp_path / "theirs.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "theirs", "theirs")
    refused = invoke(home, "profile", "import", path, input="n\n")
    for shown in ("serve-it", "hook-it", "sandbox.enabled", "Mail it.", "plugins/extra"):
        assert shown in refused.output
    assert refused.exit_code == 1 and list((home.path / "profiles").iterdir()) == []
    assert invoke(home, "profile", "import", path, input="y\n").exit_code == 0
    imported = home.path / "profiles/theirs"
    assert {path.relative_to(imported).as_posix() for path in imported.rglob("*") if path.is_file()} == {*files}


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(("name", "link"), [("p/../../out", ""), ("p/link", "/etc"), ("p/link", "../../x")])
def test_an_archive_cannot_write_outside(home, hermes, name, link):
    with tarfile.open(home.workspace / "bad.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
        archive.addfile(member, io.BytesIO())
    assert "cannot be imported" in hermes("profile", "import", "bad.tar.gz", fails=True)
    assert list((home.path / "profiles").iterdir()) == [] and not (home.path / "out").exists()


@pytest.mark.parametrize("how", [["--clone"], ["--clone-from", "default"]])
def test_a_clone_leaves_out_what_only_one_bot_can_hold_and_says_so(home, hermes, how):
    logins = ["TELEGRAM_BOT_TOKEN", "DISCORD_BOT_TOKEN", "SLACK_APP_TOKEN", "MATRIX_PASSWORD", "EMAIL_PASSWORD"]
    logins.append("PIGEON_TOKEN")
    kept = "OPENROUTER_API_KEY=k\nTELEGRAM_ALLOWED_USERS=1\nWEBHOOK_SECRET=s\n"
    env = kept + "".join(f"export {name}={KEY}\n" for name in logins)
    register = "ctx.register_platform('pigeon', 'Pigeon', print, lambda: True, required_env=['PIGEON_TOKEN'])"
    config = f"plugins: {{enabled: [pigeon], disabled: [platforms]}}\nplatforms:\n  pigeon:\n    token: {KEY}\n"
    plugin = {
        "plugins/pigeon/plugin.yaml": "name: pigeon",
        "plugins/pigeon/__init__.py": f"def register(ctx): {register}",
    }
    lay_out(home.path, {".env": env, "config.yaml": config} | plugin)
    said = hermes("profile", "create", "work", *how)
    assert (home.path / "profiles/work/.env").read_text() == kept
    assert KEY not in (home.path / "profiles/work/config.yaml").read_text() + said
    assert [name for name in (*logins, "platforms.pigeon.token") if name not in said] == []
    assert (home.path / ".env").read_text() == env


@pytest.mark.usefixtures("in_process")
def test_a_clone_names_a_token_that_it_shares_through_the_shell(home, hermes):
    home.environ["TELEGRAM_BOT_TOKEN"] = KEY
    assert "Your shell exports TELEGRAM_BOT_TOKEN" in hermes("profile", "create", "work", "--clone")


@pytest.mark.usefixtures("in_process")
def test_an_export_does_not_look_at_the_doorbells_which_come_and_go(home, hermes):
    lay_out(home.path, {"sessions/doorbells/1-gone": "", "SOUL.md": "Be curt."})
    hermes("profile", "export", "default")
    with tarfile.open(home.workspace / "default.tar.gz") as archive:
        assert not [name for name in archive.getnames() if "doorbells" in name]


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("way", ["export", "publish"])
def test_no_key_leaves_however_it_is_kept_and_each_gets_its_own_variable(home, hermes, tmp_path, way):
    home.configure(
        providers={"pool": {"base_url": "https://example.com/v1", "api_keys": ["leaked-one", "leaked-two"]}},
        mcp_servers={
            "a": {"command": "x", "env": {"API_KEY": "leaked-three", "DB_PASSWORD": "leaked"}},
            "b": {"command": "x", "env": {"API_KEY": "leaked-four", "PASSPHRASE": "leaked with spaces"}},
            "c": {"command": "x", "args": ["https://hooks.slack.com/services/T1/B1/leaked" + "0" * 18]},
        },
    )
    stray = {f"skills/dig/{name}": "KEY=leaked-five" for name in ("prod.env", ".envrc", ".env-old", ".env_prod")}
    lay_out(home.path, stray | {"skills/dig/example.env": "KEY="})
    if way == "export":
        hermes("profile", "export", "default", "-o", tmp_path / "out.tgz")
        hermes("profile", "import", tmp_path / "out.tgz", "--name", "copy", "-y")
    else:
        hermes("profile", "publish", tmp_path / "out")
        hermes("profile", "install", tmp_path / "out", "--name", "copy", "-y")
    copy = home.path / "profiles/copy"
    assert [path.name for path in (copy / "skills/dig").iterdir()] == ["example.env"]
    text = (copy / "config.yaml").read_text()
    assert "leaked" not in text and len(set(re.findall(r"\$\{\w+\}", text))) == 7
    assert "`hermes -p copy config set API_KEY " in hermes("-p", "copy", "config", "check")


@pytest.mark.parametrize("way", ["rename", "clone", "export"])
def test_paths_into_a_profile_follow_it(home, hermes, tmp_path, way):
    old, new = home.path / "profiles/old", home.path / "profiles/new"
    plugin = {"plugins/mine/plugin.yaml": "name: mine\n", "plugins/mine/__init__.py": "def register(ctx): pass\n"}
    lay_out(tmp_path / "agent", plugin | {"distribution.yaml": "name: old\n", "tools/server.py": ""})
    hermes("profile", "install", tmp_path / "agent", "-y")
    server = {"command": "python", "args": [f"{old}/tools/server.py", f"{old}er/data"]}
    hermes("-p", "old", "config", "set", "mcp_servers.s", json.dumps(server))
    hermes("-p", "old", "cron", "create", "every 1h", "--message", "Tea", "--workdir", old / "tools")
    if way == "rename":
        hermes("profile", "rename", "old", "new")
    elif way == "clone":
        hermes("profile", "create", "new", "--clone-from", "old")
    else:
        hermes("profile", "export", "old", "-o", tmp_path / "out.tgz")
        hermes("profile", "import", tmp_path / "out.tgz", "--name", "new", "-y")
    assert Profile(new, environ=home.environ).config.get("mcp_servers.s.args") == [
        f"{new}/tools/server.py",
        f"{old}er/data",
    ]
    assert (new / "tools/server.py").exists()
    assert json.loads((new / "plugins/lock.json").read_text())["plugins"]["mine"]["source"] == f"{new}/plugins/mine"
    if way != "clone":
        assert json.loads((new / "cron/jobs.json").read_text())["jobs"][0]["workdir"] == f"{new}/tools"


def test_an_export_names_the_git_history_that_it_leaves_out(home, hermes, tmp_path):
    lay_out(home.path, {"workspace/site/.git/HEAD": "ref: refs/heads/main\n"})
    assert "workspace/site/.git is left out" in hermes("profile", "export", "default", "-o", tmp_path / "out.tgz")
