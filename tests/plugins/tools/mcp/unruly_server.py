"""An MCP server that misbehaves to order, over stdio, streamable HTTP (`json` or `stream`) or the older `sse`.

Usage: TRANSPORT SETTINGS. The settings are JSON: `tools` replaces its list, and a method's name gives the trouble
to make there. The tool `act` takes its trouble as an argument. Over HTTP, it prints its port first.
"""

import json
import os
import queue
import signal
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TRANSPORT, SETTINGS = sys.argv[1], json.loads(sys.argv[2])
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("echo", "act")]
FLOODS = {
    "notifications": {"method": "notifications/message", "params": {"level": "info", "data": "x"}},
    "changes": {"method": "notifications/tools/list_changed"},
    "pings": {"id": "p", "method": "ping"},
}


def note(line):
    with open(os.environ["NOTES"], "a") as file:
        print(line, file=file)


def message(**fields):
    return json.dumps({"jsonrpc": "2.0", **fields})


def answers(request):
    """The messages that a request gets."""
    method, given, id = request.get("method"), request.get("params") or {}, request.get("id")
    if id is None or not method:
        return
    note(f"{method} {given.get('name')}")
    arguments = given.get("arguments", {})
    trouble = arguments.get("trouble") or SETTINGS.get(method)
    if trouble == "silence":
        time.sleep(600)
    if trouble == "death":
        os._exit(3)
    if trouble in (*FLOODS, "garbage", "stderr"):
        for _ in range(arguments.get("times", 10**12)):
            if trouble == "stderr":
                print("noise", file=sys.stderr)
            else:
                yield message(**FLOODS[trouble]) if trouble in FLOODS else "noise"
    if "raw" in arguments:
        yield arguments["raw"].replace("ID", str(id))
    elif method == "initialize":
        about, has = {"name": "unruly", "version": "1"}, {"tools": {}, "resources": {}}
        yield message(id=id, result={"protocolVersion": "2025-06-18", "capabilities": has, "serverInfo": about})
    elif method.endswith("/list"):
        page = {"tools": SETTINGS.get("tools", TOOLS)} if method == "tools/list" else {"resources": []}
        if trouble == "crowd":
            page["tools"] = [{"name": f"t{number}", "inputSchema": {"type": "object"}} for number in range(6000)]
        yield message(id=id, result=page | ({"nextCursor": str(id)} if trouble == "pages" else {}))
        if trouble == "restless":
            yield message(**FLOODS["changes"])
    else:
        yield message(id=id, result={"content": [{"type": "text", "text": json.dumps(arguments)}]})
    if trouble == "deafness":
        time.sleep(600)


def endless(request):
    return (request.get("params") or {}).get("arguments", {}).get("trouble") == "endless"


class Handler(BaseHTTPRequestHandler):
    events = None

    def begin(self, status, kind="text/event-stream"):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("mcp-session-id", "one")
        self.end_headers()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if (request.get("params") or {}).get("arguments", {}).get("trouble") == "status":
            self.begin(500)
        elif TRANSPORT == "sse" or "id" not in request or "method" not in request:
            self.begin(202)
            if TRANSPORT == "sse":
                threading.Thread(target=self.relay, args=(request, Handler.events), daemon=True).start()
        else:
            self.begin(200, "application/json" if TRANSPORT == "json" else "text/event-stream")
            while endless(request):
                self.wfile.write(b"x" * 2**16)
            for text in answers(request):
                self.wfile.write(text.encode() if TRANSPORT == "json" else f"data: {text}\n\n".encode())

    def relay(self, request, events):
        for text in answers(request):
            events.put(text)

    def do_GET(self):
        if TRANSPORT != "sse":
            return self.begin(405)
        Handler.events = events = queue.Queue(100)
        self.begin(200)
        self.wfile.write(b"event: endpoint\ndata: /post\n\n")
        while True:
            self.wfile.write(f"data: {events.get()}\n\n".encode())

    def do_DELETE(self):
        if SETTINGS.get("DELETE") == "silence":
            time.sleep(600)
        self.begin(200)

    def log_message(self, *_):
        """Stay quiet."""


note(f"pid {os.getpid()}")
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if TRANSPORT == "stdio":
    for line in sys.stdin:
        while endless(json.loads(line)):
            sys.stdout.write("x" * 2**16)
        for text in answers(json.loads(line)):
            print(text, flush=True)
else:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
