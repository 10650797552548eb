"""Each page in Chromium: a real change, checked through the command line. All share one browser and one server."""

import base64
import json
import re
import threading

from hermes import ProviderError
from hermes.testing import call
from tests.helpers import wait_until
from tests.plugins.frontends.dashboard.visiting import IN_CHROMIUM, expect

pytestmark = IN_CHROMIUM
PAGES = "chat inbox sessions subagents kanban jobs skills memory plugins profiles models keys config usage logs".split()  # noqa: SIM905
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def test_chat_with_files_a_command_and_a_diff(app):
    (app.home.workspace / "plan.txt").write_text("water weekly\n")
    files = [("notes.txt", "text/plain", b"the fern is dry"), ("dot.png", "image/png", base64.b64decode(PIXEL))]
    with app.page.expect_file_chooser() as chooser:
        app.press("Attach files")
    chooser.value.set_files([{"name": name, "mimeType": kind, "buffer": data} for name, kind, data in files])
    edit = call("patch", path="plan.txt", old_string="weekly", new_string="daily")
    id = app.say("Mend the plan", call("terminal", command="cat plan.txt"), edit, "Now **daily**.")
    expect(app.page.locator(".prose strong")).to_have_text("daily")
    expect(app.page.locator(".diff .added")).to_have_text("+water daily")
    expect(app.page.locator(".said")).to_contain_text("notes.txt")
    assert app.page.locator(".said img").evaluate("image => image.naturalWidth") == 1
    app.page.locator(".call summary").first.click()
    expect(app.page.locator(".call").first).to_contain_text("water weekly")
    assert "the fern is dry" in json.dumps(app.endpoint.requests[-1])
    assert "Now **daily**." in app.hermes("sessions", "show", id)


def test_a_reply_streams_and_outlives_the_tab(app):
    app.say("Take your time")
    for _ in range(2):
        expect(app.page.locator(".draft em")).to_have_text("far")
        app.page.reload()
    (app.home.workspace / "finish").touch()
    expect(app.page.locator(".prose")).to_have_text(["So far, so good."])


def test_output_streams_and_a_turn_can_be_stopped(app):
    go = app.home.workspace / "go"
    script = "while [ ! -e go ]; do sleep 0.1; done; echo $((6 * 7))nd; sleep 100"
    (app.home.workspace / "slow.sh").write_text(script)
    app.say("Run it", call("terminal", command="sh slow.sh"))
    expect(app.page.locator(".call")).to_contain_text("running")
    app.page.wait_for_function("() => document.querySelector('.facts').textContent")  # so the stream is open too
    go.touch()
    expect(app.page.locator(".call")).to_contain_text("42nd")
    app.page.keyboard.press("Escape")
    app.sees("Stopped.")


def test_slash_commands_and_failures(app):
    id = app.say("Hello", ProviderError("no such model", status=400))
    app.sees("no such model")
    box = app.page.get_by_label("Message", exact=True)
    box.fill("/titl")
    expect(app.page.locator(".suggested")).to_contain_text("/title")
    box.press("Tab")
    expect(box).to_have_value("/title ")
    app.say("/title Ferns")
    expect(box).to_have_value("")
    assert "Ferns" in app.hermes("sessions", "show", id)


def test_text_is_never_markup_and_images_are_not_fetched(app):
    elsewhere = app.endpoint.url
    tag = f'<img src="{elsewhere}/a.png" onerror="document.title=1"><script>document.title=1</script>'
    reply = f"{tag}\n\n![chart]({elsewhere}/b.png) [run](javascript:document.title=1) [here](#/keys) The end."
    (app.home.workspace / "page.html").write_text(tag)
    id = app.say(tag, call("read_file", path="page.html"), reply)
    app.sees("The end.")
    app.page.locator(".call summary").click()
    expect(app.page.locator(".call")).to_contain_text("<script>")
    assert app.page.locator(".prose a").all_inner_texts() == ["[image: chart]"]
    for place in (f"chat/{id}", "sessions", f"sessions/{id}"):
        app.open(place)
        app.sees("<img src=")
        assert app.page.locator("main :is(img, script)").count() == 0


def test_inbox(app):
    (doomed := app.home.workspace / "old").mkdir()
    id = app.say("Clear up", call("terminal", command="rm -rf old"), "Cleared.")
    app.sees("Approval needed")
    expect(app.page).to_have_title("(1) Hermes")
    app.open("inbox")
    app.sees("rm -rf old")
    assert doomed.exists() and "rm -rf old" in app.hermes("approvals", "list")
    app.press("Allow once")
    expect(app.page.get_by_text("Nothing waits for you")).to_be_visible()
    wait_until(lambda: "Cleared." in app.hermes("sessions", "show", id))
    assert not doomed.exists()


def test_sessions(app):
    app.endpoint.script(call("terminal", command="true"), "Quinces ripen late.")
    app.hermes("-z", "Tell me of fruit")
    app.open("sessions")
    app.page.get_by_label("Search every message").fill("quinces")
    app.sees("ripen late")
    app.follow(app.row("fruit").get_by_role("link", name="Timeline"))
    expect(app.page.locator(".step .preview")).to_have_text(["scripted", "terminal", "scripted"])
    expect(app.page.locator(".turn > p")).to_contain_text(re.compile(r"s · \S+ in · \S+ out · \$\d"))
    app.press("Rename")
    app.submit("Save", Title="Orchard")
    assert "Orchard" in app.hermes("sessions", "list")
    app.press("Delete")
    app.submit("Delete")
    assert "Orchard" not in app.hermes("sessions", "list")


def test_a_long_session_opens_at_its_end(app):
    app.open("chat/long")
    expect(app.page.get_by_text("Answer 2500.")).to_be_in_viewport()
    shown = app.page.locator(".said").count()
    assert shown < 100
    app.press("Show earlier messages")
    expect(app.page.locator(".said")).to_have_count(2 * shown)
    assert app.page.locator(".said").all_inner_texts() == [f"Question {n}?" for n in range(2501 - 2 * shown, 2501)]


def test_a_new_tab_fetches_none_of_the_app_again(app):
    (tab := app.page.context.new_page()).goto(f"{app.url}#/chat/long")
    expect(tab.get_by_text("Answer 2500.")).to_be_in_viewport()
    sizes = dict(tab.evaluate("() => performance.getEntriesByType('resource').map((r) => [r.name, r.transferSize])"))
    assert {size for url, size in sizes.items() if url.endswith((".js", ".css"))} == {0}
    tab.locator(".said").last.hover()
    expect(tab.locator(".said").last).to_have_attribute("title", re.compile(r"\d:\d\d"))


def test_subagents(app):
    released = threading.Event()

    def answer(body):
        if "Split it up" in json.dumps(body["messages"]):
            return "Under way."
        released.wait(100)
        return "Too late."

    app.endpoint.default = answer
    try:
        app.say("Split it up", call("delegate_task", tasks=[{"goal": "Count the pears"}]))
        app.open("subagents")
        expect(app.row("Count the pears")).to_contain_text("running")
        child = app.row("Count the pears").get_by_role("link").get_attribute("href").rpartition("/")[2]
        app.press("Steer")
        app.submit("Send", Message="Only the ripe ones")
        app.press("Stop")
        expect(app.row("Count the pears")).to_contain_text("interrupted")
        assert "interrupted" in app.hermes("sessions", "show", child, "--full").lower()
    finally:
        released.set()


def test_kanban(app):
    app.open("kanban")
    app.press("New task")
    app.submit("Create", Title="Prune the roses")
    app.page.get_by_role("region", name="Ready").get_by_role("button").click()
    app.press("Block")
    app.submit("Block", Reason="No shears")
    expect(app.page.get_by_role("region", name="Needs you")).to_contain_text("No shears")
    [task] = app.hermes("kanban", "list", "--json")
    assert (task["title"], task["status"], task["assignee"]) == ("Prune the roses", "blocked", "default")


def test_jobs(app):
    app.open("jobs")
    app.press("New job")
    app.submit("Save", stays=True, Name="Weather", Schedule="whenever", Prompt="Is it raining?")
    expect(app.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("whenever")
    app.submit("Save", Schedule="every 2h")
    app.sees("No scheduler is running")
    [job] = app.hermes("cron", "list", "--json")
    assert (job["name"], job["prompt"]) == ("Weather", "Is it raining?")
    app.press("Run now")
    app.sees("queued")
    app.endpoint.script("Dry all day.")
    app.hermes("cron", "tick")
    app.press("Output")
    expect(app.page.get_by_role("dialog")).to_contain_text("Dry all day.")


def test_skills(app):
    text = "---\nname: pruning\ndescription: Prune roses. Use in spring.\n---\nCut above a bud.\n"
    app.say("Learn it", call("skill_manage", action="create", name="pruning", content=text), "Learnt.")
    app.sees("Learnt.")
    app.open("skills")
    app.press("Read", app.row("Prune roses"))
    expect(app.page.get_by_role("dialog")).to_contain_text("Cut above a bud.")
    app.page.keyboard.press("Escape")
    (switch := app.page.get_by_role("switch", name="code-review")).click()
    expect(switch).not_to_be_checked()
    app.press("Undo")
    app.sees("undone")
    statuses = {skill["name"]: skill["status"] for skill in app.hermes("skills", "list", "--json")}
    assert "disabled" in statuses["code-review"] and "pruning" not in statuses


def test_memory(app):
    app.say("Remember", call("memory", action="add", target="user", content="Grows ferns."), "Noted.")
    app.sees("Noted.")
    app.open("memory")
    app.press("Diff")
    expect(app.page.locator(".added")).to_have_text("+Grows ferns.")
    app.page.keyboard.press("Escape")
    app.press("Undo")
    app.sees("undone")
    app.press("Add", app.page.get_by_role("region", name="About you"))
    app.submit("Save", Entry="--Grows moss.")
    assert app.hermes("memory", "show", "--json")["user"]["entries"] == ["--Grows moss."]


def test_plugins(app):
    app.open("plugins")
    app.page.get_by_label("Filter plugins").fill("claw")
    app.page.get_by_role("switch", name="claw").click()
    app.submit("Turn off")
    expect(app.page.get_by_role("switch", name="claw")).not_to_be_checked()
    assert app.hermes("config", "get", "plugins.disabled", "--json") == ["claw"]


def test_profiles(app):
    app.open("profiles")
    app.press("New profile")
    app.submit("Create", Name="garden")
    assert "garden" in app.hermes("profile", "list")
    app.press("Delete", app.row("garden"))
    app.submit("Delete")
    assert "garden" not in app.hermes("profile", "list")


def test_models(app):
    app.open("models")
    app.press("Change", app.row("vision"))
    app.submit("Save", Model="sharp-eyes")
    assert app.hermes("config", "get", "auxiliary.vision.model").strip() == "sharp-eyes"
    app.endpoint.default = "ok"
    try:
        app.press("Change the main model")
        app.submit("Save", Provider=app.endpoint.url, Model="bigger")
        assert app.hermes("model", "--json")["model"] == "bigger"
        app.open("chat")
        app.say("Hello", "From the new one.")
        app.sees("From the new one.")
        assert app.endpoint.requests[-1]["model"] == "bigger"
    finally:
        app.home.configure(model=app.endpoint.config)


def test_keys(app):
    app.home.configure(model=app.endpoint.config | {"key_env": "GARDEN_API_KEY"})
    for value in ("sk-the-first-of-two", "sk-never-shown-again"):
        app.open("keys")
        app.press("Add a key")
        app.submit("Save", Name="GARDEN_API_KEY", Value=value)
        app.open("chat")
        app.say("Hello", "With that key.")
        app.sees("With that key.")
        assert f"Bearer {value}" in app.endpoint.headers[-1].values()
    app.open("keys")
    app.sees("GARDEN_API_KEY")
    assert "never-shown" not in app.page.content()
    assert app.hermes("config", "get", "GARDEN_API_KEY").strip() == "[secret]"


def test_config(app):
    app.open("config")
    app.page.get_by_label("Filter settings").fill("terminal.timeout")
    app.press("Edit")
    app.submit("Save", stays=True, Value="soon")
    expect(app.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("terminal.timeout")
    app.submit("Save", Value="321")
    assert app.hermes("config", "get", "terminal.timeout", "--json") == 321
    assert (app.home.path / "config.yaml").read_text().startswith("# mine\n")


def test_usage(app):
    app.say("Hello", "Good day.")
    app.sees("Good day.")
    app.open("usage")
    total = app.hermes("insights", "--json")["total"]
    expect(app.page.locator(".figures dd").nth(1)).to_have_text(str(total["requests"]))
    assert app.page.locator(".bar").last.locator("div").bounding_box()["height"] > 100
    app.press("Set limits")
    app.submit("Save", **{"Per month": "99999.5"})
    assert app.hermes("config", "get", "spending.per_month", "--json") == 99999.5


def test_logs(app):
    """The page changes nothing, so the change is a failed turn."""
    app.say("Hello", ProviderError("the well is dry", status=400))
    app.sees("the well is dry")
    app.open("logs")
    app.page.get_by_label("Filter lines").fill("well is dry")
    line = next(line for line in app.hermes("logs").splitlines() if "well is dry" in line)
    expect(app.page.locator(".log span").first).to_have_text(line)


def test_every_page_fits_a_phone(app):
    app.page.set_viewport_size({"width": 360, "height": 700})
    for name in PAGES:
        app.press("Menu")
        app.page.locator(f"nav a[data-page={name}]").click()
        app.open(name)
        expect(app.page.locator("main h1")).to_be_visible()
        assert app.page.locator("main").evaluate("main => main.scrollWidth <= innerWidth"), name


def test_keyboard_and_themes(app):
    def paper():
        return app.page.evaluate("() => getComputedStyle(document.body).backgroundColor")

    light = paper()
    app.page.emulate_media(color_scheme="dark")
    assert paper() != light
    for _ in range(2):
        app.page.keyboard.press("Shift+Tab")
        if app.page.evaluate("() => document.activeElement.textContent") == "Theme: auto":
            break
    app.page.keyboard.press("Enter")
    assert paper() == light
    for key in ("Shift+Tab", "Shift+Tab", "Enter"):
        app.page.keyboard.press(key)
    expect(app.page.locator("main h1")).to_have_text("Usage")


def test_the_browser_is_opened_with_a_ticket(app, served):
    given = app.home.path / "opener.url"
    wait_until(lambda: given.exists() and given.read_text().endswith("\n"))
    assert served.link.partition("=")[2] not in given.read_text()
    for label in ("Message", "Token"):
        app.page.evaluate("() => localStorage.clear()")
        app.page.goto("about:blank")
        app.page.goto(given.read_text().strip())
        expect(app.page.get_by_label(label, exact=True)).to_be_visible()


def test_signing_in(app, served):
    assert "token" not in app.page.url
    app.page.evaluate("() => localStorage.clear()")
    app.page.reload()
    app.page.get_by_label("Token").fill("a wrong one, é")
    app.press("Sign in")
    expect(app.page.get_by_role("alert")).to_contain_text("not this dashboard's token")
    app.page.get_by_label("Token").fill(served.link.partition("=")[2])
    app.press("Sign in")
    expect(app.page.get_by_label("Message", exact=True)).to_be_visible()
