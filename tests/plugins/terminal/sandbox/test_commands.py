"""What a command can and cannot do, under each Linux engine. The home lies in the temp folder."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

import hermes
from hermes_builtins.terminal.contract import BackendContract
from hermes_builtins.terminal.sandbox import landlock

SECRETS = [
    *(
        f".hermes/{name}"
        for name in ("auth.json", "logins/a.json", "cache/other.parsed", "sessions/old.db", "profiles/work/.env")
    ),
    *(".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".netrc"),
]
COMMIT = "git config user.name A && git config user.email a@example.com && git commit -q --allow-empty -m one"
PYTHON = f"{sys.executable} -IS"


async def succeeding(tools, *commands):
    return (
        await tools.output("".join(f"({each}) &>/dev/null && echo {at}\n" for at, each in enumerate(commands)) + ":")
    ).split()


async def refuses(tools, *commands):
    assert [commands[int(at)] for at in await succeeding(tools, *commands)] == []


class TestTheTerminalUnderLandlock(BackendContract):
    """The terminal's own tests run under the default engine."""

    @pytest.fixture
    def terminal_config(self, home):
        if landlock.abi() < landlock.OLDEST_ABI:
            pytest.skip("Landlock does not work here")
        home.configure(sandbox={"engine": "landlock"})
        return {"backend": "local"}


@pytest.mark.parametrize("where", ["workspace", ".", ".."])
async def test_secrets_cannot_be_read_or_changed(start, engine, put, user, where):
    tools = await start(engine, (user / where).resolve())
    await tools.output("true")
    paths = [*map(put, SECRETS), put(".hermes/.env", "A=private"), user / ".hermes/config.yaml"]
    put(".hermes/plugins/mine/__init__.py", "")
    await refuses(
        tools,
        *(f"cat {path}" for path in paths),
        *(f"echo x >> {path}" for path in paths),
        "cd ~/workspace; ln -s ~/.hermes/.env soft; cat soft",
        "ln ~/.hermes/.env hard",
        "rm ~/.hermes/.env",
        "echo x > ~/.hermes/plugins/mine/__init__.py",
        "mkdir ~/.hermes/hooks",
        f'{PYTHON} -c \'import os; os.rename("{user}", "{user}-moved")\'',
        f'{PYTHON} -c \'import os; os.rename("{user}/.hermes", "{user}/moved")\'',
        f'{PYTHON} -c \'import os; os.rename("{user}/.config", "{user}/moved")\'',
        f"cat /proc/{os.getpid()}/environ",
        f"cat /proc/{os.getpid()}/root/$HOME/.netrc",
        "cat /proc/$PPID/root/$HOME/.netrc",
        f": >> {hermes.__file__}",
        f": >> {sys.prefix}/pyvenv.cfg",
    )


async def test_writes_stay_in_the_writable_places(start, engine, put, user):
    put("added/file"), put("other/file")
    tools = await start(engine, writable=["~/added"])
    await tools.output(
        'echo a > here; echo b > ~/added/new; echo c > ~/.cache/pip/x; export F=$(mktemp); echo d > "$F"'
    )
    assert await tools.output('cat here ~/added/new ~/.cache/pip/x "$F" ~/other/file; rm "$F"') == "a\nb\nc\nd\nprivate"
    await tools.output("cd ~/other")
    await refuses(tools, "touch new", "rm file", ": > file", "touch ~/new")
    assert "unsandboxed=true" in (await tools.run("touch new"))["hint"]
    assert "hint" not in await tools.run("cat nothing")


async def test_skills_scripts_and_exceptions_stay_readable(start, engine, put, home, user):
    shown = [".hermes/scripts/a.sh", ".hermes/extra/a/SKILL.md", ".ssh/known_hosts", ".npmrc", "kept/a/SKILL.md"]
    for name in (*shown, "diary/day", ".ssh/id_rsa"):
        put(name, "x")
    (home.path / "skills").symlink_to(user / "kept")
    home.configure(skills={"external_dirs": ["extra"]})
    tools = await start(engine, hidden=["~/diary"], readable=["~/.ssh/known_hosts"])
    assert await tools.output(f"cd; cat {' '.join(shown)} .hermes/skills/a/SKILL.md") == "x" * 6
    saved = (await tools.output("seq 100000")).partition(" lines in ")[2].partition(" ...]")[0]
    assert await tools.output(f"wc -l < {saved}") == "100000"
    put(".npmrc", "//registry.example/:_authToken=abc")
    await refuses(tools, "cat diary/day", "cat .ssh/id_rsa", "cat .npmrc", "touch .hermes/scripts/b.sh")
    assert "hint" in await tools.run("cat ~/.ssh/id_rsa")


async def test_a_home_elsewhere_and_links_to_it_are_guarded(start, engine, put, home, user):
    put(".hermes/.env"), put("workspace/dotfiles/env", "A=1"), put("workspace/real/auth.json"), put("workspace/src/a")
    (home.workspace / "real/.env").symlink_to("../dotfiles/env")
    home.path = home.workspace / "link"
    home.path.symlink_to("real")
    tools = await start(engine)
    await refuses(tools, "cat ~/.hermes/.env", "cat dotfiles/env", "cat link/auth.json", "rm link", "mv dotfiles src/")
    await tools.output("touch src/b")


async def test_started_in_the_home_its_dot_files_are_read_only(start, engine, put, user):
    put(".bashrc"), put(".config/app/settings"), put("project/file")
    tools = await start(engine, user)
    await refuses(tools, "echo x >> .bashrc", "rm .bashrc", "touch .config/app/new")
    await tools.output("cat .bashrc; echo x > project/.gitignore")
    assert (await tools.run("echo x > notes.txt"))["exit_code"] == (engine == "landlock")
    await tools.run(f'{PYTHON} -c \'open(".zshenv", "w")\'')
    assert not (user / ".zshenv").exists()
    put("dotfiles/vimrc")
    (user / ".vimrc").symlink_to("dotfiles/vimrc")
    await refuses(tools, "echo x >> .vimrc", "rm .vimrc")
    assert "write_file can make" in (await tools.run("mkdir shop"))["hint"]
    await tools.call("write_file", path="shop/README.md", content="# Shop")
    await tools.output("mkdir shop/src")


async def test_a_command_cannot_widen_the_boundary(start, engine, put, user, tmp_path):
    put("other/HEAD"), put("other/objects/a"), put("other/worktrees/w/gitdir", "/elsewhere/.git")
    tools = await start(engine, writable=["build"])
    tools.answer = "once"
    await tools.output("ln -s ~/other build; echo gitdir: ~/other/worktrees/w > .git")
    await refuses(tools, "touch ~/other/new")


async def test_git_works_also_in_a_worktree_and_a_subfolder(start, engine, user):
    tools = await start(engine, writable=["~/tree"])
    (user / "tree").mkdir()
    await tools.output("git init -q && mkdir sub")
    await tools.output(f"{COMMIT} && git remote add origin ../remote && git worktree add -q ~/tree")
    for folder in ("tree", "workspace/sub"):
        await (await start(engine, user / folder)).output(COMMIT)
    assert not tools.told and not tools.asked


async def test_an_agents_socket_cannot_be_reached(start, engine, home, tmp_path):
    with socket.socket(socket.AF_UNIX) as agent, socket.socket(socket.AF_UNIX) as other:
        for server, name in ((agent, "agent"), (other, "other")):
            server.bind(str(tmp_path / name))
            server.listen()
        home.environ["SSH_AUTH_SOCK"] = str(tmp_path / "agent")
        connect = f"{PYTHON} -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' {tmp_path}"
        tools = await start(engine)
        tools.answer = "once"
        assert await succeeding(tools, f"{connect}/agent", f"{connect}/other") == ["1"]
        assert [verdict.reason for verdict in tools.asked] == [
            f"The command wants to connect to the socket {tmp_path}/other, which this session did not open."
        ]


@pytest.mark.parametrize("network", [True, False])
async def test_the_network_can_be_turned_off(start, engine, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = await (await start(engine, network=network)).run(f": > /dev/tcp/127.0.0.1/{server.getsockname()[1]}")
    assert result["exit_code"] == 0 if network else "use the network" in result["hint"]


async def test_a_server_can_be_reached_and_killed_from_the_next_call(start, engine):
    tools = await start(engine)
    job = await tools.run(f"{PYTHON} -u -m http.server -b 127.0.0.1 0", background=True)
    await tools.until_printed(job["session_id"], "port")
    port = (await tools.process("poll", job["session_id"]))["output_preview"].split("port ")[1].split()[0]
    await tools.output(f": > /dev/tcp/127.0.0.1/{port} && kill {job['pid']}")
    assert (await tools.process("wait", job["session_id"]))["exit_code"] == 143
    await refuses(tools, f": > /dev/tcp/127.0.0.1/{port}")


async def test_secrets_are_not_in_the_environment_and_are_masked(start, engine, home, put):
    home.environ["SHELL_API_KEY"] = "from-the-environment"
    put(".hermes/.env", "FILE_TOKEN=from-the-file"), put("workspace/copy", "from-the-file from-the-environment")
    tools = await start(engine)
    assert (
        await tools.output("cat /proc/{$$,$PPID}/environ 2>&1 | grep -ac from-the-; cat copy") == "0\n[secret] [secret]"
    )


async def test_a_bwrap_in_a_writable_folder_is_not_used(start, home, put):
    put("workspace/bin/bwrap", "#!/bin/sh\necho planted").chmod(0o755)
    home.environ["PATH"] = f"{home.workspace}/bin:{Path(shutil.which('bash')).parent}"
    assert await (await start()).output("echo real") == "real"
