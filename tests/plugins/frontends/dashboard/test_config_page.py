"""The Config page in Chromium: secrets, bad values, names with dots, and a broken file."""

import json

from tests.plugins.frontends.dashboard.visiting import IN_CHROMIUM, expect, serving, visiting

pytestmark = IN_CHROMIUM
KEY = "a-key-of-few-signs"


def add(app, key, value, stays=False):
    if not app.page.get_by_role("dialog").count():
        app.press("Add a setting")
    app.submit("Save", stays=stays, Key=key, Value=value)


def alert(app):
    return app.page.get_by_role("dialog").get_by_role("alert")


def test_secrets_are_moved_out_and_hidden(app):
    app.open("config")
    add(app, "model.api_keys", "[sk-first-0123456789, sk-second-0123456789]")
    add(app, "model.extra_headers", "{X-Auth: own-0123456789, X-Team: gardeners}")
    app.sees("gardeners")
    assert "0123456789" not in app.page.content() + (app.home.path / "config.yaml").read_text()
    assert app.home.profile().config.get("model.extra_headers.X-Auth") == "own-0123456789"
    app.press("Reset", app.row("model.api_keys"))
    app.submit("Reset")
    assert "sk-first" not in (app.home.path / ".env").read_text()


def test_bad_values_are_refused_with_the_cause(app):
    before = (app.home.path / "config.yaml").read_text()
    app.open("config")
    for key, value, cause in (
        ("spending.prices.half.input", "1", "output"),
        ("model.base_url", "${UNSET}", "UNSET"),
        ("dashboard.port", "99999", "65535"),
        ("terminal.backend", "dokcer", "docker"),
        ("auxiliary.vision.provider", "custmo", "custmo"),
    ):
        add(app, key, value, stays=True)
        expect(alert(app)).to_contain_text(cause)
    app.open("models")
    app.press("Change", app.row("vision"))
    app.submit("Save", stays=True, Provider="custmo", Model="sharp-eyes")
    expect(alert(app)).to_contain_text("custmo")
    assert (app.home.path / "config.yaml").read_text() == before


def test_names_with_dots_are_set_and_changed(app):
    app.open("config")
    add(app, "spending.prices.my-model-3.5", "{input: 1, output: 2}")
    app.press("Edit", app.row('"my-model-3.5".output'))
    app.submit("Save", Value="4")
    assert app.hermes("config", "get", "spending.prices", "--json")["my-model-3.5"] == {"input": 1, "output": 4}


def test_a_file_that_breaks_while_it_runs_is_mended_on_the_page(app):
    path = app.home.path / "config.yaml"
    whole = path.read_text()
    path.write_text(whole + "agent:\n  max_turns: many\n")
    app.page.goto(f"{app.url}#/models")
    app.page.goto(f"{app.url}#/skills")
    app.follow(app.page.get_by_role("link", name="Mend the config"))
    app.sees("agent.max_turns")
    box = app.page.get_by_label("config.yaml")
    box.fill(box.input_value().replace("many", "7") + "providers:\n  spare: {api_key: sk-typed-0123456789}\n")
    app.press("Save the file")
    expect(app.row("agent.max_turns")).to_contain_text("7")
    assert path.read_text().startswith(whole) and "sk-typed" not in path.read_text()
    assert app.home.profile().config.get("providers.spare.api_key") == "sk-typed-0123456789"


def test_it_starts_on_a_broken_file_and_neither_shows_nor_loses_a_secret(browser, home, endpoint):
    path = home.path / "config.yaml"
    whole = f'# mine\r\nmodel:\r\n  provider: custom\r\n  base_url: {endpoint.url}\r\n  api_key: "{KEY}"\r\n'
    path.write_bytes(whole.replace(f'{KEY}"', KEY).encode() + b"  default: scripted\r\n")
    with serving(browser, home, endpoint) as served, visiting(served) as app:
        app.sees("needs mending")
        file = f"{app.url}dashboard/config-file"
        token = {"Authorization": f"Bearer {served.link.partition('=')[2]}"}
        assert app.page.request.get(file).status == 401
        assert KEY not in json.dumps(app.page.request.get(file, headers=token).json())
        box, problem = app.page.get_by_label("config.yaml"), app.page.locator("form").get_by_role("alert")
        shown = box.input_value()
        for edited, cause in ((shown.replace('"<hidden-1>', "x"), "remove <hidden-1>"), (f"{shown}a: b", "line")):
            box.fill(edited)
            app.press("Save the file")
            expect(problem).to_contain_text(cause)
        box.fill(shown.replace("<hidden-1>", '<hidden-1>"'))
        app.press("Save the file")
        app.follow(app.page.get_by_role("link", name="Chat"))
        app.say("Hello", "Good day.")
        app.sees("Good day.")
    assert path.read_bytes() == whole.encode() + b"  default: scripted\r\n"
    assert endpoint.headers[-1]["authorization"] == f"Bearer {KEY}"


def test_the_jobs_page_does_not_cost_the_chat_its_last_good_settings(app):
    path = app.home.path / "config.yaml"
    whole = path.read_bytes()
    path.write_bytes(whole + b"oops: [\n")
    try:
        app.open("jobs")
        app.open("chat")
        app.say("Hello", "Good day.")
        app.sees("Good day.")
    finally:
        path.write_bytes(whole)
