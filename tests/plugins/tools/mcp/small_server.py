"""An MCP server on the standard library alone, as people ship them: it ignores requests that it does not know."""

import json
import os
import signal
import subprocess
import sys
import time

NAMES = os.environ.get("TOOLS", "echo,look,env,crash,freeze,grow").split(",")


def note(line):
    if path := os.environ.get("NOTES"):
        with open(path, "a") as file:
            print(line, file=file)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    note(f"call {name}")
    if name == "crash":
        os._exit(3)
    if name == "freeze":
        time.sleep(600)
    if name == "grow":
        NAMES.append("grown")
        send(method="notifications/tools/list_changed")
    if name == "env":
        return json.dumps({"cwd": os.getcwd(), "argv": sys.argv[1:], **os.environ})
    return f"{name}: {arguments.get('text', '')}"


note(f"pid {os.getpid()}")
if "--stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    note(f"pid {subprocess.Popen(['sleep', '600']).pid}")
print("starting with", os.environ.get("SERVICE_TOKEN"), file=sys.stderr, flush=True)
print("a banner where only messages belong", flush=True)
time.sleep(float(os.environ.get("DELAY", "0")))
for line in sys.stdin:
    request = json.loads(line)
    method, given = request.get("method"), request.get("params") or {}
    if method == "initialize":
        about = {"name": "small", "version": "1"}
        result = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": about}
    elif method == "tools/list":
        at, schema = int(given.get("cursor", 0)), {"type": "object", "properties": {"text": {"type": "string"}}}
        page = [{"name": n, "inputSchema": schema, "annotations": {"readOnlyHint": n == "look"}} for n in NAMES]
        result = {"tools": page[at : at + 4]} | ({"nextCursor": str(at + 4)} if page[at + 4 :] else {})
    elif method == "tools/call":
        result = {"content": [{"type": "text", "text": call(given["name"], given.get("arguments", {}))}]}
    else:
        continue
    send(id=request["id"], result=result)
if "--stubborn" in sys.argv:
    time.sleep(600)
