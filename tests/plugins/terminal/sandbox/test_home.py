"""What is hidden in the user's home by rule, and what everyday work keeps."""

import os
import shutil

import pytest

from hermes_builtins.terminal.sandbox import landlock, seatbelt, survey
from hermes_builtins.terminal.sandbox.boundary import Boundary
from hermes_builtins.terminal.sandbox.logins import without_logins
from hermes_builtins.terminal.sandbox.options import SandboxSettings
from tests.plugins.terminal.sandbox.conftest import works

PRIVATE = [
    *(".bash_history", ".bashrc", ".m2/settings.xml", ".config/some-unknown-app/token", ".unknown/a/b", ".env"),
    *(".local/share/app/db", ".cache/app/session", "Library/Mail/a", "AppData/Roaming/a", "snap/app/current/a"),
    *(".cargo/credentials.toml", ".tool/config.yml"),
]
KEPT = [
    *(".cargo/bin/cargo", ".rustup/settings.toml", ".nvm/nvm.sh", ".pyenv/version", ".local/bin/a", ".local/lib/a/b"),
    *(
        ".local/share/uv/python/a",
        ".local/share/pipx/venvs/a",
        ".sdkman/candidates/a",
        ".asdf/shims/a",
        ".conda/envs/a",
    ),
    *(".local/share/mise/installs/a", ".config/git/ignore", ".config/pip/pip.conf", ".cache/pip/a", "notes/a"),
]
POM = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"


async def read_by_commands(tools, paths):
    return (await tools.output("".join(f"grep -s -l private {path}; " for path in paths) + ":")).splitlines()


async def read_by_tools(tools, paths):
    return [str(path) for path in paths if "content" in await tools.call("read_file", path=str(path))]


async def only_these_are_read(tools, kept, hidden):
    assert await read_by_commands(tools, [*kept, *hidden]) == [*map(str, kept)]
    assert await read_by_tools(tools, [*kept, *hidden]) == [*map(str, kept)]


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


@pytest.mark.parametrize("where", ["workspace", ".", ".config/nvim"])
async def test_dot_files_and_application_data_are_hidden_and_toolchains_are_not(start, engine, put, user, where):
    kept, hidden = [*map(put, KEPT), put(f"{where}/sub/.env")], [*map(put, PRIVATE)]
    tools = await start(engine, (user / where).resolve())
    await only_these_are_read(tools, kept, hidden)
    await only_these_are_read(tools, [], [put(".made-later"), put(".config/later/token")])
    await tools.output("echo x > sub/new && echo x > ~/.cache/pip/new")
    found = await tools.call("search_files", pattern="private", path="~", output_mode="files_only")
    assert str(user / "notes/a") in found["files"] and not {*found["files"]} & {*map(str, hidden)}


async def test_a_dot_file_made_while_a_command_runs_is_hidden(start, engine, put):
    tools = await start(engine)
    waiting = "echo ready; until [ -e go ]; do sleep 0.02; done; cat ~/.later"
    job = (await tools.run(waiting, background=True))["session_id"]
    await tools.until_printed(job, "ready")
    put(".later"), put("workspace/go")
    assert (await tools.process("wait", job))["exit_code"] == 1


async def test_folders_that_variables_move_are_hidden(start, engine, put, home, user):
    home.environ |= {"XDG_CONFIG_HOME": f"{user}/conf", "XDG_DATA_HOME": f"{user}/data", "HISTFILE": f"{user}/past"}
    kept = [put("conf/git/ignore"), put("data/uv/tools/a")]
    await only_these_are_read(await start(engine), kept, [put("conf/app/token"), put("data/app/db"), put("past")])


async def test_the_path_and_toolchain_variables_open_programs_and_no_more(start, engine, put, home, user):
    put(".local/share/app/env/bin/app", '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../lib/a"').chmod(0o755)
    link(user / ".local/bin/app", "../share/app/env/bin/app")
    home.environ["PATH"] = f"{user}/.tool/bin:{user}/.local/bin:{user}:{home.environ['PATH']}"
    home.environ |= {"JAVA_HOME": f"{user}/.java", "CARGO_HOME": f"{user}/.rust", "PYTHONPATH": f"{user}/.config"}
    kept = [*map(put, (".tool/bin/a", ".tool/lib/a", ".java/lib/a", ".rust/env", ".local/share/app/env/lib/a"))]
    hidden = [*map(put, (".tool/login", ".rust/credentials.toml", ".config/app/a", ".local/share/app/login", ".a"))]
    tools = await start(engine)
    await only_these_are_read(tools, kept, hidden)
    assert await tools.output("app") == "private"


@pytest.mark.parametrize("where", ["workspace", "."])
async def test_links_into_a_dotfiles_folder_count(start, engine, put, user, where):
    names = {".zshrc": "zshrc", ".config/app": "app", ".config/other/token": "other/token"}
    links = [link(user / name, user / "dotfiles" / target) for name, target in names.items()]
    hidden = [put("dotfiles/zshrc"), put("dotfiles/app/token"), put("dotfiles/other/token"), links[0], links[2]]
    put("dotfiles/gitconfig", "[user]\nname = private")
    link(user / ".config/app2/documents", user / "Documents")
    kept = [link(user / ".gitconfig", "dotfiles/gitconfig"), put("Documents/a"), put("dotfiles/README")]
    await only_these_are_read(await start(engine, (user / where).resolve()), kept, hidden)


async def test_the_dotfiles_folder_can_be_the_workspace(start, engine, put, user):
    link(user / ".config/nvim", put("dotfiles/init.lua").parent)
    link(user / ".zshrc", put("dotfiles/zshrc"))
    tools = await start(engine, user / "dotfiles")
    assert await tools.output("echo x >> zshrc; cat ~/.zshrc ~/.config/nvim/init.lua") == "privatex\nprivate"


async def test_a_link_that_a_command_makes_in_the_home_opens_nothing(start, put, user):
    tools = await start(workspace=user)
    token = put(".config/app/token")
    await tools.output("true")
    link(user / ".nvm", ".config/app"), link(user / ".rye", ".config/app"), link(user / ".editorconfig", token)
    put(".gitconfig", f"[core]\nexcludesfile = {token}")
    await only_these_are_read(tools, [], [token])


async def test_a_tool_asks_for_a_dot_file_and_never_for_a_secret(start, put):
    rc = put(".bashrc", "alias a=b\n")
    put(".config/app/settings"), put(".config/app/.env"), put(".config/gh/hosts.yml")
    tools = await start()
    assert "refused" in (await tools.call("read_file", path="~/.bashrc"))["error"]
    tools.answer = "once"
    assert "alias a=b" in (await tools.call("read_file", path="~/.bashrc"))["content"]
    await tools.call("patch", path="~/.bashrc", old_string="a=b", new_string="a=c")
    assert rc.read_text() == "alias a=c\n" and [each.detail["scope"] for each in tools.asked] == [str(rc)] * 3
    found = await tools.call("search_files", pattern="private", path="~/.config", output_mode="files_only")
    assert found["files"] == [str(rc.parent / ".config/app/settings")]
    assert await read_by_tools(tools, [put(".bash_history"), put(".m2/settings.xml")]) == []


async def test_git_and_pip_go_on_without_the_logins_in_their_settings(start, engine, put):
    git = '[user]\nemail = a@example.com\n[include]\npath = .more\n[core]\nexcludesfile = "~/.skipped"\n'
    hidden = [
        put(".more", '[user]\nname = Ann\n[url "https://private@example.com/"]\ninsteadOf = x:\n[a]\ntoken = private'),
        put(".config/pip/pip.conf", "[global]\nindex-url = https://ann:private@example.com/simple\n"),
        put(".npmrc", "registry=https://example.com/\n//example.com/:_authToken=private\n"),
        put(".m2/settings.xml", "<settings><mirrors>m</mirrors><servers>private</servers></settings>"),
        put(".config/uv/uv.toml", 'index-url = "https://ann:private@example.com/simple"'),
    ]
    put(".gitconfig", git), put(".skipped", "skipped"), put("workspace/skipped")
    tools = await start(engine)
    await only_these_are_read(tools, [], hidden)
    await tools.output("git init -q && git commit -q --allow-empty -m one")
    assert await tools.output("git status --short; git log --format='%an %ae'") == "Ann a@example.com"
    seen = await tools.output(
        "git config -l; cat $PIP_CONFIG_FILE $NPM_CONFIG_USERCONFIG ${MAVEN_OPTS#*=}/.m2/*.xml 2>&1; :"
    )
    assert "private" not in seen
    assert "= https://example.com/simple\nregistry=https://example.com/\n<settings><mirrors>m</mirrors></" in seen


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("mvn"), reason="Maven is not installed")
async def test_maven_keeps_its_mirror_and_its_downloads(start, engine, put, home, user):
    mirror = "<mirror><id>ours</id><mirrorOf>*</mirrorOf><url>https://example.com/m</url></mirror>"
    put(".m2/settings.xml", f"<settings><mirrors>{mirror}</mirrors></settings>")
    put(
        ".m2/repository/a/b/1/b-1.pom", POM.format("<groupId>a</groupId><artifactId>b</artifactId><version>1</version>")
    )
    parent = "<parent><groupId>a</groupId><artifactId>b</artifactId><version>1</version></parent>"
    put("workspace/pom.xml", POM.format(f"{parent}<artifactId>c</artifactId>"))
    home.environ["MAVEN_OPTS"] = f"-Duser.home={user}"  # Java does not look at HOME
    said = await (await start(engine)).output("mvn -B -o -X validate | grep -E 'Using mirror|BUILD'")
    assert "Using mirror ours" in said and "BUILD SUCCESS" in said


@pytest.mark.parametrize(
    ("line", "is_login"),
    [
        *((line, True) for line in ("token = a", "_auth=a", "npmAuthToken: a", '"//h/:_authToken" "a"', "PASSWORD=a")),
        *((line, True) for line in ("extraheader = Bearer a", 'BUNDLE_GEMS__H__COM: "a"', "url=https://a:b@c@h/")),
        *((line, False) for line in ("_authToken=${TOKEN}", "always-auth=true", "signingkey = A1", "init-author=a")),
        *((line, False) for line in ("url = ssh://git@h/r", "email = a@h", "url=https://a:${B}@h/", "helper = store")),
    ],
)
def test_what_counts_as_a_login(line, is_login):
    assert (without_logins(f"a = b\r\n{line}\r\n") != f"a = b\r\n{line}\r\n") == is_login


async def test_a_settings_file_can_be_given_back_with_its_login(start, engine, put):
    put(".npmrc", "//example.com/:_authToken=private\n"), put(".m2/settings.xml")
    tools = await start(engine, readable=["~/.npmrc", "~/.m2/settings.xml"])
    assert await tools.output("grep -c private ${NPM_CONFIG_USERCONFIG:-~/.npmrc}; echo -n $MAVEN_OPTS") == "1"


async def test_other_projects_env_files_are_hidden(start, engine, put, user):
    put("work/repo/.git/HEAD")
    kept = [*map(put, ("work/repo/.env", "work/repo/app/.env.local", "work/other/.env.example", "work/other/a.py"))]
    hidden = [*map(put, ("work/other/.env", "work/other/api/.env.production", "src/host/org/repo/.envrc"))]
    tools = await start(engine, user / "work/repo/app")
    await only_these_are_read(tools, kept, [*hidden, link(user / "work/repo/app/theirs", hidden[0])])
    await only_these_are_read(tools, [], [put("work/other/.env.local"), put("work/later/.env")])
    assert not tools.asked
    await only_these_are_read(await start(engine, readable=["~/work/other"]), hidden[:2], hidden[2:])


async def test_a_project_beside_a_workspace_outside_the_home_is_one_of_those(start, engine, tmp_path_factory):
    top = tmp_path_factory.mktemp("projects")
    for name in ("mine", "other"):
        (top / name).mkdir()
        (top / name / ".env").write_text("private")
    tools = await start(engine, top / "mine")
    await only_these_are_read(tools, [top / "mine/.env"], [top / "other/.env"])
    await tools.run("touch ../other/.env; chmod 644 ../other/.env; mkdir ../.git")
    await only_these_are_read(tools, [], [top / "other/.env"])
    await tools.output("echo private > .env.local; F=$(mktemp -d); cp .env $F; cat $F/.env; rm -r $F")


async def test_what_was_found_stays_hidden_when_the_search_is_crowded_out(start, engine, put, monkeypatch):
    hidden = put("src/a/b/.env")
    tools = await start(engine)
    await tools.output("true")
    monkeypatch.setattr(survey, "MOST_FOLDERS", 1)
    put("new/a")
    await only_these_are_read(tools, [], [hidden])


async def test_an_env_file_beyond_the_search_is_hidden_once_a_command_names_it(start, engine, put):
    put("a/b/c/d/e/f/g/h/.env"), put("a/b/c/d/e/f/g/i/.env.local"), put("a/b/c/d/e/f/g/h/notes", "public")
    tools = await start(engine)
    result = await tools.run("cd ~/a/b/c/d/e/f/g; cat h/notes h/.env */.env.*")
    assert "public" in result["output"] and "private" not in result["output"]


async def test_landlock_sees_a_file_that_came_after_it_kept_its_rules(start, put, monkeypatch):
    if not works("landlock"):
        pytest.skip("Landlock does not work here")
    monkeypatch.setattr(landlock, "is_settled", lambda *_: True)
    first, _ = put("other/a"), put("other/.env")
    tools = await start("landlock")
    assert await read_by_commands(tools, [first]) == [str(first)]
    os.replace(put("b"), first)
    await only_these_are_read(tools, [first, put("other/c")], [put("other/.env.local")])


def test_the_seatbelt_rules_say_the_same(home, put, user):
    put(".cargo/bin/cargo"), put(".config/app/token")
    *words, _, text = seatbelt.arguments(Boundary(home.profile(), SandboxSettings(), str(home.workspace)), [])
    for word in words[1::2]:
        name, _, path = word.partition("=")
        text = text.replace(f'(param "{name}")', path)
    hiding = text.index(f"(deny file-read-data file-write* (prefix {user}/.))")
    assert hiding < text.index(f"(allow file-read-data (subpath {user}/.cargo))")
    assert f"(require-all (subpath {user}) {seatbelt.ENV_FILES} (require-not (subpath {home.workspace})))" in text
    assert text.count("(") == text.count(")")
