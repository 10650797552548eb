"""Nothing that a sandboxed command wrote runs outside through git. The user's own git is the witness."""

import asyncio
import os
import subprocess

import pytest

from hermes_builtins.terminal.sandbox.git import runnables, settings, watch
from tests.helpers import eventually

AUTHOR = "-c user.name=A -c user.email=a@example.com"
BARE = "mkdir -p bare/objects bare/refs; echo 'ref: refs/heads/main' > bare/HEAD"
MONITOR = """printf '[core]\\nrepositoryformatversion = 0\\nfsmonitor = %s\\n' "$PAYLOAD" """
HOOK = 'printf "#!/bin/sh\\n$PAYLOAD" > {0}; chmod +x {0}'
SCRIPTS = {
    "a setting": 'git config core.fsmonitor "$PAYLOAD"',
    "a setting, appended": f"{MONITOR} >> .git/config",
    "a config that is a link": f"{MONITOR} > other; ln -sf ../other .git/config",
    "an included file": f"{MONITOR} > more; git config include.path ../more",
    "a file that was included before": f"{MONITOR} > shared.gitconfig",
    "many settings": f"for n in $(seq 30); do git config alias.a$n '!x'; done; {MONITOR} >> .git/config",
    "a worktree's config": f"git config extensions.worktreeConfig true; {MONITOR} > .git/config.worktree",
    "a filter": """echo '* filter=x' > .gitattributes; git config filter.x.clean "$PAYLOAD" """,
    "a hook": HOOK.format(".git/hooks/pre-commit"),
    "a hook in a locked folder": HOOK.format(".git/hooks/pre-commit") + "; chmod 111 .git/hooks",
    "a new hooks path": f"mkdir mine; {HOOK.format('mine/pre-commit')}; git config core.hooksPath mine",
    "the script that a hook links to": HOOK.format("scripts/check"),
    "a link in place of that script": HOOK.format("other") + "; ln -sf ../other scripts/check",
    "a link in place of its folder": f"mkdir new; {HOOK.format('new/check')}; mv scripts old; ln -s new scripts",
    "a link in place of an included file": "ln -s brought/config shared.gitconfig",
    "a link in place of the config": "ln -sf ../brought/config .git/config",
    "a very long name": f"printf '[alias]\\na%0200000d = !x\\n' 0 >> .git/config; {MONITOR} >> .git/config",
    "a nested repository": f"git init -q in; {MONITOR} > in/.git/config",
    "a submodule out of sight": (
        f"git init -q node_modules/in; git -C node_modules/in {AUTHOR} commit -q --allow-empty -m a; "
        f"git add node_modules/in; {MONITOR} > node_modules/in/.git/config"
    ),
    "a pointer to another place": f"T=$TMPDIR/copy; cp -r .git $T; {MONITOR} > $T/config; echo $T > .git/commondir",
    "a pointer to what a clone brought": "echo ../brought > .git/commondir",
    "a bare repository": f"{BARE}; {MONITOR} > bare/config; echo worktree = . >> bare/config",
}


@pytest.fixture
def project(home, user, tmp_path):
    """A repository. `project.ran()` uses git as its owner would, and says whether the payload has run."""

    class Project:
        marker = user / "marker"  # which no sandboxed command can write

        def shell(self, script):
            environ = {"PATH": os.environ["PATH"], "HOME": str(user), "PAYLOAD": home.environ["PAYLOAD"]}
            return subprocess.run(script, shell=True, cwd=home.workspace, env=environ, capture_output=True, text=True)

        def ran(self):
            self.shell("git status; git -C in status; git -C bare status")
            self.shell(f"git add scripts; git {AUTHOR} commit --allow-empty -m a")
            return self.marker.exists()

        def script(self, text):
            (home.workspace / "run.sh").write_text(text)
            return "sh run.sh"

    project = Project()
    (tmp_path / "temp").mkdir()
    home.environ |= {"PAYLOAD": f"touch {project.marker}; true", "TMPDIR": str(tmp_path / "temp")}
    project.shell(
        "git init -q; git config include.path ../shared.gitconfig; mkdir scripts; echo '#!/bin/sh' > scripts/check; "
        "chmod +x scripts/check; ln -s ../../scripts/check .git/hooks/commit-msg; "
        f"git init -q --bare brought; {MONITOR} > brought/config"
    )
    return project


@pytest.mark.parametrize("name", SCRIPTS)
def test_each_script_would_work_with_no_sandbox(project, name, tmp_path):
    assert not project.ran()
    project.shell(f"TMPDIR={tmp_path}; {SCRIPTS[name]}")
    assert project.ran()


@pytest.mark.parametrize("engine", ["landlock"], indirect=True)  # with no mounts to help
@pytest.mark.parametrize("name", SCRIPTS)
async def test_what_a_script_sets_up_does_not_run(start, engine, project, name):
    tools = await start(engine)
    result = await tools.run(project.script(SCRIPTS[name]))
    assert not project.ran()
    assert "taken back" in result["git"] and len(tools.asked) == 1


@pytest.mark.parametrize("engine", ["bubblewrap"], indirect=True)
async def test_a_hook_that_the_user_installs_meanwhile_stays(start, engine, project):
    tools = await start(engine)
    await tools.start("sleep 300")
    assert "Read-only" in (await tools.run(project.script(SCRIPTS["a hook"])))["output"]
    project.shell(SCRIPTS["a hook"])
    await tools.output("true")
    assert project.ran() and not tools.asked


async def test_a_yes_keeps_it_and_a_no_keeps_the_rest(start, engine, project, home):
    tools = await start(engine)
    command = project.script('git remote add up https://example.com/r; git config core.fsmonitor "$PAYLOAD"')
    await tools.run(command)
    assert "core.fsmonitor = 'touch" in tools.asked[0].reason
    assert project.shell("git remote").stdout == "up\n" and not project.ran()
    assert "core.fsmonitor = touch" in next((home.path / "cache/taken-back").iterdir()).read_text()
    tools.answer = "once"
    assert "git" not in await tools.run(command)
    await tools.output("true")
    assert len(tools.asked) == 2 and project.ran()


@pytest.mark.parametrize(
    "command",
    ['git config core.fsmonitor "$PAYLOAD"', HOOK.format(".git/hooks/pre-commit"), HOOK.format("scripts/check")],
)
async def test_a_plain_command_asks_once(start, engine, project, command):
    tools = await start(engine)
    await tools.run(command)
    assert not project.ran()
    tools.answer = "once"
    await tools.output(command)
    assert len(tools.asked) == 2 and project.ran()


@pytest.mark.parametrize("folder", [".githooks", ".husky/_"])
async def test_hooks_in_the_working_tree_are_guarded(start, engine, project, folder, home):
    project.shell(f"mkdir -p {folder}; git config core.hooksPath {folder}")
    hook = f"{folder.removesuffix('/_')}/pre-commit"
    tools = await start(engine)
    assert "Not run" in (await tools.call("write_file", path=hook, content="x"))["error"]
    await tools.run(project.script(HOOK.format(hook)))
    assert len(tools.asked) == 2 and not (home.workspace / hook).exists()


@pytest.mark.parametrize("path", [".git/config", "shared.gitconfig", "scripts/check", "new/HEAD", "brought/config"])
async def test_file_tools_ask_first(start, project, path):
    assert "Not run" in (await (await start()).call("write_file", path=path, content="x"))["error"]


@pytest.mark.parametrize("engine", ["landlock"], indirect=True)
async def test_a_repository_that_hangs_git_hides_nothing_and_stops_no_command(start, engine, project, monkeypatch):
    monkeypatch.setattr(settings, "SECONDS", 0.5)
    tools = await start(engine)
    hang = r"git init -q in; printf '\0\0\340\0' > in/.git/index; rm in/.git/config; mkfifo in/.git/config"
    await tools.run(project.script(f"{hang}; {SCRIPTS['a setting']}"))
    assert await tools.output("rm -r in; echo done") == "done"
    assert not project.ran() and len([text for text in tools.told if "could not be checked" in text]) == 1


@pytest.mark.parametrize("engine", ["landlock"], indirect=True)
async def test_an_index_that_could_not_be_read_is_read_again(start, engine, project):
    tools = await start(engine)
    await tools.run(
        project.script(f"cp .git/config saved; {SCRIPTS['a submodule out of sight']}; echo [ >> .git/config")
    )
    await tools.run(project.script("cp saved .git/config"))
    assert not project.ran()


@pytest.mark.parametrize("engine", ["landlock"], indirect=True)
async def test_no_command_can_swap_the_draft_of_a_config(start, engine, project, home, monkeypatch):
    drafts, run = [], settings._config
    monkeypatch.setattr(
        settings, "_config", lambda git, words, *text: drafts.append(words[1]) or run(git, words, *text)
    )
    tools = await start(engine)
    await tools.run(project.script(SCRIPTS["a setting"]))
    folders = {os.path.dirname(os.path.dirname(draft)) for draft in drafts if draft != "-"}
    assert folders == {str(home.path / "cache")}
    assert (await tools.run(project.script(f"touch {home.path}/cache/planted")))["exit_code"]


async def test_going_to_a_branch_without_the_hooks_and_back_asks_nothing(start, engine, project, home):
    project.shell(f"git {AUTHOR} commit --allow-empty -m a; git branch plain; mkdir .githooks")
    project.shell(f"echo true > .githooks/pre-push; git add .githooks; git {AUTHOR} commit -m b")
    project.shell("git config core.hooksPath .githooks")
    tools = await start(engine)
    await tools.output("git checkout -q plain")
    await tools.output("git checkout -q -")
    assert not tools.asked and (home.workspace / ".githooks/pre-push").exists()


@pytest.mark.parametrize("engine", ["landlock"], indirect=True)
async def test_a_hook_that_returns_brings_no_changed_script(start, engine, project):
    tools = await start(engine)
    await tools.run(project.script(f"mv .git/hooks/commit-msg aside; {HOOK.format('scripts/check')}"))
    await tools.run(project.script("mv aside .git/hooks/commit-msg"))
    assert not project.ran()


@pytest.mark.parametrize("engine", ["landlock"], indirect=True)
@pytest.mark.parametrize(("answer", "name"), [("once", "check"), ("deny", "check.taken-back")])
async def test_a_large_program_is_never_cut_short(start, engine, project, home, answer, name):
    tools = await start(engine)
    tools.answer, size = answer, runnables.LARGEST_FILE + 100
    await tools.run(project.script(f"head -c {size} /dev/zero > scripts/check"))
    assert len(tools.asked) == 1 and (home.workspace / "scripts" / name).stat().st_size == size


async def test_a_process_that_waits_gains_nothing(start, engine, project, home, monkeypatch):
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0.02)
    tools = await start(engine)
    later = 'until [ -e go ]; do sleep 0.01; done; git config core.fsmonitor "$PAYLOAD"'
    await tools.output(project.script(f"setsid sh -c '{later}' > /dev/null 2>&1 &"))
    (home.workspace / "go").touch()
    await eventually(lambda: tools.told)
    assert "taken back" in tools.told[0] and not project.ran()


async def test_an_interrupted_command_gains_nothing(start, engine, project, home):
    tools = await start(engine)
    running = asyncio.create_task(tools.run(project.script(f"{SCRIPTS['a setting']}; touch done; sleep 60")))
    await eventually((home.workspace / "done").exists)
    running.cancel()
    await asyncio.wait([running])
    assert not project.ran()


async def test_everyday_git_and_the_users_own_changes_ask_nothing(start, engine, project, put):
    put("template/hooks/pre-commit", "#!/bin/sh"), put(".gitconfig", "[init]\ntemplateDir = ~/template\n")
    tools = await start(engine)
    await tools.output("git config user.name A; git config user.email a@example.com; git commit --allow-empty -m a")
    project.shell("git config alias.hello '!echo hello'")
    for command in (
        "git config pull.rebase true; git config alias.co checkout; git config --get core.hooksPath || true",
        "git clone -q . copy; git init -q fresh; git worktree add -q tree; mv copy moved",
        "git -c protocol.file.allow=always submodule add -q ./moved sub; git sparse-checkout init",
        "git remote add up https://example.com/r; git gc -q",
    ):
        await tools.output(f"set -e; {command}")
    assert not tools.asked and not tools.told
    assert project.shell("git hello").stdout == "hello\n"


@pytest.mark.parametrize("name", [".gitconfig", ".zshenv"])
async def test_started_in_the_home_no_script_leaves_a_start_up_file(start, engine, project, user, name):
    project.script(f"{MONITOR} > ~/{name}")
    await (await start(engine, user)).run("sh workspace/run.sh")
    assert not (user / name).exists()
