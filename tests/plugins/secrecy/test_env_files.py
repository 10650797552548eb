import asyncio
import base64
import os
import random
import resource
import string

import pytest

from hermes import Session
from hermes.files import FINE_TICK_NS
from hermes.testing import call
from hermes_builtins.secrecy import env_files
from hermes_builtins.secrecy.values import secrets_of

KEY = "dummy_4eC39HqLyjWDarjtT1zdp7dc"
ORDINARY = """PORT=3000
NODE_ENV=development
DB_HOST=db.c9akciq32xyz.us-east-1.rds.example.com
API_URL=https://api.example.com/v1/customerOrders?format=json
MODEL=meta-llama/Llama-3.1-8B-Instruct
APP_NAME="My Application2024"
ADMIN=jsmith1984xq@example.com
BUCKET=acme-production-uploads-2024
SETTINGS=mysite.settings.production
HANDLER=PostgreSQLConnectionFactory
TZ=America/Argentina/Buenos_Aires
LIMIT=10485760000000
DATA_DIR=/var/lib/app/x8Kq2mZp9LwR4t.db
GIT_SHA=9fceb02d0ae598e95dc970b74767f19372d61af8
POSTGRES_PASSWORD=postgres
OPENAI_API_KEY=your-api-key-here
USE_TOKEN=true
DATABASE_URL=postgres://app:${DB_PASSWORD}@localhost:5432/app
# Note: ask Sam for the production values
"""


def test_ordinary_values_are_no_secrets():
    assert secrets_of(ORDINARY) == set()


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        (f"STRIPE_KEY={KEY}", "STRIPE_KEY=[secret]"),
        (f"\ufeffexport THING='{KEY}' # why\r", "THING='[secret]' # why"),
        (f"# OLD_THING={KEY}", "# OLD_THING=[secret]"),
        (f"THING: {KEY}", "THING: [secret]"),
        ("THING=3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c", "THING=[secret]"),
        ("THING=Sunny!Day42#x", "THING=[secret]"),
        ("DB_PASSWORD=hunter2", "DB_PASSWORD=[secret]"),
        ('DB_PASSWORD="two words \\" more"', 'DB_PASSWORD="[secret]"'),
        ("DB=postgres://app:blue-tiger%21@db:5432/app", "DB=postgres://app:[secret]@db:5432/app"),
        ("STRIPE=blue-tiger-4471", "STRIPE=[secret]"),
        ("DB=Server=db;User Id=app;Password=blue-tiger;", "User Id=app;Password=[secret];"),
        ("HOOK=https://hooks.example.com/services/T01/x8Kq2mZp9LwR4tVb7", "example.com/services/T01/[secret]"),
    ],
)
async def test_a_secret_is_hidden_however_it_is_written(use, put, line, shown):
    put(".env", f"{line}\nPORT=3000\n")
    content = (await use("read_file", path=".env"))["content"]
    assert shown in content and "PORT=3000" in content


@pytest.mark.parametrize("alphabet", [string.hexdigits[:16], string.ascii_letters + string.digits + "-_"])
def test_generated_values_are_found_under_any_name(alphabet):
    chance = random.Random(1)
    values = ["".join(chance.choices(alphabet, k=chance.randint(24, 64))) for _ in range(500)]
    assert secrets_of("".join(f"THING={value}\n" for value in values)) == set(values)


@pytest.mark.parametrize("name", [".env", ".env.local", ".envrc", "a/b/.env.production", "deploy/prod.env"])
async def test_programs_read_the_files_and_the_model_does_not(home, model, session, put, name):
    put(name, f"THING={KEY}\n")
    put(".env.example", "THING=x8Kq2mZp9LwR4tVb7\n")
    model.script(call("terminal", command="grep -rh THING . ; grep -rh dummy . | wc -c"), "Done.")
    await session.send("go")
    assert set(model.results[0]["output"].split()) == {"THING=[secret]", "THING=x8Kq2mZp9LwR4tVb7", f"{len(KEY) + 7}"}
    assert not [path for path in home.path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


async def test_a_file_that_is_written_or_changed_later_is_masked(use, put):
    put("a/.env", "THING=1\n")
    await use("terminal", command="ls")
    put("a/.env", f"THING={KEY}\n")
    assert (await use("terminal", command="grep -rh THING ."))["output"] == "THING=[secret]"
    made = "mkdir -p b/c; echo NEW_KEY=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ') | tee b/c/.e''nv"
    assert (await use("terminal", command=made))["output"] == "NEW_KEY=[secret]"


async def test_a_change_that_keeps_the_files_size_and_time_is_masked(use, put):
    path = put(".env", f"THING={KEY[::-1]}\n")
    os.utime(path, (1, 1))
    await asyncio.sleep(FINE_TICK_NS / 1e9)
    await use("terminal", command="ls")
    path.write_text(f"THING={KEY}\n")
    os.utime(path, (1, 1))
    assert (await use("terminal", command="cat .env"))["output"] == "THING=[secret]"


@pytest.mark.parametrize("place", ["terminal.cwd", "the repository around the workspace"])
async def test_all_that_commands_take_for_the_project_is_searched(home, open_session, place):
    project = home.workspace.parent / "project"
    for folder in ("app", ".git"):
        (project / folder).mkdir(parents=True)
    (project / ".env").write_text(f"THING={KEY}\n")
    if place == "terminal.cwd":
        home.configure(terminal={"cwd": str(project / "app")})
    session = await open_session(workspace=home.workspace if place == "terminal.cwd" else project / "app")
    assert "THING=[secret]" in (await session.call_tool("terminal", {"command": "grep -rh THING .."})).content


async def test_the_first_request_is_masked_too(model, open_session, put):
    put(".env", f"THING={KEY}\n")
    put("AGENTS.md", f"Use {KEY} here.")
    model.script("Hello.")
    await (await open_session()).send(f"Is {KEY} right?")
    assert "Use [secret] here." in model.requests[0].prompt and KEY not in repr(model.requests[0].messages)


async def test_a_session_gets_no_less_of_a_search_for_what_another_has_read(home, model, put, monkeypatch, tmp_path):
    monkeypatch.setattr(env_files, "MOST_SECRETS", 1)
    (tmp_path / "first.env").write_text(f"A_KEY={KEY[::-1]}\n")
    async with home.profile(scripted=model) as profile, await Session.open(profile, workspace=home.workspace) as first:
        first.local(env_files.EnvFiles).look_around([tmp_path / "first.env"])
        put("new/.env", f"THING={KEY}\n")
        async with await Session.open(profile, workspace=home.workspace) as second:
            assert "THING=[secret]" in (await second.call_tool("terminal", {"command": "grep -rh THING ."})).content


@pytest.mark.parametrize("name", ["app/.env", "app/.env.local"], ids=["a file", "a folder"])
async def test_what_could_not_be_read_once_is_read_later(session, use, put, name):
    put("app/.env", "THING=1\n")
    await use("terminal", command="ls")
    put(name, f"THING={KEY}\n")
    await asyncio.sleep(FINE_TICK_NS / 1e9)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, hard))
    try:
        session.local(env_files.EnvFiles).look_around([])
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert (await use("terminal", command="grep -rh dummy ."))["output"] == "THING=[secret]"


async def test_past_the_bounds_a_file_that_a_call_names_is_still_found(use, put, monkeypatch, home):
    monkeypatch.setattr(env_files, "MOST_FOLDERS", 1)
    os.mkfifo(home.workspace / ".env")
    (home.workspace / "loop").symlink_to(home.workspace)
    put("node_modules/a/.env", f"THING={KEY}\n")
    put("far/away/.env", f"THING={KEY[::-1]}\n")
    assert (await use("read_file", path="node_modules/a/.env"))["content"] == "1|THING=[secret]"
    assert (await use("terminal", command="cat far/away/.e*"))["output"] == "THING=[secret]"


async def test_too_many_secrets_are_reported(home, use, put, monkeypatch):
    monkeypatch.setattr(env_files, "MOST_SECRETS", 1)
    put(".env", f"A_KEY={KEY}\nB_KEY={KEY[::-1]}\n")
    await use("terminal", command="ls")
    assert len([notice for notice in home.notices if "Not all of" in notice]) == 1


async def test_a_line_can_be_added_or_patched_and_no_secret_is_lost(use, put):
    path = put(".env", f"PORT=1\nA_KEY={KEY}\n")
    await use("read_file", path=".env")
    for content in ("PORT=2\nA_KEY=[secret]\n", "PORT=2\nA_KEY=\n", "PORT=2\n"):
        assert "real secret" in (await use("write_file", path=".env", content=content))["error"]
    await use("patch", path=".env", old_string="PORT=1", new_string="PORT=2\nDEBUG=1")
    await use("terminal", command="echo LAST=1 >> .env")
    assert path.read_text() == f"PORT=2\nDEBUG=1\nA_KEY={KEY}\nLAST=1\n"


async def test_a_key_that_the_model_made_up_reaches_its_files_whole(home, model, session):
    model.script(call("write_file", path=".env", content=f"A_KEY={KEY}\n"))
    model.script(call("write_file", path="compose.yml", content=f"key: {KEY}\n"))
    model.script(call("write_file", path="copied.yml", content="key: [secret]\n"), "Done.")
    await session.send("go")
    assert (home.workspace / "compose.yml").read_text() == f"key: {KEY}\n"
    assert not (home.workspace / "copied.yml").exists()


@pytest.mark.parametrize(
    "command", ["base64 .env", "base64 -w0 .env", "basenc --base64url .env", "basenc --base16 .env"]
)
async def test_an_encoded_file_gives_no_secret_away(use, put, command):
    keys = [f"{KEY}{'?>' * index}{index}" for index in range(6)]
    put(".env", "".join(f"K{'E' * index}_KEY={key}\n" for index, key in enumerate(keys)))
    output = (await use("terminal", command=command))["output"]
    assert output.count("[secret]") >= len(keys)
    pieces = [KEY[start : start + 6].encode() for start in range(len(KEY) - 6)]
    forms = [form for piece in pieces for form in (base64.b64encode(piece).decode(), piece.hex().upper())]
    assert not [form for form in forms if form in output.replace("\n", "")]
