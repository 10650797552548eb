import asyncio
import json

import pytest

from hermes import ProviderError, Session
from hermes.testing import ScriptedEndpoint
from tests.helpers import Terminal, invoke, lay_out


@pytest.fixture
def server(home):
    """Stands in for OpenRouter too. It answers each key in `statuses` with that status."""
    with ScriptedEndpoint() as server:
        server.statuses = {}
        server.sent_keys = lambda: [sent.get("authorization", "").removeprefix("Bearer ") for sent in server.headers]
        server.default = lambda _: (
            ProviderError("no", status=status) if (status := server.statuses.get(server.sent_keys()[-1])) else "Hello!"
        )
        home.environ["OPENROUTER_BASE_URL"] = server.url
        yield server


def section(home, key="model"):
    return home.profile().config.get(key, raw=True)


def test_setup_with_an_address_takes_one_answer(home, server):
    ran = invoke(home, "setup", input=server.url.removeprefix("http://").removesuffix("/v1") + "\n")
    assert ran.stdout.index("ollama") < ran.stdout.index("openrouter") and "Hello!" in ran.stdout
    assert section(home) == {"provider": "custom", "default": "scripted", "base_url": server.url}
    assert home.send("hi").answer == "Hello!"


def test_setup_saves_a_key_only_once_it_works(home, server):
    server.statuses = {"sk-or-wrong-key": 401}
    assert "refused" in str(invoke(home, "setup", input="6\nsk-or-wrong-key\n").exception)
    assert "A key is needed for openrouter" in str(invoke(home, "setup", input="6\n").exception)
    assert not (home.path / "config.yaml").exists() and not (home.path / ".env").exists()
    assert invoke(home, "setup", input='99\nOpenRouter\nOPENROUTER_API_KEY="sk-or-right-key"\n').exit_code == 0
    assert (home.path / ".env").read_text() == "OPENROUTER_API_KEY=sk-or-right-key\n"


@pytest.mark.parametrize("answers", ["", "wrong-key\n", "wrong-key\n\n"])
def test_a_server_that_refuses_to_list_its_models_casts_doubt_on_the_address_and_key(
    home, server, monkeypatch, answers
):
    monkeypatch.setattr("hermes.testing.endpoint._Handler.do_GET", lambda self: self._send(401, "text/plain", "no"))
    ran = invoke(home, "setup", input=f"{server.url}\n{answers}")
    assert ran.exit_code == 1
    assert "Check the address" in f"{ran.output}{ran.exception}"
    assert not (home.path / "config.yaml").exists()
    assert invoke(home, "setup", input=f"{server.url}\nright-key\nunlisted\n").exit_code == 0
    assert section(home)["default"] == "unlisted"


def test_on_a_terminal_a_failure_leads_back_and_the_key_is_not_shown(home, server):
    server.statuses = {"": 401}
    with Terminal(home, "setup") as terminal:
        terminal.expect("name or address: ")
        terminal.type("olama\n")
        terminal.expect("Did you mean ollama(.|\n)*name or address: ")
        assert terminal.screen.count("Where should the model run?") == 1
        terminal.type(f"{server.url}\n")
        terminal.expect("API key for this server: ")
        terminal.type("lab-secret-key\n")
        terminal.expect("Your time zone")
        terminal.type("berlin\n")
        terminal.expect("Europe/Berlin(.|\n)*Start a chat")
    assert "lab-secret-key" not in terminal.screen + (home.path / "config.yaml").read_text()
    assert home.send("hi").answer == "Hello!"


def test_changing_provider_leaves_nothing_stale_and_loses_nothing(home, server):
    old = f"# mine\nmodel:\n  provider: custom\n  model: a\n  api_base: {server.url}\n  api_key: lab-key\n"
    lay_out(home.path, {"config.yaml": old + "  context_length: 9000\n", ".env": "OPENROUTER_API_KEY=sk-or-one\n"})
    assert "hermes model 127-0-0-1" in invoke(home, "model", "openrouter:vendor/b:free").stdout
    assert section(home) == {"provider": "openrouter", "default": "vendor/b:free"}
    assert invoke(home, "model", "127-0-0-1", "a").exit_code == 0
    assert server.sent_keys() == ["sk-or-one", "lab-key"]
    assert json.loads(invoke(home, "model", "--json").stdout) == {"provider": "custom:127-0-0-1", "model": "a"}
    assert json.loads(invoke(home, "model", "openrouter", "--list", "--json").stdout) == ["scripted"]
    assert (home.path / "config.yaml").read_text().startswith("# mine\n")


@pytest.mark.parametrize("provider", ["openrouter", "custom", "lab"])
async def test_keys_rotate_on_a_limit_and_stay_rotated(home, server, provider):

    address = {"base_url": server.url}
    home.configure(model={"provider": provider, "default": "m"} | (address if provider == "custom" else {}))
    home.configure(providers={"lab": address} if provider == "lab" else None)
    for key in ("key-number-1", "key-number-2", "key-number-3", "key-number-2"):
        assert (await asyncio.to_thread(invoke, home, "auth", "add", provider, input=f"{key}\r\n")).exit_code == 0
    server.statuses = {"key-number-1": 429, "key-number-2": 402}
    async with home.profile() as profile, await Session.open(profile) as session:
        assert [(await session.send("hi")).answer for _ in range(2)] == ["Hello!"] * 2
    assert [key[-1] for key in server.sent_keys()] == ["1", "2", "3", "3"]
    tested = await asyncio.to_thread(invoke, home, "auth", "status", "--test", "--json")
    assert [row["state"] == "works" for row in json.loads(tested.stdout)] == [False, False, True]
    await asyncio.to_thread(invoke, home, "auth", "logout", provider, "2")
    assert len(json.loads((await asyncio.to_thread(invoke, home, "auth", "list", "--json")).stdout)) == 2
    await asyncio.to_thread(invoke, home, "auth", "logout", provider, "-y")
    assert "key-number" not in (home.path / ".env").read_text() + tested.stdout


def test_with_every_key_limited_the_usual_retries_follow(home, server):
    home.configure(model={"provider": "openrouter", "default": "m"}, agent={"api_max_retries": 1})
    lay_out(home.path, {".env": "OPENROUTER_API_KEY=one\nOPENROUTER_7_API_KEY=two\n"})
    server.statuses = {"one": 429, "two": 429}
    assert "429" in home.send("hi").reason
    assert server.sent_keys() == ["one", "two"]


def test_a_vendors_keys_do_not_follow_a_proxys_own_key(home, server):
    home.configure(model={"provider": "openrouter", "default": "m", "base_url": server.url, "api_key": "proxy"})
    lay_out(home.path, {".env": "OPENROUTER_API_KEY=vendor\n"})
    server.statuses = {"proxy": 401}
    assert (home.send("hi").status, server.sent_keys()) == ("failed", ["proxy"])


def test_the_originals_pool_is_used_and_logout_keeps_the_rest_of_its_file(home, server):
    pool = [
        {"label": "b", "auth_type": "api_key", "priority": 1, "source": "manual", "access_token": "second"},
        {"label": "a", "auth_type": "api_key", "priority": 0, "source": "manual", "access_token": "first"},
        {"label": "gone", "auth_type": "api_key", "source": "env:OPENROUTER_API_KEY", "access_token": "stale"},
    ]
    lay_out(home.path, {"auth.json": json.dumps({"version": 1, "credential_pool": {"openrouter": pool}})})
    server.statuses = {"first": 429}
    assert (home.send("hi").answer, server.sent_keys()) == ("Hello!", ["first", "second"])
    invoke(home, "auth", "logout", "openrouter", "-y")
    left = json.loads((home.path / "auth.json").read_text())
    assert (left["version"], left["credential_pool"]) == (1, {"openrouter": pool[2:]})


def test_fallbacks_are_added_used_and_removed(home, server):
    home.configure(model=server.config | {"api_key": "spent"}, fallback_model={"provider": "zai"})
    server.statuses = {"spent": 402}
    assert "Added spare at openrouter" in invoke(home, "fallback", "add", "or", "spare").stdout
    assert "Did you mean" in str(invoke(home, "fallback", "add", "openruter", "m").exception)
    invoke(home, "fallback", "remove", "zai")
    assert (home.send("hi").answer, server.requests[-1]["model"]) == ("Hello!", "spare")
    assert invoke(home, "fallback").stdout == "1. spare at openrouter\n"
    invoke(home, "fallback", "remove", "1")
    assert json.loads(invoke(home, "fallback", "list", "--json").stdout) == []


@pytest.mark.parametrize(("model", "reason"), [(None, "No model is set up"), ({"provider": "nous"}, "needs a key")])
def test_a_chat_with_no_usable_model_starts_with_setup(home, server, model, reason):
    home.configure(model=model)
    server.script("Hello!", "Kohlrabi.")
    with Terminal(home) as terminal:
        terminal.expect(f"{reason}(.|\n)*name or address: ")
        terminal.type(f"{server.url}\n")
        terminal.expect("Saved in(.|\n)*Your time zone")
        terminal.type("berlin\n")
        terminal.expect("Europe/Berlin(.|\n)*scripted")
        terminal.type("What to plant?\r")
        terminal.expect("Kohlrabi")
