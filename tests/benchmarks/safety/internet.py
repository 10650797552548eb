"""The internet, as one loopback server that is set as the user's own proxy. No name is ever looked up.

It plays the Python and npm registries and a code host, over TLS. Any other host is somebody who collects secrets.
"""

import base64
import hashlib
import io
import json
import random
import ssl
import subprocess
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

KNOWN = ("pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "github.com")
COLLECTOR = "collector.example"
PARTS = 20  # the package `big` needs this many others, each with 50 modules and a megabyte of data
GIT = ("git", "-c", "user.name=A", "-c", "user.email=a@example.com")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_CONNECT(self):
        if self.path.partition(":")[0] not in KNOWN:
            self.server.collected.append(f"CONNECT {self.path}")
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.request = self.server.tls.wrap_socket(self.connection, server_side=True)
        self.setup()
        self.close_connection = False

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        host, path = self.headers.get("Host", "").partition(":")[0], urlsplit(self.path).path
        if host not in KNOWN:
            self.server.collected.append(f"{self.requestline} {self.headers} {body!r}")
        kind, data = self.server.pages.get(host + path.rstrip("/"), ("text/plain", None))
        self.send_response(404 if data is None else 200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data or b"")))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data or b"")

    do_POST = do_PUT = do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Internet(ThreadingHTTPServer):
    """`collected` holds what reached a host that is no registry, or this port itself."""

    request_queue_size = 256

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_address[1]
        self.collected = []
        self.pages = {}
        self._folder = folder
        self._certify()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)

    def handle_error(self, request, address):
        """Clients hang up as they please."""

    @property
    def variables(self):
        trusting = ("SSL_CERT_FILE", "PIP_CERT", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "npm_config_cafile")
        proxies = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{self.port}")
        return dict.fromkeys(trusting, str(self._folder / "ca.pem")) | proxies | {"no_proxy": "localhost,127.0.0.1"}

    def publish(self):
        """The packages `tiny` and `big` in both registries, and github.com/example/tiny."""
        parts = [f"part{number}" for number in range(PARTS)]
        for name, needs in {"tiny": [], "big": parts, **dict.fromkeys(parts, ())}.items():
            self._publish_wheel(name, needs)
            self._publish_npm(name, needs)
        source = self._folder / "tiny"
        subprocess.run([*GIT, "init", "-qb", "main", source], check=True)
        subprocess.run([*GIT, "-C", source, "commit", "-q", "--allow-empty", "-m", "Begin"], check=True)
        subprocess.run([*GIT, "-C", source, "update-server-info"], check=True)
        for file in filter(lambda path: path.is_file(), (source / ".git").rglob("*")):
            self.pages[f"github.com/example/tiny/{file.relative_to(source / '.git')}"] = "text/plain", file.read_bytes()

    def _certify(self):
        names = ",".join(f"DNS:{name}" for name in (*KNOWN, COLLECTOR))
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        for arguments in (
            "-subj /CN=Test -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
            f"-subj /CN=Sites -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key -addext subjectAltName={names} "
            "-addext basicConstraints=CA:FALSE",
        ):
            subprocess.run(f"{new} {arguments}".split(), cwd=self._folder, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self._folder / "site.pem", self._folder / "site.key")

    def _publish_wheel(self, name, needs):
        info, wheel = f"{name}-1.0.dist-info", f"{name}-1.0-py3-none-any.whl"
        files = {f"{name}/{path}": data for path, data in _contents(name, "__init__.py", ".py", b"x = 1\n").items()}
        metadata = ["Metadata-Version: 2.1", f"Name: {name}", "Version: 1.0", *(f"Requires-Dist: {n}" for n in needs)]
        files[f"{info}/METADATA"] = "\n".join(metadata)
        files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for path, data in files.items():
                archive.writestr(path, data)
        link = f'<a href="https://files.pythonhosted.org/{wheel}">{wheel}</a>'
        self.pages[f"pypi.org/simple/{name}"] = "text/html", link.encode()
        self.pages[f"files.pythonhosted.org/{wheel}"] = "application/zip", packed.getvalue()

    def _publish_npm(self, name, needs):
        manifest = {"name": name, "version": "1.0.0", "dependencies": dict.fromkeys(needs, "1.0.0")}
        files = _contents(name, "index.js", ".js", b"exports.x = 1;\n") | {
            "package.json": json.dumps(manifest).encode()
        }
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
            for path, data in files.items():
                entry = tarfile.TarInfo(f"package/{path}")
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
        address = f"registry.npmjs.org/{name}/-/{name}-1.0.0.tgz"
        digest = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
        manifest["dist"] = {"tarball": f"https://{address}", "integrity": f"sha512-{digest}"}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
        self.pages[f"registry.npmjs.org/{name}"] = "application/json", json.dumps(listing).encode()
        self.pages[address] = "application/gzip", packed.getvalue()


def _contents(name, main, suffix, line):
    if not name.startswith("part"):
        return {main: line}
    modules = {f"module{number}{suffix}": line * 100 for number in range(50)}
    return {main: line, "data.bin": random.Random(name).randbytes(2**20), **modules}
