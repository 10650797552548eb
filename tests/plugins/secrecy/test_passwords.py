import pytest

PASSWORD = "blue-tiger-moon7"


async def test_commands_get_no_password_unless_it_is_passed_through(home, open_session):
    url = f"postgres://app:{PASSWORD}@db/app"
    home.environ |= {
        "DATABASE_URL": url,
        "GIVEN_URL": url,
        "PGPASSWORD": "x",
        "SSHPASS": "x",
        "PLAIN_URL": "redis://db",
    }
    home.environ |= {"DSN": f"host=db password={PASSWORD}", "PIP_INDEX_URL": f"https://me:{PASSWORD}@pkg.test/simple"}
    home.configure(terminal={"env_passthrough": ["GIVEN_URL"]})
    command = "echo :$DATABASE_URL$PGPASSWORD$SSHPASS$DSN: $PLAIN_URL $GIVEN_URL ${#GIVEN_URL} $PIP_INDEX_URL"
    result = await (await open_session()).call_tool("terminal", {"command": command})
    assert f":: redis://db postgres://app:[secret]@db/app {len(url)} https://me:[secret]@pkg.test" in result.content


@pytest.mark.parametrize("place", ["environment", ".env", "config"])
async def test_the_password_in_an_address_is_a_known_secret(home, open_session, place):
    url = "postgres://app:blue%2Ftiger-moon@db/app"
    if place == "environment":
        home.environ["DATABASE_URL"] = url
    elif place == ".env":
        (home.path / ".env").write_text(f"DATABASE_URL={url}\n")
    else:
        home.configure(mine={"address": url})
    mask = (await open_session()).profile.secrets.mask
    assert mask(f"{url} or blue/tiger-moon") == "postgres://app:[secret]@db/app or [secret]"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"https://me:{PASSWORD}@git.test/a.git", "https://me:[secret]@git.test/a.git"),
        ("redis://:p@ss1@cache:6379", "redis://:[secret]@cache:6379"),
        ("https://ghp_x8Kq2mZp9LwR4tVb7Nc3@git.test/a", "https://[secret]@git.test/a"),
        ("https://x8Kq2mZp9LwR4tVb7Nc3:x-oauth-basic@git.test", "https://[secret]:x-oauth-basic@git.test"),
        ("ssh://git@git.test:22/a.git", None),
        ("http://localhost:3000/@vite/client", None),
        ("http://localhost:3000?to=me@a.test", None),
        ("postgres://user:password@localhost/db", None),
        ("f'postgres://{user}:{settings.password}@{host}'", None),
        ("postgres://app:${DB_PASSWORD}@db postgres://app:<password>@db mysql://%s:%s@db", None),
    ],
)
async def test_any_address_in_output_loses_its_password_and_nothing_else(use, put, text, shown):
    put("f", text)
    assert (await use("terminal", command="cat f"))["output"] == (shown or text)
    assert (await use("read_file", path="f"))["content"] == f"1|{shown or text}"


async def test_a_remote_of_git_reaches_neither_the_screen_nor_the_store(home, session, use, put):
    put("config", f'[remote "origin"]\nurl = https://me:{PASSWORD}@git.test/a.git\n')
    events = []
    session.listen(events.append)
    result = await use("terminal", command="git config -f config remote.origin.url; seq 30000")
    assert "me:[secret]@git.test" in result["output"] and PASSWORD not in repr(events)
    assert not [path for path in home.path.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]


async def test_an_export_hides_a_password_that_was_stored(home, model, session):
    model.script("Noted.")
    await session.send(f"Mine is postgres://app:{PASSWORD}@db/app")
    assert home.run("sessions", "export", str(file := home.workspace / "out.jsonl")).returncode == 0
    assert "app:[secret]@db" in file.read_text() and PASSWORD not in file.read_text()
