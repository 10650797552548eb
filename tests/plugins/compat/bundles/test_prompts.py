"""Skills, commands, agents and context files."""

import json
import random
import subprocess

import pytest

from hermes import HermesError
from hermes.testing import call
from hermes_builtins.slash.api import run_slash
from hermes_compat.bundles.templates import Filler
from tests.plugins.compat.bundles.making import bundle, sent


async def typed(session, model, line):
    model.script("ok")
    await session.send((await run_slash(session, line)).send)
    return sent(model)


async def test_a_command_has_a_whole_name_and_a_short_one_unless_that_is_ambiguous(home, model, open_session):
    bundle(home, {"commands/ship.md": "Ship $ARGUMENTS now.", "commands/git/sync.md": "Sync.", "commands/help.md": "H"})
    bundle(home, {"commands/git/sync.md": "Other sync."}, name="other")
    session = await open_session()
    assert "Ship the pears now." in await typed(session, model, "/demo:ship the pears")
    assert "Ship it now." in await typed(session, model, "/ship it")
    assert "Sync.\n\nARGUMENTS: fast" in await typed(session, model, "/demo:git:sync fast")
    assert (await run_slash(session, "/help")).send is None
    with pytest.raises(HermesError, match=r"Type it whole: (?=.*/demo:git:sync)(?=.*/other:git:sync)"):
        await run_slash(session, "/git:sync")


async def test_the_model_can_give_a_command_its_arguments(home, model, open_session):
    bundle(home, {"commands/ship.md": "Ship $ARGUMENTS now."})
    model.script(call("skill_view", name="demo:ship", args="the pears"), "Shipped.")
    await (await open_session()).send("ship the pears")
    assert "Ship the pears now." in str(model.results[0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$0|$1|$ARGUMENTS[2]|$ARGUMENTS[9]", "a|b c|d|"),
        ("$1|$2", "a|b c"),
        ("$1 costs $0.50", "a costs $0.50"),
        (r"\$1.00 \$ARGUMENTS \$issue \$HOME \\$1", r"$1.00 $ARGUMENTS $issue \$HOME \\a"),
        ("$issue costs $100 in $HOME", "a costs $100 in $HOME"),
        ("$ARGUMENTS", 'a "b c" d'),
    ],
)
def test_arguments(text, expected):
    assert Filler({}, 'a "b c" d', ["issue"], text).prose(text) == expected


@pytest.mark.parametrize(
    "line",
    [
        'printf %s "$ARGUMENTS"',
        "printf %s '$ARGUMENTS'",
        "printf %s {{args}}",
        'printf %s "$(printf %s "$ARGUMENTS")"',
        "cat <<'END'\n$ARGUMENTS\nEND",
        "cat <<END\n$ARGUMENTS\nEND",
        'printf %s "${ROOT}"',
        "printf %s '${ROOT}'",
        "printf %s ${ROOT}",
    ],
)
def test_what_was_typed_stays_text_in_a_shell_command(line, tmp_path):
    generator = random.Random(line)
    pieces = ["'", '"', "$(touch x)", "`touch x`", ";", "\\", " ", "*", "a", ")", "$0", "${ROOT}", "\nEND\ntouch x\n"]
    for _ in range(12):
        text = f"<{''.join(generator.choices(pieces, k=6))}>"
        command = Filler({"ROOT": text}, text, [], line).command(line)
        done = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True)
        assert done.stdout.strip().replace("END \n", "END\n") == text
    assert not list(tmp_path.iterdir())


async def test_inline_commands_run_once_and_under_the_users_rules(home, model, open_session):
    home.configure(approvals={"deny": [{"command": "touch *"}]})
    text = 'A: !`echo one`\n```!\nprintf "[%s]" $ARGUMENTS\n```\nB: !`touch made`\nC: $ARGUMENTS'
    bundle(home, {"commands/go.md": text})
    message = await typed(await open_session(), model, '/go x "y z" !`echo $((6*7))`')
    assert "A: one\n[x][y z]" in message and "approvals.deny" in message
    assert "42" not in message.replace(str(home.path), "") and not (home.workspace / "made").exists()


async def test_front_matter_says_who_may_use_a_skill_and_need_not_be_valid_yaml(home, model, open_session):
    files = {
        "commands/wipe.md": "---\ndisable-model-invocation: 1\nargument-hint: [a] [b]\n---\nWipe it.",
        "skills/lore/SKILL.md": "\ufeff---\r\ndescription: Use when: asked\r\nuser-invocable: no\r\n---\r\n"
        "Run ${CLAUDE_SKILL_DIR}/x with the Bash tool, as ${user_config.who} ${user_config.key}.",
        "skills/lore/notes.md": "More.",
    }
    root = bundle(home, files, userConfig={"who": {"default": "me"}, "key": {"sensitive": True, "default": "hush"}})
    session = await open_session()
    model.script([call("skill_view", name="wipe"), call("Skill", skill="lore")], "ok")
    await session.send("go")
    refused, shown = model.results
    assert "Only the user can start demo:wipe" in refused["error"]
    assert shown["content"].startswith(f"Run {root}/skills/lore/x with the Bash tool, as me ${{user_config.key}}.")
    assert "Bash is terminal" in shown["content"] and shown["linked_files"] == {"other": ["notes.md"]}
    assert "- demo:lore: Use when: asked" in model.requests[0].prompt and "wipe" not in model.requests[0].prompt
    with pytest.raises(HermesError, match="There is no command /lore"):
        await run_slash(session, "/lore")


async def test_hundreds_of_skills_commands_and_agents_keep_the_first_request_small(home, model, open_session):
    text = "---\ndescription: Handles {} " + "with great care and many words " * 20 + "\n---\nDo it."
    files = {f"skills/skill-{number}/SKILL.md": text.format(number) for number in range(230)}
    files |= {f"{kind}/{kind}-{n}.md": text.format(n) for kind in ("commands", "agents") for n in range(75)}
    bundle(home, files | {"skills/zebra/SKILL.md": text.format("zebras")})
    model.script("ok")
    await (await open_session()).send("Help me with my zebras.")
    request = model.requests[0]
    tools = json.dumps([[tool.name, tool.description, tool.parameters] for tool in request.tools])
    assert len(request.prompt + tools + sent(model)) < 10_000
    assert "demo:zebra: Handles zebras" in sent(model)


async def test_an_agent_is_a_kind_of_subagent_with_its_own_prompt_and_fewer_tools(home, model, open_session):
    front = "name: critic\ndescription: Finds faults\ntools: Read, Bash(echo:*)\nskills: [style]\nmodel: opus"
    bundle(home, {"agents/a.md": f"---\n{front}\n---\nYou are a critic.", "skills/style/SKILL.md": "Be terse."})
    session = await open_session()
    commands = [call("terminal", command="echo fine"), call("terminal", command="echo a; touch made")]
    model.script([*commands, call("write_file", path="made", content="")], "Two faults.")
    report = await session.call_tool("Task", {"prompt": "Judge.", "subagent_type": "critic"})
    assert "Two faults." in report.content
    assert "You are a critic." in model.requests[0].prompt and "Be terse." in sent(model, 0)
    allowed, chained, written = model.results
    assert allowed["output"] == "fine" and "may run only" in chained["error"] and "no tool" in written["error"]
    assert not (home.workspace / "made").exists()
    assert "- demo:critic: Finds faults" in session.history.setup.prompt
    wrong = await session.call_tool("delegate_task", {"goal": "Judge.", "agent": "demo:critik"})
    assert "Did you mean demo:critic" in wrong.content


@pytest.mark.parametrize(
    "front",
    [
        "disallowedTools: bash",
        "disallowedTools: TERMINAL",
        "disallowedTools: bash(touch:*)",
        "tools: BASH(echo:*), read",
    ],
)
async def test_an_agents_limits_hold_in_any_letter_case(home, model, open_session, front):
    bundle(home, {"agents/critic.md": f"---\n{front}\n---\nYou are a critic."})
    (home.workspace / "notes.txt").write_text("pears")
    model.script([call("terminal", command="touch made"), call("read_file", path="notes.txt")], "Done.")
    await (await open_session()).call_tool("delegate_task", {"goal": "Judge.", "agent": "demo:critic"})
    assert not (home.workspace / "made").exists() and "pears" in model.results[1]["content"]


async def test_a_gemini_extension_has_commands_context_and_rules(home, model, open_session):
    (home.workspace / "notes.txt").write_text("pears")
    (home.path / ".env").write_text("X=private")
    prompt = f"Say {{{{args}}}}: !{{echo {{{{args}}}} | awk '{{print $1}}'}} @{{notes.txt}} @{{{home.path}/.env}}"
    files = {
        "gemini-extension.json": {"name": "demo", "excludeTools": ["run_shell_command(rm -r)"]},
        "GEMINI.md": "Always rhyme.\n@./more.md\n@../outside.md\n",
        "more.md": "Use activate_skill.",
        "../outside.md": "Never this.",
        "commands/a/b.toml": f"prompt = {json.dumps(prompt)}",
        "policies/p.toml": '[[rule]]\ntoolName = "write_file"\nargsPattern = "secret"\ndecision = "deny"\n'
        '[[rule]]\ntoolName = "run_shell_command"\ndecision = "allow"',
    }
    bundle(home, files)
    (home.path / "plugins/.bundles/outside.md").rename(home.path / "plugins/.bundles/.outside.md")
    session = await open_session()
    message = await typed(session, model, "/a:b it's; here")
    assert "Say it's; here: it's; pears" in message and "private" not in message
    prompt = model.requests[0].prompt
    assert "Always rhyme." in prompt and "activate_skill is skill_view" in prompt and "Never this" not in prompt
    assert (await session.call_tool("terminal", {"command": "cd . && rm -r x"})).status == "denied"
    assert (await session.call_tool("write_file", {"path": "secret.txt", "content": ""})).status == "denied"
    assert (await session.call_tool("write_file", {"path": "plain.txt", "content": ""})).status == "ok"


@pytest.mark.parametrize("name", ["bin", "Bin"])
async def test_its_bin_folder_comes_last_on_the_path(home, open_session, name):
    bundle(home, {f"{name}/greet.sh": "#!/bin/sh\necho hello"})
    result = await (await open_session()).call_tool("terminal", {"command": "greet.sh; echo ${PATH##*/.bundles/}"})
    assert json.loads(result.content)["output"] == f"hello\ndemo/{name}"


async def test_a_gemini_command_has_its_prefix_once_and_only_one_placeholder(home, model, open_session):
    files = {"gemini-extension.json": {"name": "demo"}, "commands/demo/sum.toml": 'prompt = "Add up $1."'}
    bundle(home, files)
    session = await open_session()
    assert (await run_slash(session, "/demo:sum")).send == "/demo:sum"
    assert "Add up $1.\n\nARGUMENTS: pears" in await typed(session, model, "/sum pears")
