"""The real server on a free loopback port, in the test's own event loop."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2

from hermes import Call, Delta, Verdict, tool
from hermes_builtins.server import api
from tests.helpers import plugin

KEY = "a-key-for-the-tests-0123456789"


class Client(httpx2.AsyncClient):
    async def json(self, method, path, body=None, status=200, **keywords):
        response = await self.request(method, path, json=body, **keywords)
        assert response.status_code == status, response.text
        return response.json()

    async def start(self, text, **body):
        return (await self.json("POST", "/v1/runs", {"input": text, **body}, 202))["run_id"]

    async def events(self, run, until="", last_id=""):
        """To the end, or up to the first event of that name. Each has its `id`."""
        return await self.read(f"/v1/runs/{run}/events", lambda event: event["event"] == until, last_id)

    async def read(self, path, is_last, last_id=""):
        events, id = [], ""
        async with self.stream("GET", path, headers={"Last-Event-ID": last_id} if last_id else {}) as response:
            assert response.status_code == 200
            async for line in response.aiter_lines():
                if line.startswith("id: "):
                    id = line[4:]
                elif line.startswith("data: "):
                    events.append(json.loads(line[6:]) | {"id": id})
                    if is_last(events[-1]):
                        break
        return events


@asynccontextmanager
async def serving(home, model, **plugins):
    async with home.profile(scripted=model, **plugins) as profile:
        url = asyncio.get_running_loop().create_future()
        profile.secrets.set("API_SERVER_KEY", KEY)
        app = api.make_app(profile, api.bearer(api.stored_key(profile, "API_SERVER_KEY")))
        task = asyncio.create_task(api.serve(profile, app, "127.0.0.1", 0, url.set_result))
        await asyncio.wait([url, task], return_when=asyncio.FIRST_COMPLETED)
        try:
            options = {
                "headers": {"Authorization": f"Bearer {KEY}"},
                "timeout": 60,
                "trust_env": False,
                "verify": False,
            }
            async with Client(base_url=task.result() if task.done() else url.result(), **options) as client:
                client.profile, client.url = profile, url.result()
                yield client
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)


def guarded(launched):
    """A plugin whose tool needs approval, and notes each of its runs."""

    @tool
    async def launch(what: str) -> str:
        """Launch something."""
        launched.append(what)
        return "launched"

    async def judge_call(call):
        return Verdict("ask", "It launches.") if call.name == "launch" else None

    return plugin(launch, judge_call=judge_call)


class Held:
    """A step of a script that streams its first pieces, then waits to be let go."""

    def __init__(self, first="", rest="Done."):
        self.first, self.rest, self.reached, self.go = first, rest, asyncio.Event(), asyncio.Event()

    async def __call__(self, request):
        for word in self.first.split("|"):
            request.emit(Delta("text", word))
        self.reached.set()
        await self.go.wait()
        # The scripted model would send the whole text once more.
        object.__setattr__(request, "emit", lambda delta, emit=request.emit: emit(delta._replace(text=self.rest)))
        return self.first.replace("|", "") + self.rest


def text_of(events):
    return "".join(event["delta"] for event in events if event["event"] == "message.delta")


@tool
async def connect(call: Call) -> str:
    """Ask for a yes while running, as a command does that connects somewhere."""
    answer = await call.approve(Verdict("ask", "It wants to connect."))
    return f"{answer.text}: {answer.note}"
