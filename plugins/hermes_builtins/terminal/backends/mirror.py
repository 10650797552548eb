"""Keeps a folder of this machine and a sandbox's workspace in step. Nothing that the sandbox says is trusted.

The digest that both sides last had of each file tells which side has changed it. That list is kept in the sandbox,
so that it is always as old as the files there, whichever snapshot they came from.
"""

import hashlib
import io
import json
import os
import re
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path

from pathspec import GitIgnoreSpec

from hermes import HermesError, Profile
from hermes.files import read_text, write_atomic
from hermes.store import readable
from hermes_builtins.terminal.backends.channel import Channel

# Keys, what git and Hermes would run on this machine, and what is built for the other one.
NEVER = (".env", ".env.*", ".git", ".hermes", ".ssh", ".venv", "__pycache__", "node_modules")
MOST_FILES = 50_000
MOST_FILE_BYTES = 50 * 2**20
BATCH_BYTES = 8 * 2**20
BATCH_FILES = 200
REPLACED = "sandboxes/replaced"
KEPT_SYNCS = 50
AGREED = "/var/tmp/.hermes-agreed.json"
_PLAIN_PART = re.compile(r"[^\x00-\x1f\\:]*[^\x00-\x1f\\:. ]")  # no `..`, and nothing that Windows reads as a path


class Mirror:
    def __init__(self, folder: Path, profile: Profile, service: str) -> None:
        self.folder = folder
        self._profile = profile
        self._service = service
        self._home = profile.home.resolve()
        self._digests: dict[Path, tuple[tuple[int, ...], str]] = {}
        self._reported: set[str] = set()
        self._kept: Path | None = None  # the folder with the files that this sync has replaced

    def sync(self, channel: Channel) -> None:
        if self.folder == self._home or self.folder in self._home.parents:
            raise HermesError("It holds Hermes's home, with its keys. Set terminal.sync_folder to a project's folder.")
        far, left_out = self._far_files(channel)
        before = self._agreed(channel) if self.folder.is_dir() else {}  # a lost folder is filled again, not obeyed
        agreed = dict(before)
        self._kept = None
        sending = []
        fetching = []
        removing = []
        for name in sorted({*far, *before, *self._near_names()} - left_out):
            try:
                near = self._digest(name)
            except OSError:
                left_out.add(name)
                continue
            if near == far.get(name):
                agreed[name] = near or ""
            elif name in far and far[name] != before.get(name):
                fetching.append(name)
            elif near is None:
                removing.append(name)
            elif near != before.get(name):
                sending.append(name)
        try:
            for name, data, is_program in self._fetch(channel, fetching):
                try:
                    if not self._bring_back(name, data, is_program, before.get(name)):
                        sending.append(name)
                    agreed[name] = hashlib.sha256(data).hexdigest()
                except OSError:
                    left_out.add(name)
            self._send(channel, sending, agreed)
            for start in range(0, len(removing), BATCH_FILES):
                _ask(channel, "rm", "-f", "--", *removing[start : start + BATCH_FILES])
            agreed |= dict.fromkeys(removing, "")
        finally:
            if agreed != before:
                listed = json.dumps({"version": 1, "files": {name: agreed[name] for name in agreed if agreed[name]}})
                _ask(channel, "put", AGREED, "", len(listed), data=listed.encode())
        if fetching:
            earlier = f" Their earlier versions are in {self._kept}." if self._kept else ""
            self._profile.notify(f"Files that changed in the {self._service} sandbox are in {self.folder}.{earlier}")
        if new := sorted(left_out - self._reported):
            self._reported.update(new)
            more = f" and {len(new) - 5} more" if len(new) > 5 else ""
            self._profile.notify(
                f"Not copied to or from the {self._service} sandbox, as only plain files of up to "
                f"{MOST_FILE_BYTES >> 20} MB with plain names are: {', '.join(map(repr, new[:5]))}{more}"
            )

    def _path(self, name: str) -> Path:
        """Raises `OSError` for a name that leaves the folder, passes a link, or is never copied."""
        parts = name.split("/")
        path = self.folder / name
        if not all(_PLAIN_PART.fullmatch(part) and not _is_never(part) for part in parts):
            raise PermissionError(name)
        if Path(os.path.realpath(path)) != path:
            raise PermissionError(name)
        return path

    def _digest(self, name: str) -> str | None:
        path = self._path(name)
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
        if not path.is_file() or status.st_size > MOST_FILE_BYTES:
            raise PermissionError(name)
        stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        if path not in self._digests or self._digests[path][0] != stamp:
            self._digests[path] = stamp, hashlib.sha256(path.read_bytes()).hexdigest()
        return self._digests[path][1]

    def _near_names(self) -> list[str]:
        ignored = GitIgnoreSpec.from_lines(read_text(self.folder / ".gitignore").splitlines())
        names: list[str] = []
        for top, folders, files in os.walk(self.folder):
            start = f"{Path(top).relative_to(self.folder).as_posix()}/".removeprefix("./")
            folders[:] = [name for name in folders if not (_is_never(name) or ignored.match_file(f"{start}{name}/"))]
            names += [start + name for name in files if not (_is_never(name) or ignored.match_file(start + name))]
            if len(names) > MOST_FILES:
                raise HermesError(f"It has over {MOST_FILES:,} files. List those that can stay here in .gitignore.")
        return names

    def _far_files(self, channel: Channel) -> tuple[dict[str, str], set[str]]:
        pruned = [word for name in NEVER for word in ("-o", "-name", name)][1:]
        digests = {}
        others = set()
        for line in os.fsdecode(_ask(channel, "digests", MOST_FILE_BYTES + 1, *pruned)).split("\n"):
            if found := re.fullmatch(r"([0-9a-f]{64})  \./(.+)", line):
                digests[found[2]] = found[1]
            elif "./" in line:
                others.add(line.partition("./")[2])
        if len(digests) > MOST_FILES:
            raise HermesError(f"The sandbox's workspace has over {MOST_FILES:,} files. Move some out of it.")
        return digests, others

    def _agreed(self, channel: Channel) -> dict[str, str]:
        with suppress(ValueError, KeyError, TypeError):  # without the list, any difference counts as a conflict
            agreed = json.loads(channel.ask("cat", AGREED).data)
            return dict(readable(agreed, f"The {self._service} sandbox's list of files")["files"])
        return {}

    def _fetch(self, channel: Channel, names: list[str]) -> Iterator[tuple[str, bytes, bool]]:
        for start in range(0, len(names), BATCH_FILES):
            batch = names[start : start + BATCH_FILES]
            sizes = channel.ask("stat", "-c", "%s", "--", *batch).data.split()
            is_small = sum(int(size) for size in sizes if size.isdigit()) <= BATCH_BYTES
            parts = [batch] if is_small else [[name] for name in batch]
            for part in parts:
                packed = channel.ask("pack", *(f"./{name}" for name in part)).data
                try:
                    with tarfile.open(fileobj=io.BytesIO(packed), mode="r:") as archive:
                        for member in archive:
                            is_wanted = member.name[2:] in part and member.size <= MOST_FILE_BYTES
                            file = archive.extractfile(member) if is_wanted and not member.issym() else None
                            if file:
                                yield member.name[2:], file.read(), bool(member.mode & 0o100)
                except (tarfile.TarError, KeyError) as error:
                    raise HermesError(f"tar did not work in the sandbox: {error}") from None

    def _bring_back(self, name: str, data: bytes, is_program: bool, before: str | None) -> bool:
        """Write a file from the sandbox. If it has changed here too, write beside it, and return False."""
        path = self._path(name)
        digest = hashlib.sha256(data).hexdigest()
        self._digests.pop(path, None)
        near = self._digest(name)
        if near in (None, before, digest):
            if near not in (None, digest):
                self._keep(name)
            write_atomic(path, data, 0o755 if is_program and not path.exists() else None)
            return True
        copy = self._path(f"{name}.{self._service}-{digest[:8]}")
        if not copy.exists():
            write_atomic(copy, data)
        self._profile.notify(f"{str(path)!r} changed both here and in the sandbox, whose version is {copy.name!r}.")
        return False

    def _keep(self, name: str) -> None:
        """Copy a file that this sync is about to replace. No checkpoint covers the folder."""
        if not self._kept:
            folder = self._home / REPLACED
            for old in sorted(folder.glob("[0-9]*"), reverse=True)[KEPT_SYNCS - 1 :]:
                shutil.rmtree(old)
            self._kept = folder / datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")
        write_atomic(self._kept / name, self._path(name).read_bytes(), 0o600)

    def _send(self, channel: Channel, names: list[str], agreed: dict[str, str]) -> None:
        while names:
            packed = io.BytesIO()
            sent = {}
            with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as archive:
                while names and packed.tell() < BATCH_BYTES:
                    name = names.pop()
                    path = self._path(name)
                    member = tarfile.TarInfo(name)
                    data = path.read_bytes()
                    status = path.stat()
                    member.size = len(data)
                    member.mode = status.st_mode & 0o777
                    member.mtime = int(status.st_mtime)
                    archive.addfile(member, io.BytesIO(data))
                    sent[name] = hashlib.sha256(data).hexdigest()
            _ask(channel, "unpack", packed.tell(), data=packed.getvalue())
            agreed |= sent


def _is_never(part: str) -> bool:
    return any(fnmatchcase(part.lower(), pattern) for pattern in NEVER)


def _ask(channel: Channel, *words: str | int, data: bytes = b"") -> bytes:
    status, answer = channel.ask(*words, data=data)
    if status:
        raise HermesError(answer[-300:].decode(errors="replace").strip())
    return answer
