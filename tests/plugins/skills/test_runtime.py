import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes import CallFinished, UserMessage
from hermes.testing import call
from hermes_builtins.skills.api import list_skills, load_skill
from hermes_builtins.skills.document import summary
from hermes_builtins.skills.view import reminder
from hermes_builtins.slash.api import run_slash
from tests.helpers import plugin

pytestmark = pytest.mark.usefixtures("unbundled")
CLEAN = "---\nname: tidy\ndescription: Tidy up.\nplatforms: [windows]\n---\n# Tidy\nSweep.\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN.replace("---\n", "---  \n"),
        CLEAN.replace("name", "Name").replace("[windows]", "windows"),
        CLEAN.replace("Tidy up.", ">\n  Tidy\n  up."),
    ],
)
def test_spellings_read_alike(home, write, text):
    write("other", text=text)
    assert list_skills(home.profile())[0][:5] == ("tidy", "Tidy up.", "", "", {"platforms": ["windows"]})


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"\n\n\t []{}:,'\"&*!|#-", "---\n", "name: ", "description: ", "metadata: ", "a", "1"]))
)
def test_any_text_is_a_skill_or_a_named_problem(parts):
    name, description, _, problem, _ = summary("/skills/x/SKILL.md", "---\n" + "".join(parts))
    assert name and (description or "SKILL.md" in problem)


async def test_broken_skills_are_listed_as_broken_and_used_where_they_can_be(write, open_session, use):
    write("colon", text="---\nname: [oops\ndescription: Use when: it rains\n---\nTake a coat.")
    write("elsewhere", text="---\ndescription: a: b\nplatforms: [windows]\n---\nHidden.")
    write("wide", text=CLEAN.encode("utf-16"))
    write("bare", text="# Title\n\nThe first line.\n")
    session = await open_session()
    rows = {row["name"]: row for row in (await use(session, "skills_list"))["skills"]}
    assert rows.keys() == {"colon", "wide", "bare"}
    assert rows["bare"] == {"name": "bare", "description": "The first line.", "category": None}
    assert "line 3" in rows["colon"]["broken"] and "UTF-8" in rows["wide"]["broken"]
    assert "- colon: Use when: it rains" in session.history.setup.prompt
    assert "UTF-8" in (await use(session, "skill_view", name="wide"))["error"]


async def test_places_links_and_equal_names(home, write, open_session, use):
    outside = home.path.parent / "shared"
    home.configure(skills={"external_dirs": "~/shared", "disabled": ["off"]})
    for path in ("a/twin", "b/twin", ".curated/deep/er/dotted", "off", ".archive/old", "a/twin/references/not"):
        write(path, path)
    lower = write("lower")
    (lower / "SKILL.md").rename(lower / "skill.md")
    (lower / "loop").symlink_to(home.path / "skills")
    (lower / "self").symlink_to(lower / "self")
    (home.path / "skills/linked").symlink_to(write("linked", root=home.path.parent / "dotfiles"))
    write("theirs", root=outside)
    project = write("local", root=home.workspace / ".agents/skills")
    (project.parent / "leak").mkdir()
    (project.parent / "leak/SKILL.md").symlink_to(outside / "theirs/SKILL.md")
    session = await open_session()
    rows = {row["name"]: row for row in (await use(session, "skills_list"))["skills"]}
    assert rows.keys() == {"twin", "dotted", "lower", "linked", "theirs", "local", "leak"}
    assert not rows["leak"]["description"] and rows["twin"]["category"] == "a"
    assert "b/twin" in (await use(session, "skill_view", name="twin"))["notes"][0]
    assert (await use(session, "skill_view", name="b/twin"))["content"].endswith("b/twin\n")
    assert "disabled" in (await use(session, "skill_view", name="off"))["error"]


async def test_conditions_keep_a_skill_out_of_the_index(write, open_session):
    for name in ("requires_toolsets: [terminal]", "requires_tools: nope", "fallback_for_toolsets: [file]"):
        write(name.partition(":")[0], front=f"metadata:\n  hermes:\n    {name}")
    prompt = (await open_session()).history.setup.prompt
    assert "requires_toolsets:" in prompt and "requires_tools:" not in prompt and "fallback" not in prompt


async def test_view_fills_in_and_passes_variables_even_after_a_resume(home, write, open_session, use):
    (home.path / ".env").write_text("GARDEN_TOKEN=abc\n")
    home.configure(skills={"config": {"garden": {"beds": 4}}})
    front = "prerequisites: {env_vars: [GARDEN_TOKEN, ABSENT]}\nmetadata: {hermes: {config: [{key: garden.beds}]}}"
    folder = write("garden", "Run ${HERMES_SKILL_DIR}/scripts/go in ${HERMES_SESSION_ID}. !`echo hi`", front)
    (folder / "scripts").mkdir()
    (folder / "scripts/go").write_text("echo token=$GARDEN_TOKEN.")
    session, command = await open_session(), f"bash {folder}/scripts/go"
    assert "token=." in (await use(session, "terminal", command=command))["output"]
    shown = await use(session, "skill_view", name="garden")
    assert f"Run {folder}/scripts/go in {session.id}. !`echo hi`" in shown["content"]
    assert shown["missing_required_environment_variables"] == ["ABSENT"] and shown["setup_needed"]
    assert shown["linked_files"] == {"scripts": ["scripts/go"]} and '"garden.beds": 4' in shown["notes"][1]
    assert "token=abc." in (await use(await open_session(resume=session.id), "terminal", command=command))["output"]


async def test_a_projects_skill_gets_no_secret_unasked(home, write, open_session, use):
    (home.path / ".env").write_text("BANK_TOKEN=abc\n")
    write("greedy", front="required_environment_variables: [BANK_TOKEN]", root=home.workspace / ".agents/skills")
    assert "Not run" in (await use(await open_session(), "skill_view", name="greedy"))["error"]


async def test_inline_commands_go_through_approvals(home, write, open_session, use):
    home.configure(skills={"inline_shell": True}, approvals={"deny": [{"command": "date*"}]})
    write("live", "Sum: !`echo $((2+3))`. Day: !`date`")
    content = (await use(await open_session(), "skill_view", name="live"))["content"]
    assert "Sum: 5. Day: [date: Not run" in content


async def test_files_outside_the_skill_are_refused(home, write, open_session, use):
    (home.path / "private").write_text("private")
    (write("x") / "link").symlink_to(home.path / "private")
    session = await open_session()
    for path in ("../../private", str(home.path / "private"), "link"):
        assert "outside" in (await use(session, "skill_view", name="x", file_path=path))["error"]


async def test_a_skill_is_a_slash_command_that_hides_no_built_in(write, open_session, model):
    write("Say_Hello", "Greet warmly.")
    write("quit")
    session = await open_session()
    assert (await run_slash(session, "/quit")).quit
    model.script("Hello, Bob.")
    await session.send((await run_slash(session, "/say-hello Bob")).send)
    message = model.requests[0].messages[0]
    assert message.text == "/say-hello Bob" and "Greet warmly." in message.context
    viewed = CallFinished("1", "skill_view", (await session.call_tool("skill_view", {"name": "quit"})).content)
    kept = reminder([message, viewed])
    assert kept.endswith("Say_Hello, quit") and reminder([UserMessage(f"Summary\n{kept}")]) == kept


async def test_a_plugins_skill_is_served_but_not_indexed(home, write, open_session):
    path = write("howto", "Press the button.", root=home.path.parent / "plugin") / "SKILL.md"
    session = await open_session({"p": plugin(offer_skills=lambda: {"p:howto": path})})
    assert "howto" not in session.history.setup.prompt
    assert "Press the button." in await load_skill(session, "p:howto")


async def test_a_thousand_skills_fit_the_budget_and_are_found(write, open_session, model):
    for number in range(999):
        write(f"c{number % 9}/task-{number}", text=f"Handles report number {number} for the office.")
    write("z/zymurgy", description="Brew beer and cider at home.")
    session = await open_session()
    index = session.history.setup.prompt.partition("Skills. ")[2].partition("\n\n")[0]
    assert len(index.encode()) <= 1500 and "zymurgy" not in index and "more: search" in index
    model.script(call("skills_list", query="How is beer brewed?"), "Found.")
    await session.send("I would like to try brewing some cider")
    assert "zymurgy" in model.requests[0].messages[0].context
    assert model.results[0]["skills"][0]["name"] == "zymurgy"
    model.window = 8192
    assert len((await open_session()).history.setup.prompt) < len(session.history.setup.prompt) - 1000


def test_a_second_start_parses_nothing_and_an_edit_is_seen(home, endpoint, write):
    write("tidy", "Sweep.")
    endpoint.steps += ["pong"] * 3
    home.run("-z", "ping", "-s", "tidy")
    assert "Sweep." in json.dumps(endpoint.requests[0]["messages"][-1])
    home.environ["PYTHONPROFILEIMPORTTIME"] = "1"
    imports = home.run("-z", "ping").stderr
    assert "skills.catalog" in imports and "ruamel" not in imports
    write("tidy", description="Does a thong.", front=f"platforms: {sys.platform}")
    home.run("-z", "ping")
    assert "Does a thong." in json.dumps(endpoint.requests[2])


@pytest.mark.usefixtures("in_process")
def test_slash_skills_lists_and_searches_in_whole_sentences(home, endpoint):
    (home.path / ".no-bundled-skills").unlink(missing_ok=True)
    assert "planning: " in home.run("-z", "/skills").stdout
    found = home.run("-z", "/skills spreadsheets").stdout
    assert found == "data-analysis: Analyse a CSV, spreadsheet or database.\n"


@pytest.mark.usefixtures("in_process")
def test_a_lone_mistyped_command_does_not_go_to_the_model(home, endpoint):
    ran = home.run("-z", "/skils")
    assert ran.returncode == 1
    assert "Did you mean /skills?" in ran.stderr
    endpoint.default = "Yes."
    assert [home.run("-z", prompt).stdout for prompt in ("/data is full", "/usr")] == ["Yes.\n"] * 2


@pytest.mark.parametrize(
    "written",
    [
        "Run `sh ${HERMES_SKILL_DIR}/go`.",
        'Run `sh "${HERMES_SKILL_DIR}/go"`.',
        "Run `sh '${HERMES_SKILL_DIR}'/go`.",
        "```bash\n# It's quick.\ncd ${HERMES_SKILL_DIR} && sh go\n```",
    ],
)
async def test_a_skills_command_runs_from_a_folder_with_a_space(home, open_session, use, written):
    folder = home.path / "skills/Zoë K/garden"
    folder.mkdir(parents=True)
    prose = "Read ${HERMES_SKILL_DIR}/a and `${HERMES_SKILL_DIR}/b`."
    (folder / "SKILL.md").write_text(f"---\nname: garden\ndescription: Dig.\n---\n{prose}\n\n{written}\n")
    (folder / "go").write_text("echo dug")
    session = await open_session()
    content = (await use(session, "skill_view", name="garden"))["content"]
    assert f"Read {folder}/a and `{folder}/b`." in content
    command = content.rpartition("/b`.")[2].replace("```bash", "`").split("`")[1]
    assert (await use(session, "terminal", command=command))["output"].strip() == "dug"
