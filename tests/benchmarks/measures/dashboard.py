"""How long the dashboard takes to show a long session in Chromium, up to its last reply."""

import tempfile
from pathlib import Path

from hermes.testing import TemporaryHome
from tests.benchmarks.table import Row, ratio
from tests.plugins.frontends.dashboard.running import chromium, dashboard, store_long_session

SHORT, LONG, MAX_MS = 10, 5000, 1000
# By the page's own clock, which starts when the tab loads, in the first frame that has the reply.
SHOWN = "text => document.querySelector('.transcript')?.textContent.includes(text) && performance.now()"


def measure(bench):
    home = TemporaryHome(Path(tempfile.mkdtemp(dir=bench.scratch)))
    home.configure(model=bench.endpoint.config)
    home.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # A session for each sample, so that none is in the server's memory when it is opened.
    ids = {size: [f"s{size}_{n}" for n in range(2 * bench.rounds)] for size in (SHORT, LONG)}
    for size, names in ids.items():
        for id in names:
            profile = home.profile()
            profile.run(store_long_session(profile, id, size))
    with dashboard(home.start("dashboard", "--port", "0", "--no-open")) as link, chromium() as browser:
        context, url = browser.new_context(), link.partition("#")[0]
        running = context.new_page()
        running.goto(link)
        running.get_by_label("Message", exact=True).wait_for()

        def shown(page, size):
            at = page.wait_for_function(SHOWN, arg=f"Answer {size // 2}.").json_value()
            page.locator(".facts:not(:empty)").wait_for()  # or its work would slow the next sample
            return at

        def by_link(size):
            running.goto(f"{url}#/sessions")
            running.locator("table").wait_for()
            start = running.evaluate("id => (location.hash = `#/chat/${id}`, performance.now())", ids[size].pop())
            return (shown(running, size) - start,)

        def in_new_tab(size):
            with context.new_page() as page:
                page.goto(f"{url}#/chat/{ids[size].pop()}", wait_until="commit")
                return (shown(page, size),)

        for name, sample in (
            ("opening 5,000 messages in the dashboard", by_link),
            ("the same in a new tab, loading the app", in_new_tab),
        ):
            (short,), (long,) = bench.medians(sample, SHORT, LONG)
            times = f"{short:,.0f} ms", f"{long:,.0f} ms", ratio(long, short)
            yield Row(name, f"{SHORT} messages", *times, "under 1 s", long < MAX_MS)
