"""The files provider: which notebooks there are, and the original's format for them."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from hermes import Profile, Session
from hermes.files import read_text
from hermes.hooks import invoke
from hermes_builtins.lib.paths import repository_root
from hermes_builtins.lib.sharing.api import SharedFiles, together

if TYPE_CHECKING:
    from hermes_memory.options import Options

SEPARATOR = "\n§\n"
MAX_FILE_BYTES = 20_000_000
_SEPARATOR_LINE = r"(?m)^[^\S\n]*§[^\S\n]*$"


class SessionOptions(NamedTuple):
    memory: Annotated[bool, "Whether the session reads and writes memory."] = True


class Defaults:
    """Stands in for `Options` in a home with no `memory` section, as building that class slows a start."""

    memory_enabled = True
    user_profile_enabled = True
    share_with_users = False
    memory_char_limit = 2200
    user_char_limit = 1375
    write_approval = False
    provider_owners = ()


def options_of(profile: Profile) -> "Options | Defaults":
    if profile.config.get("memory", raw=True) is None:
        return Defaults()
    from hermes_memory.options import Options

    return profile.config.section("memory", Options)


class Notebook:
    """A file of entries that holds `limit` characters, and the archive that takes the rest."""

    def __init__(self, profile: Profile, target: str, path: Path, limit: int, writable: bool = True) -> None:
        self.profile = profile
        self.target = target
        self.path = path
        self.limit = limit
        self.writable = writable

    @property
    def archive(self) -> Path:
        return self.path.with_suffix(".archive.md")

    def usage(self, entries: Iterable[str]) -> str:
        used = len(SEPARATOR.join(entries))
        return f"{used * 100 // self.limit}% — {used:,}/{self.limit:,} chars"


def parse(text: str) -> list[str]:
    pieces = re.split(_SEPARATOR_LINE, text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", ""))
    return list(dict.fromkeys(entry for piece in pieces if (entry := piece.strip())))


def read(path: Path) -> list[str]:
    return parse(read_text(path, MAX_FILE_BYTES))


def notebooks(session: Session) -> list[Notebook]:
    if not session.read_options(SessionOptions).memory:
        return []
    return notebooks_of(session.profile, session.workspace, session.user)


def up_to_date(books: list[Notebook]) -> list[Notebook]:
    """With what other machines have written. It blocks."""
    if books:
        with together(books[0].profile, *(path for book in books for path in (book.path, book.archive))):
            pass
    return books


async def current_notebooks(session: Session) -> list[Notebook]:
    books = notebooks(session)
    return await invoke(up_to_date, books) if session.profile.find(SharedFiles) else books


def folder_of(profile: Profile, user: str) -> Path:
    owners = profile.home / "memories"
    return owners / "users" / _folder_name(user, user) if user else owners


def notebooks_of(profile: Profile, workspace: Path, user: str) -> list[Notebook]:
    options = options_of(profile)
    owners = profile.home / "memories"
    folder = folder_of(profile, user)
    books = []
    if options.memory_enabled:
        if user and options.share_with_users:
            books.append(Notebook(profile, "shared", owners / "MEMORY.md", options.memory_char_limit, writable=False))
        books.append(Notebook(profile, "memory", folder / "MEMORY.md", options.memory_char_limit))
    if options.user_profile_enabled:
        books.append(Notebook(profile, "user", folder / "USER.md", options.user_char_limit))
    if options.memory_enabled:
        books.append(
            Notebook(profile, "project", folder / _project_folder(workspace) / "MEMORY.md", options.memory_char_limit)
        )
    return books


def _project_folder(workspace: Path) -> str:
    root = repository_root(workspace.resolve())
    return f"projects/{_folder_name(root.name, str(root))}"


def _folder_name(label: str, identity: str) -> str:
    """Readable, and distinct even where the file system ignores letter case."""
    readable = "".join(letter if letter.isascii() and letter.isalnum() else "_" for letter in label[:40])
    return f"{readable}-{hashlib.sha256(identity.encode(errors='surrogatepass')).hexdigest()[:20]}"
