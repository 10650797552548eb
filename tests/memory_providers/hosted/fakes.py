"""Stand-ins for the memory services, with the routes and shapes that their SDKs use. They match by shared words."""

import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

KEY = "the-service-key-0042"
NOW = "2026-01-01T00:00:00Z"


class Refusal(Exception):
    pass


class Fake:
    """requests: each one's method, path, headers and body. status: answer all with this error. awake: clear to hang."""

    key = KEY

    def __init__(self):
        self.requests, self.status, self.awake = [], 0, threading.Event()
        self.kept = defaultdict(dict)
        self.awake.set()
        fake = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                status, answer = fake.serve(self, self.rfile.read(int(self.headers.get("content-length", 0))))
                self.send_response(status)
                self.send_header("content-type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            do_GET = do_POST = do_PUT = do_DELETE = handle_any

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # a client that gave up
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, request, raw):
        address, body, headers = urlsplit(request.path), json.loads(raw or "{}"), dict(request.headers)
        self.requests.append((request.command, unquote(request.path), headers, body))
        self.awake.wait()
        try:
            if self.status or (self.key and self.key not in str(headers)):
                raise Refusal(self.status or 401)
            return 200, self.answer(request.command, unquote(address.path), dict(parse_qsl(address.query)), body)
        except Refusal as refusal:
            return refusal.args[0], self.error(refusal.args[0])

    def error(self, status):
        return {"detail": "Not this time."}

    def matching(self, place, query):
        words = set(re.findall(r"\w{4,}", query.lower()))
        return {id: text for id, text in self.kept[place].items() if words & set(re.findall(r"\w+", text.lower()))}

    @property
    def heard(self):
        return json.dumps([(path, body) for _, path, _, body in self.requests], ensure_ascii=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.awake.set()
        self._server.shutdown()
        self._server.server_close()


class Honcho(Fake):
    """A message becomes a conclusion about its author, held by each peer of the session that observes them."""

    def __init__(self):
        super().__init__()
        self.sessions = {}

    def answer(self, method, path, query, body):
        workspace, *route = path.split("/")[3:] or [""]
        made = {"id": body.get("id"), "workspace_id": workspace, "created_at": NOW}
        match route:
            case []:
                return {"id": body["id"], "created_at": NOW}
            case ["peers"]:
                if not re.fullmatch(r"[\w-]+", body["id"], re.ASCII):
                    raise Refusal(422)
                return made
            case ["sessions"]:
                self.sessions.setdefault(body["id"], {}).update(body["peers"])
                return made | {"is_active": True}
            case ["sessions", session, "messages"]:
                for message in body["messages"]:
                    author = message["peer_id"]
                    for observer in {author, *(p for p, c in self.sessions[session].items() if c["observe_others"])}:
                        self._conclude(workspace, observer, author, message["content"])
                return [made | each | {"id": "m", "session_id": session, "token_count": 1} for each in body["messages"]]
            case ["conclusions"]:
                return [
                    self._conclude(workspace, each["observer_id"], each["observed_id"], each["content"])
                    for each in body["conclusions"]
                ]
            case ["conclusions", "query"]:
                pair = body["filters"]
                found = self.matching((workspace, pair["observer_id"], pair["observed_id"]), body["query"])
                return [pair | {"id": id, "content": text, "created_at": NOW} for id, text in found.items()]
            case ["conclusions", id] if method == "DELETE":
                for held in self.kept.values():
                    held.pop(id, None)
                return None
            case ["peers", _, "card"]:
                return {"peer_card": None}
            case ["peers", observer, "chat"]:
                return {
                    "content": " ".join(self.matching((workspace, observer, body["target"]), body["query"]).values())
                }
            case ["queue", "status"]:
                return {f"{state}_work_units": 0 for state in ("total", "completed", "in_progress", "pending")}
        raise Refusal(404)

    def _conclude(self, workspace, observer, observed, text):
        self.kept[workspace, observer, observed][id := f"c{len(self.requests)}{observer}{observed}"] = text
        return {"id": id, "content": text, "observer_id": observer, "observed_id": observed, "created_at": NOW}


class Hindsight(Fake):
    def answer(self, method, path, query, body):
        match path.split("/")[3:]:
            case ["banks"]:
                return {"banks": [], "total": 0, "limit": 100, "offset": 0}
            case ["banks", bank, "memories"]:
                self.kept[bank] |= {item["document_id"]: item["content"] for item in body["items"]}
                return {"success": True, "bank_id": bank, "items_count": len(body["items"]), "async": True}
            case ["banks", bank, "memories", "recall"] if bank in self.kept:
                return {
                    "results": [{"id": id, "text": text} for id, text in self.matching(bank, body["query"]).items()]
                }
            case ["banks", bank, "reflect"] if bank in self.kept:
                return {"text": " ".join(self.matching(bank, body["query"]).values())}
            case ["banks", bank, "documents", id] if self.kept.get(bank, {}).pop(id, None):
                return {"success": True, "message": "", "document_id": id, "memory_units_deleted": 1}
        raise Refusal(404)


class Supermemory(Fake):
    def answer(self, method, path, query, body):
        _, _, space, action = path.split("/")
        if not re.fullmatch(r"[\w:-]{1,100}", space, re.ASCII):
            raise Refusal(400)
        held = self.kept[space]
        match method, action:
            case "POST", "document":
                held[body["id"]] = f"{held.get(body['id'], '')}\n{body['content']}".strip()
                return {"id": body["id"], "status": "queued"}
            case "POST", "search":
                return {"results": [{"id": i, "memory": t} for i, t in self.matching(space, body["query"]).items()]}
            case "POST", "profile":
                return {"profile": {"static": [], "dynamic": [], "buckets": {}}}
            case "DELETE", "document" | "memories":
                return {"count": sum(bool(held.pop(id, None)) for id in body["ids"]), "errors": [], "matches": []}
        raise Refusal(404)


class OpenViking(Fake):
    """A commit files each of the user's messages under its peer, or else as the user's own."""

    def __init__(self):
        super().__init__()
        self.pending = defaultdict(list)

    def error(self, status):
        if status == 409:
            busy = {"conflict_type": "path_busy", "retryable": True}
            return {"status": "error", "error": {"code": "CONFLICT", "message": "Locked.", "details": busy}}
        return {"status": "error", "error": {"code": "NOT_FOUND" if status == 404 else "UNKNOWN", "message": "No."}}

    def answer(self, method, path, query, body):
        return {"status": "ok", "result": self._result(path.split("/")[3:], query, body, self.kept["files"])}

    def _result(self, route, query, body, files):
        match route:
            case ["sessions"]:
                return {"session_id": body["session_id"]}
            case ["sessions", id, "messages", "batch"]:
                self.pending[id] += [each for each in body["messages"] if each["role"] == "user"]
                return {}
            case ["sessions", id, "commit"]:
                for message in self.pending.pop(id, ()):
                    peer = f"/peers/{message['peer_id']}" if "peer_id" in message else ""
                    files[f"viking://~{peer}/memories/events/{len(files)}.md"] = message["content"]
                return {}
            case ["search", "find"]:
                found, folders = self.matching("files", body["query"]), tuple(f"{each}/" for each in body["target_uri"])
                hits = [{"uri": uri, "abstract": found[uri], "score": 1} for uri in found if uri.startswith(folders)]
                return {"memories": hits, "resources": []}
            case ["content", "write"]:
                files[body["uri"]] = body["content"]
                return {}
            case ["content", "read"] if query["uri"] in files:
                return files[query["uri"]]
            case ["fs", "ls"]:
                return [{"uri": uri, "isDir": False} for uri in files if uri.startswith(query["uri"])]
            case ["fs"]:
                files.pop(query["uri"], None)
                return None
        raise Refusal(404)
