"""The commands that cannot do their work in the sandbox, or would cross a line that it cannot hold here."""

import glob
import posixpath
import re
from collections.abc import Sequence
from itertools import islice

from hermes_builtins.lib.paths import within
from hermes_builtins.lib.shell_risks.api import Reading
from hermes_builtins.lib.system.api import real_path
from hermes_builtins.terminal.sandbox.boundary import Boundary, Level

_KEYS = "your SSH keys"
_LOGIN = "your login"
_SERVICE = "a service that acts outside the sandbox"
PROGRAMS = {
    **dict.fromkeys(("ssh", "scp", "sftp", "ssh-add", "ssh-copy-id", "mosh"), _KEYS),
    **dict.fromkeys(("gh", "glab", "aws", "gcloud", "gsutil", "az", "kubectl", "rclone", "pass", "op"), _LOGIN),
    **dict.fromkeys(("docker", "docker-compose", "podman", "nerdctl", "systemctl", "secret-tool"), _SERVICE),
    **dict.fromkeys(("sudo", "doas", "su"), "another user's rights"),
    "hermes": "Hermes's config and keys",
}
SUBCOMMANDS = {
    "git": (("push",), _LOGIN),
    **dict.fromkeys(("npm", "pnpm", "yarn", "cargo", "uv", "poetry"), (("publish", "login"), _LOGIN)),
    "twine": (("upload",), _LOGIN),
    **dict.fromkeys(("apt", "apt-get", "dnf", "brew"), (("install", "remove", "update", "upgrade"), "system folders")),
}
GIT_FETCHES = ("clone", "fetch", "pull", "ls-remote")
OPTIONS_WITH_VALUES = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
SET_METADATA = ("chmod", "chown", "chgrp", "setfacl", "setfattr", "chattr")
READ_WHOLE_FOLDERS = {"tar", "zip", "7z", "cp", "rsync", "rg", "ag", "grep", "find", "scp", "cpio", "diff"}
# Programs that run no other code, so that a command's words show all that they touch. The guard for git judges git.
PLAIN_PROGRAM = re.compile(
    r"\[|basename|cat|cd|chmod|cmp|cp|cut|date|df|diff|dirname|du|echo|false|file|find|git|grep|head|ls|mkdir|mv|nl"
    r"|printf|pwd|readlink|realpath|rm|rmdir|sleep|stat|tail|tee|test|touch|tr|true|uname|uniq|wc|which|whoami"
)
MOST_NAMED = 5
OVER_SSH = r"ssh://|[\w.@-]+:(?!//|:)"
# Parsing costs more than the sandbox does. A spelling that gets past this only stays inside.
_WORDS = [*PROGRAMS, *GIT_FETCHES, *SET_METADATA, "rsync", "global"]
_WORDS += [word for words, _ in SUBCOMMANDS.values() for word in words]
MAY_NEED = re.compile(rf"\b({'|'.join(_WORDS)})\b")


def need_of(words: Sequence[str | None], remote_is_ssh: bool) -> str:
    """Return what one program needs, as the start of a sentence; empty if nothing."""
    program = posixpath.basename(words[0] or "")
    rest = [word or "" for word in words[1:]]
    if rest in (["--version"], ["--help"], ["-V"]):
        return ""
    if program in PROGRAMS:
        return f"`{program}` needs {PROGRAMS[program]}"
    pairs = zip(["", *rest], rest, strict=False)
    plain = [word for before, word in pairs if not word.startswith("-") and before not in OPTIONS_WITH_VALUES]
    action = plain[0] if plain else ""
    if program in SUBCOMMANDS and action in SUBCOMMANDS[program][0]:
        return f"`{program} {action}` needs {SUBCOMMANDS[program][1]}"
    if program == "git" and action == "config" and "--global" in rest and len(plain) > 2 and plain[1] != "get":
        return "`git config --global` needs to write in your home"
    names_host = any(re.match(OVER_SSH, word) for word in plain)
    if program == "git" and action in GIT_FETCHES and (names_host or (remote_is_ssh and action != "clone")):
        return f"`git {action}` needs {_KEYS}"
    return f"`rsync` needs {_KEYS}" if program == "rsync" and names_host else ""


def changed_outside(reading: Reading, boundary: Boundary) -> str:
    """Return a file outside the writable places whose mode or owner the command changes, or "".

    Landlock has no rule for that.
    """
    for words in reading.commands:
        if words and posixpath.basename(words[0] or "") in SET_METADATA:
            for path in _real_paths(reading.writes):
                if boundary.level(path) < Level.WRITE:
                    return path
    return ""


def crossings(reading: Reading, boundary: Boundary) -> list[str]:
    """List what an unsandboxed command names that a sandbox would have kept from it.

    Each item is the end of a sentence.
    """
    written = _real_paths(reading.writes)
    read = _real_paths([*reading.reads, *reading.mentions])
    hidden = [
        path for path in read if boundary.level(path) == Level.HIDDEN or re.match(r"/proc/\d+/(environ|mem)", path)
    ]
    if any(words and posixpath.basename(words[0] or "") in READ_WHOLE_FOLDERS for words in reading.commands):
        secrets = [path for path, level in boundary.edges().items() if level == Level.HIDDEN]
        hidden += [path for path in read if any(within(secret, path) for secret in secrets)]
    outside = [path for path in written if boundary.level(path) < Level.WRITE and not path.startswith("/dev/")]
    found = [f"reads {path}, where there may be secrets" for path in dict.fromkeys(hidden)]
    found += [f"writes to {path}, outside the workspace" for path in dict.fromkeys(outside)]
    return found[:MOST_NAMED]


def runs_code(reading: Reading) -> bool:
    """Return whether the command runs a script or a program whose effects cannot be read from its words."""
    return any(words and not PLAIN_PROGRAM.fullmatch(words[0] or "") for words in reading.commands)


def _real_paths(named: Sequence[str]) -> list[str]:
    """Expand the patterns among these paths, and resolve their links."""
    matches = [match for path in named for match in [*islice(glob.iglob(path), 1000)] or [path]]
    return [real_path(path) for path in matches]
