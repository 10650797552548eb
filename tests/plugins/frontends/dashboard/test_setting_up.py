"""A new home's model and key, tokens, limits and profiles, in Chromium. Each test has a dashboard of its own."""

from contextlib import contextmanager

import pytest

from hermes import ProviderError
from hermes.testing import ScriptedEndpoint
from tests.plugins.frontends.dashboard.visiting import IN_CHROMIUM, expect, serving, visiting

pytestmark = IN_CHROMIUM
KEY = "sk-the-right-key-0123456789"


@pytest.fixture
def start(browser, home):
    @contextmanager
    def start(endpoint=None):
        with serving(browser, home, endpoint) as served, visiting(served) as app:
            app.served = served
            yield app

    return start


def test_a_new_user_sets_up_a_model_in_the_browser_alone(start, home):
    def with_the_key(_):
        is_right = endpoint.headers[-1].get("authorization") == f"Bearer {KEY}"
        return "Good day." if is_right else ProviderError("bad credentials", status=401)

    with ScriptedEndpoint(default=with_the_key) as endpoint, start(endpoint) as app:
        box, form = app.page.get_by_label("Message", exact=True), app.page.get_by_role("region", name="Choose a model")
        box.fill("hello")
        box.press("Enter")
        expect(app.page.locator(".toast")).to_contain_text("Choose a model first")
        form.get_by_label("Provider").fill(endpoint.url)
        app.open("usage")
        app.open("chat")
        expect(form.get_by_label("Provider")).to_have_value(endpoint.url)
        for key, cause in (("", "HTTP 401. A key is needed"), ("sk-a-wrong-one", "The key was refused")):
            form.get_by_label("API key").fill(key)
            app.press("Test and save")
            expect(form.get_by_role("alert")).to_contain_text(cause)
            assert not (home.path / "config.yaml").exists() and not (home.path / ".env").exists()
        form.get_by_label("API key").fill(f" {KEY} ")
        app.press("List its models")
        expect(form.get_by_role("status")).to_contain_text("scripted")
        app.press("Test and save")
        expect(form).to_have_count(0)
        expect(box).to_have_value("hello")
        box.press("Enter")
        expect(app.page.locator(".prose")).to_have_text("Good day.")
        assert KEY not in (home.path / "config.yaml").read_text() + app.page.content()


def test_a_provider_without_its_key_gets_the_form_too(start, home):
    home.configure(model={"provider": "anthropic", "default": "claude-sonnet-4-5"})
    with start() as app:
        expect(app.page.get_by_role("region", name="Choose a model")).to_contain_text("ANTHROPIC_API_KEY")


def test_a_replaced_or_removed_key_holds_in_an_open_chat(start, home, endpoint):
    (home.path / ".env").write_text("GARDEN_API_KEY=sk-the-first-of-two\n")
    home.configure(model=endpoint.config | {"api_key": "${GARDEN_API_KEY}"}, learning={"enabled": False})
    with start(endpoint) as app:
        id = app.say("Hello", "With the first.")
        app.sees("With the first.")
        app.open("keys")
        app.press("Replace")
        app.submit("Save", Value=KEY)
        app.open(f"chat/{id}")
        app.say("Again", "With the second.")
        app.sees("With the second.")
        assert endpoint.headers[-1]["authorization"] == f"Bearer {KEY}"
        (home.path / ".env").write_text("")
        app.say("Once more", "With none.")
        app.sees("With none.")
        assert "authorization" not in endpoint.headers[-1]


def test_a_changed_token_holds_from_the_next_request(start, home, endpoint):
    first, second = "the-first-token-0123456789", "the-second-token-0123456789"
    with start(endpoint) as app:

        def admitted():
            tokens = {"printed": app.served.link.partition("=")[2], "first": first, "second": second}
            asked = {name: {"Authorization": f"Bearer {token}"} for name, token in tokens.items()}
            return [name for name in asked if app.page.request.get(f"{app.url}api/sessions", headers=asked[name]).ok]

        app.open("keys")
        app.press("Add a key")
        app.submit("Save", stays=True, Name="HERMES_DASHBOARD_TOKEN", Value="short")
        expect(app.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("16 or more")
        app.submit("Save", Value=first)
        expect(app.row("HERMES_DASHBOARD_TOKEN")).to_be_visible()
        assert admitted() == ["first"]
        app.hermes("config", "set", "HERMES_DASHBOARD_TOKEN", second)
        assert admitted() == ["second"]
        app.page.get_by_label("Token").fill(second)
        app.press("Sign in")
        app.press("Remove")
        app.submit("Remove")
        app.sees("No keys yet")
        assert admitted() == []
        link = next(line for line in app.served.process.stdout if "#token=" in line)
        assert link.strip().endswith(app.page.evaluate("() => localStorage.getItem('token')"))


def test_a_limit_that_cannot_count_says_so_and_offers_to_set_the_price(start, home, endpoint):
    home.configure(model=endpoint.config | {"default": "my-model-3.5"})
    with start(endpoint) as app:
        app.open("usage")
        app.press("Set limits")
        app.submit("Save", **{"Per day": "5"})
        app.sees("cannot count my-model-3.5")
        app.open("chat")
        app.say("Hello", "Good day.")
        app.press("Set its price")
        app.submit("Save", Input="3", Output="15")
        expect(app.page.get_by_role("button", name="Set its price")).to_have_count(0)
        assert home.profile().config.get("spending.prices") == {"my-model-3.5": {"input": 3, "output": 15}}
        app.open("usage")
        app.sees("Per day: $5")
        assert "cannot count" not in app.page.locator("main").inner_text()


def test_a_running_profile_is_not_renamed_and_the_default_is_marked(start, home, browser, endpoint):
    assert home.run("profile", "create", "garden", "--clone").returncode == 0
    with serving(browser, home, endpoint, "-p", "garden"), start(endpoint) as app:
        app.open("profiles")
        expect(app.row("used by default")).to_contain_text("this dashboard")
        garden = app.row("profiles/garden")
        expect(garden).to_contain_text("running")
        app.press("Rename", garden)
        app.submit("Save", stays=True, Name="orchard")
        expect(app.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("garden is running")
        app.page.keyboard.press("Escape")
        app.press("Use by default", garden)
        expect(app.row("used by default")).to_contain_text("garden")
    assert [path.name for path in home.path.glob("profiles/*")] == ["garden"]


def test_the_built_in_model_gets_its_extra_and_a_failed_install_shows_why(start, home):
    home.environ["UV_CONFIG_FILE"] = str(home.path / "absent.toml")  # the real installer fails, and fetches nothing
    with start() as app:
        missing = {"value": [{"name": "embedded", "installed": False}]}
        app.page.route("**/extras.list", lambda route: route.fulfill(json=missing))
        app.page.route("**/model.set", lambda route: route.fulfill(json={"value": "It answered in 1 s."}))
        app.press("Built in")
        app.press("Test and save")
        expect(app.page.locator("form").get_by_role("alert")).to_contain_text("absent.toml")
        app.page.route("**/extras.install_embedded", lambda route: route.fulfill(json={"value": "Installed."}))
        app.press("Test and save")
        expect(app.page.locator(".toast")).to_contain_text("It answered")
