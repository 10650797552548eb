"""Conversations with the API server that all go on at once, against a model that takes a second."""

import asyncio
import json
import os
import re
import resource
import socket
import subprocess
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.bench import SETTINGS
from tests.benchmarks.installs import GUESTS
from tests.benchmarks.table import Row, ratio

AT_ONCE, MOST_TIMES_THE_RELAY = 500, 5
OPEN, MAX_MEGABYTES = 10_000, 1000
CLIENTS = 50
KEY, PIECES = "f3a9c1d87b2e4650a1b2c3d4e5f60718", 10


class Load(NamedTuple):
    """cpu: the server's, in seconds a conversation. held: the most requests that the model had at once."""

    cpu: float
    megabytes: float
    wrong: int
    held: int


class Model:
    """It repeats the mark in the last message, in pieces. With `gate`, none is answered until that many wait."""

    def __init__(self):
        self.now = self.most = self.gate = 0
        self.pieces = PIECES
        self.opened = asyncio.Event()

    async def serve(self, reader, writer):
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                length = re.search(rb"content-length: (\d+)", head, re.I)
                marks = re.findall(rb"mark-\d+", await reader.readexactly(int(length[1]))) if length else []
                if not marks:
                    writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
                    continue
                await self._answer(writer, marks[-1].decode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def _answer(self, writer, mark):
        def send(delta, finish=None, end=""):
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            data = f"data: {json.dumps({'id': 'c', 'model': 'scripted', 'choices': [choice]})}\n\n{end}"
            writer.write(f"{len(data):x}\r\n{data}\r\n".encode())

        self.now += 1
        self.most = max(self.most, self.now)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        if self.now >= self.gate > 0:
            self.opened.set()
        if self.gate:
            await self.opened.wait()
        for _ in range(self.pieces):
            await asyncio.sleep(1 / self.pieces)
            send({"content": f"{mark};"})
        send({}, "stop", "data: [DONE]\n\n")
        writer.write(b"0\r\n\r\n")
        self.now -= 1


class Server:
    """A server's process, and the model behind it."""

    def __init__(self, process, port, model):
        self.process, self.port, self.model = process, port, model

    async def request(self, method, path, body=None):
        """Return the whole response as text."""
        content = json.dumps(body) if body else ""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\nConnection: close"
        head += f"\r\nContent-Type: application/json\r\nContent-Length: {len(content)}"
        writer.write(f"{head}\r\n\r\n{content}".encode())
        response = await reader.read()
        writer.close()
        return response.decode()

    async def converse(self, number):
        """Stream a chat completion, and return whether the whole of its own answer came."""
        body = {"model": "hermes-agent", "stream": True, "messages": [{"role": "user", "content": f"mark-{number}"}]}
        stream = await self.request("POST", "/v1/chat/completions", body)
        said = "".join(re.findall(r'"content": ?"(.*?)"', stream))
        return said == f"mark-{number};" * PIECES and "data: [DONE]" in stream

    @property
    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def figures(self, cpu_before, are_right):
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]
        cpu = (self.cpu_seconds - cpu_before) / len(are_right)
        return Load(cpu, int(peak) * 1024 / 1e6, are_right.count(False), self.model.most)


@asynccontextmanager
async def serving(command, folder):
    """Start a gateway in an empty folder, and yield it once it has answered."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 2 * OPEN), hard))
    model = Model()
    endpoint = await asyncio.start_server(model.serve, "127.0.0.1", 0, backlog=4096)
    url = f"http://127.0.0.1:{endpoint.sockets[0].getsockname()[1]}/v1"
    chosen = {"provider": "custom", "default": "scripted", "base_url": url, "context_length": 200_000, "api_key": "x"}
    home = folder / ".hermes"
    home.mkdir(parents=True)
    gateway = {"api_server": {"max_concurrent_runs": OPEN + 1}}
    (home / "config.yaml").write_text(json.dumps({"model": chosen, "gateway": gateway, **SETTINGS}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    variables = {"PATH": os.defpath, "HOME": str(folder), "HERMES_HOME": str(home)}
    variables |= {"API_SERVER_ENABLED": "true", "API_SERVER_KEY": KEY, "API_SERVER_PORT": str(port)}
    with (folder / "output.txt").open("w") as output:
        process = subprocess.Popen(
            [*command, "gateway", "run"], cwd=folder, env=variables, stdout=output, stderr=output
        )
    server = Server(process, port, model)
    try:
        async with asyncio.timeout(900):
            while True:
                assert process.poll() is None, (folder / "output.txt").read_text()
                try:
                    await server.converse(0)
                    break
                except ConnectionRefusedError:
                    await asyncio.sleep(0.1)
            yield server
    finally:
        process.terminate()
        await asyncio.to_thread(process.wait)
        endpoint.close()


async def load(command, folder, count, *, gate=False):
    """Stream `count` conversations that all start at once."""
    async with serving(command, folder) as server:
        server.model.gate = count if gate else 0
        before = server.cpu_seconds
        return server.figures(before, await asyncio.gather(*map(server.converse, range(1, count + 1))))


async def hold_open(command, folder, count):
    """Start `count` runs that all wait for the model together, and then read each one's answer.

    A run holds no client's socket, so 10,000 fit within the usual hard limits on open files.
    """
    clients = asyncio.Semaphore(CLIENTS)

    async def start(number):
        async with clients:
            response = await server.request("POST", "/v1/runs", {"input": f"mark-{number}"})
        assert "run_id" in response, response
        return json.loads(response.partition("\r\n\r\n")[2])["run_id"]

    async def is_right(number, run_id):
        async with clients:
            events = await server.request("GET", f"/v1/runs/{run_id}/events")
        return "run.completed" in events and set(re.findall(r"mark-\d+", events)) == {f"mark-{number}"}

    async with serving(command, folder) as server:
        server.model.gate = count
        server.model.pieces = 1
        before = server.cpu_seconds
        numbers = range(1, count + 1)
        run_ids = await asyncio.gather(*map(start, numbers))
        await server.model.opened.wait()
        return server.figures(before, await asyncio.gather(*map(is_right, numbers, run_ids)))


def measure(bench):
    [hermes] = bench.ours().command
    wrong = 0

    def cpu_of(command):
        nonlocal wrong
        found = asyncio.run(load(command, Path(tempfile.mkdtemp(dir=bench.scratch)), AT_ONCE))
        assert command == [hermes] or not found.wrong, "The relay lost answers."
        wrong += found.wrong
        return [found.cpu]

    [relay], [ours] = bench.medians(cpu_of, [hermes.with_name("python"), GUESTS / "relay.py"], [hermes])
    name = f"API server: CPU time for a conversation, {AT_ONCE} at once"
    times = f"{relay * 1000:.1f} ms", f"{ours * 1000:.1f} ms", ratio(ours, relay)
    is_met = ours <= relay * MOST_TIMES_THE_RELAY
    yield Row(name, "a bare FastAPI relay", *times, f"{MOST_TIMES_THE_RELAY}x or less", is_met)

    held = asyncio.run(hold_open([hermes], bench.scratch / "server-held", OPEN))
    name = f"its peak memory, with {held.held:,} conversations in the middle of a turn"
    is_met = held.megabytes <= MAX_MEGABYTES
    yield Row(name, "", "", f"{held.megabytes:,.0f} MB", "", f"{MAX_MEGABYTES:,} MB or less", is_met)
    wrong += held.wrong
    yield Row("answers of these runs that were lost or crossed", "", "", str(wrong), "", "none", not wrong)
