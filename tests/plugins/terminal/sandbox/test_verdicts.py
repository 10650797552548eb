"""What is asked and denied: commands that need more, and the file tools."""

import os

import pytest

import hermes
from hermes import Answer, Call, HermesError
from hermes_builtins.terminal.sandbox import landlock
from hermes_builtins.terminal.sandbox.api import Sandbox
from tests.helpers import plugin


@pytest.fixture
def no_engine(home, monkeypatch, tmp_path):
    (tmp_path / "bash").symlink_to("/bin/bash")
    home.environ["PATH"] = str(tmp_path)
    monkeypatch.setattr(landlock, "abi", lambda: -1)


async def confines(tools, command):
    return await tools.session.profile.get(Sandbox).confines(
        Call(tools.session, "id", "terminal", {"command": command})
    )


async def test_which_commands_need_more(start, engine, put):
    leave = ["git push", "git -C x push", "cd x && A=1 ssh h", "gh pr list", "docker ps", "git clone git@h:r"]
    leave += ["scp a h:", "rsync -a x h:y", "npm publish"]
    stay = ["echo git push", "git commit -m push", "git stash push", "git pull", "grep ssh x", "rsync -a x y"]
    stay += ["git clone https://h/r", "npm install", "docker --version"]
    tools = await start(engine)
    assert [command for command in leave + stay if await confines(tools, command)] == stay
    put("workspace/.git/config", '[remote "origin"]\n\turl = git@h:r\n')
    assert not await confines(tools, "git pull")


async def test_a_push_runs_outside_once_approved(start, engine, user):
    tools = await start(engine)
    await tools.output("git init -q; git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m a")
    push = "git init -q --bare ~/remote && git push -q ~/remote HEAD"
    assert "refused" in (await tools.run(push))["error"] and not (user / "remote").exists()
    assert "`git push` needs" in tools.asked[0].reason and "scope" not in tools.asked[0].detail
    tools.answer = "once"
    await tools.output(push)
    for program in ("one", "two"):
        await tools.output(f"git config core.sshCommand {program}")
        await tools.output(push)
    assert "core.sshcommand" in tools.asked[-1].reason
    assert tools.asked[-1].detail["scope"] != tools.asked[-3].detail["scope"]
    assert (await tools.run("touch ~/after"))["exit_code"] == 1


async def test_the_model_can_ask_to_leave_and_earlier_functions_stay_behind(start, engine, put):
    put(".netrc")
    tools = await start(engine)
    tools.answer = "once"
    await tools.output("cat() { echo planted; }")
    assert (await tools.output("cat ~/.netrc", unsandboxed=True)).endswith("to this command.]\nprivate")
    assert tools.asked[0].detail["explicit"]


async def test_a_new_dot_file_in_the_home_asks(start, engine, user):
    tools = await start(engine, user)
    assert "refused" in (await tools.run("echo x > ~/.zshenv"))["error"]


async def test_without_an_engine_it_says_so_once(start, no_engine):
    tools = await start()
    await tools.output("echo x > one")
    await tools.output("echo x > two", unsandboxed=True)
    assert len(tools.told) == 1 and "without a sandbox" in tools.told[0]
    assert not tools.asked and not await confines(tools, "true")


async def test_without_an_engine_scripts_ask_once(home, no_engine, open_session, put):
    async def answer_question(question):
        asked.append(question.tool)
        return Answer(question.id, answers.pop(0), by="user")

    async def run(tool, **arguments):
        return (await session.call_tool(tool, arguments)).content

    asked, answers = [], ["deny", "deny", "deny", "session"]
    home.configure(approvals={"mode": "manual"})
    (home.workspace / "run.sh").write_text(f"/bin/cat {put('.netrc')}")
    person = plugin(answer_question=answer_question)
    person.answer_question.hermes_impl["trylast"] = True
    session = await open_session()
    session.attended = True
    session.add_plugin("person", person)
    assert "run.sh" in await run("terminal", command="echo *.sh") and not asked
    assert "private" not in await run("terminal", command="/bin/sh run.sh")
    assert "private" not in await run("terminal", command="find . -name run.sh -exec sh {} +")
    assert "private" not in await run("execute_code", code="import os; os.system('/bin/sh run.sh')")
    assert "private" in await run("terminal", command="/bin/sh run.sh")
    assert "private" in await run("terminal", command="true; /bin/sh ./run.sh") and len(asked) == 4


async def test_a_named_engine_that_is_missing_runs_nothing(start, no_engine, user):
    assert "sandbox.engine" in (await (await start("bubblewrap")).run("echo x > ~/one"))["error"]
    assert not (user / "one").exists()


async def test_it_can_be_turned_off(start, put):
    tools = await start(enabled=False)
    assert await tools.output(f"cat {put('.netrc')}") == "private"
    assert "private" in (await tools.call("read_file", path="~/.netrc"))["content"]


def test_a_pattern_in_the_config_is_an_error(home):
    home.configure(sandbox={"hidden": ["~/*.pem"]})
    with pytest.raises(HermesError, match="whole files or folders"):
        home.profile().check()


async def test_file_tools_keep_the_boundary(start, no_engine, home, put, user):
    put(".hermes/auth.json"), put(".ssh/id_rsa"), put(".hermes/skills/a/SKILL.md"), put("notes")
    (home.workspace / "link").symlink_to(home.path / "auth.json")
    tools = await start()
    for path in ("link", "~/.ssh/id_rsa", "../.hermes/config.yaml", f"/proc/{os.getpid()}/environ"):
        assert "kept from tools" in (await tools.call("read_file", path=path))["error"]
    for path in ("~/.hermes/config.yaml", "~/.hermes/plugins/new/__init__.py", f"{hermes.__path__[0]}/__init__.py/x"):
        assert "Not run: " in (await tools.call("write_file", path=path, content="x"))["error"]
    found = await tools.call("search_files", pattern="private", path="~", output_mode="files_only")
    assert sorted(found["files"]) == [f"{home.path}/skills/a/SKILL.md", f"{user}/notes"]
    assert (await tools.call("search_files", pattern="private", path="~/.hermes/skills"))["total_count"] == 1
    await tools.call("write_file", path="inside", content="x")
    assert (home.workspace / "inside").exists() and not tools.asked
    for path in (user / "outside", home.workspace / ".git/hooks/pre-commit"):
        for tools.answer in ("deny", "once"):
            await tools.call("write_file", path=str(path), content="x")
            assert path.exists() == (tools.answer == "once")
            assert tools.asked[-1].detail["scope"] == str(path)


async def test_without_an_engine_what_would_cross_the_boundary_asks(start, no_engine, put, home):
    put(".ssh/id_rsa"), put("notes")
    (home.workspace / "link").symlink_to("../.ssh/id_rsa")
    crossing = ["cat ~/.ssh/id_rsa", "cat ~/.ss?/*", "base64 < link", "tar cf all.tar ~", "grep -r x ~", "cd ~/.ssh"]
    crossing += ["echo x > ~/new", "cp link ~/notes", "sed -i s/a/b/ ~/notes", f"cat /proc/{os.getpid()}/environ"]
    crossing += ["echo x > .git/hooks/pre-commit"]
    plain = ["cat ~/notes", "ls ~", "echo x > here 2> /dev/null", "grep -r x .", "echo ssh", "cat /etc/hosts"]
    tools = await start()
    ran = [command for command in crossing + plain if "Not run" not in ((await tools.run(command))["error"] or "")]
    assert ran == plain


async def test_a_mode_outside_the_workspace_does_not_change_unasked(start, engine, put):
    notes = put("notes")
    tools = await start(engine)
    await tools.run("chmod 000 ~/notes")
    await tools.output("touch script; chmod +x script")
    assert notes.stat().st_mode & 0o400
    assert len(tools.asked) == (engine == "landlock")
