import pytest

from hermes import Session
from hermes.testing import call


async def test_a_replaced_key_is_used_from_the_next_request(home, endpoint):
    home.configure(model=endpoint.config | {"key_env": "FERN_API_KEY"})
    endpoint.default = "Hello."
    async with home.profile() as profile:
        profile.secrets.set("FERN_API_KEY", "sk-the-first")
        async with await Session.open(profile, workspace=home.workspace) as session:
            await session.send("One.")
            first = await profile.provider(session.model)
            profile.reload()
            assert await profile.provider(session.model) is first
            profile.secrets.set("FERN_API_KEY", "sk-the-second")
            await session.send("Two.")
    assert [sent["authorization"] for sent in endpoint.headers] == ["Bearer sk-the-first", "Bearer sk-the-second"]


@pytest.mark.parametrize("place", ["model", "entry", "completed choice"])
@pytest.mark.parametrize("written", ["${FERN_API_KEY}", "sk-the-first"])
async def test_a_key_that_another_process_changes_holds_in_an_open_session(home, endpoint, place, written):
    other = home.profile()
    other.secrets.set("FERN_API_KEY", "sk-the-first")
    key = "providers.fern.api_key" if place == "entry" else "model.api_key"
    if place == "entry":
        home.configure(providers={"fern": {"base_url": endpoint.config["base_url"]}})
        home.configure(model={"provider": "fern", "default": endpoint.config["default"]})
    other.config.set(key, written)
    endpoint.default = "Hello."
    async with home.profile() as profile:
        choice = await profile.choose_model() if place == "completed choice" else None
        async with await Session.open(profile, workspace=home.workspace, model=choice) as session:
            await session.send("One.")
            other.secrets.set("FERN_API_KEY", "sk-the-second")
            other.config.set(key, written.replace("first", "second"))
            await session.send("Two.")
            other.secrets.unset("FERN_API_KEY") if "$" in written else other.config.unset(key)
            await session.send("Three.")
    sent = [headers.get("authorization") for headers in endpoint.headers]
    assert sent == ["Bearer sk-the-first", "Bearer sk-the-second", None]


async def test_a_model_that_is_changed_in_the_config_is_used_from_the_next_turn(home, endpoint):
    def change_it(_):
        home.configure(model=endpoint.config | {"default": "second"})
        return call("search_files", pattern="x")

    home.configure(model=endpoint.config | {"default": "first"})
    endpoint.script(change_it, "Done.", "Again.")
    async with home.profile() as profile, await Session.open(profile, workspace=home.workspace) as session:
        await session.send("One.")
        await session.send("Two.")
    assert [body["model"] for body in endpoint.requests] == ["first", "first", "second"]
    assert home.notices == ["The config was changed. This session now uses second."]
