"""The boundary as a Seatbelt profile, in which the last rule that matches holds."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence

from hermes_builtins.lib.paths import within
from hermes_builtins.terminal.sandbox.boundary import Boundary, Level, lineage
from hermes_builtins.terminal.sandbox.places import ENV_TEMPLATES

PROGRAM = "/usr/bin/sandbox-exec"
RULES = {
    Level.HIDDEN: "(deny file-read-data file-write* {0})",
    Level.READ: "(allow file-read-data {0}) (deny file-write* {0})",
    Level.WRITE: "(allow file-read-data file-write* {0})",
}
ENV_FILES = (
    r'(vnode-type REGULAR-FILE) (regex #"/\.env(rc)?(\.[^/]+)?$") '
    rf'(require-not (regex #"\.({"|".join(ENV_TEMPLATES)})$"))'
)
# A lookup can carry data away too, so the system's resolver is closed with the rest.
OFFLINE = (
    '(deny network-outbound (remote ip "*:*")) (deny network-inbound (local ip "*:*"))',
    '(deny network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))',
    '(deny mach-lookup (global-name "com.apple.dnssd.service"))',
)
ALWAYS = """(allow file-write* (regex #"^/dev/(null|zero|tty|ttys[0-9]+|ptmx|dtracehelper|fd/[0-9]+)$"))
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))
(deny appleevent-send) (deny lsopen) (deny job-creation)"""


def arguments(boundary: Boundary, network_rules: Sequence[str]) -> list[str]:
    words: list[str] = []

    def named(kind: str, path: str) -> str:
        """Return a filter for a path, which is passed as a parameter so that it cannot be taken for a rule."""
        words.extend(["-D", f"P{len(words)}={path}"])
        return f'({kind} (param "P{len(words) - 2}"))'

    lines = ["(version 1)", "(allow default)"]
    rules = {f"{folder}/hooks": Level.READ for folder in boundary.git[-1:] if os.path.isdir(f"{folder}/hooks")}
    rules |= boundary.rules | dict.fromkeys(boundary.archives(), Level.HIDDEN)
    for path, level in sorted(rules.items()):
        lines.append(RULES[level].format(named("subpath", path)))
        if level == Level.READ and not any(within(path, folder) for folder in boundary.opened):
            own = "".join(f" (require-not {named('subpath', folder)})" for folder in sorted(boundary.opened))
            lines.append(f"(deny file-read-data (require-all {named('subpath', path)} {ENV_FILES}{own}))")
        if path == boundary.home:
            lines.append(RULES[Level.HIDDEN].format(named("prefix", f"{path}/.")))
    held = [path for path, level in rules.items() if level < Level.WRITE and os.path.exists(path)]
    for path in sorted({folder for each in (*held, *boundary.links) for folder in lineage(each)}):
        lines.append(f"(deny file-write-unlink {named('literal', path)})")
    for path in sorted(boundary.sockets):
        lines.append(f"(deny network-outbound (remote unix-socket {named('subpath', path)}))")
    return [*words, "-p", "\n".join([*lines, *network_rules, ALWAYS])]


def only_local(proxy_port: int, closed_ports: Iterable[int]) -> list[str]:
    """Return rules that allow only the proxy and this machine's ports, less those that other programs listen on."""
    closed = [f'(deny network-outbound (remote ip "localhost:{port}"))' for port in sorted(closed_ports)]
    return [
        *OFFLINE,
        '(allow network-outbound (remote ip "localhost:*")) (allow network-inbound (local ip "localhost:*"))',
        *closed,
        f'(allow network-outbound (remote ip "localhost:{proxy_port}"))',
    ]


def listening_ports() -> set[int]:
    """Ask netstat, which blocks. macOS's netstat writes an address as 127.0.0.1.5432 or *.22."""
    table = subprocess.run(["/usr/sbin/netstat", "-an", "-p", "tcp"], capture_output=True, text=True, check=True).stdout
    return {int(port) for port in re.findall(r"\.(\d+)\s+\*\.\*\s+LISTEN", table)}
