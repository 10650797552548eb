"""The workspace's git repository: where it is, and what in it git would run."""

import os
import re
from pathlib import Path

RUNS_LATER = r"/\.git(/(modules/.+/|worktrees/[^/]+/)?(hooks/.*|config|config\.worktree|commondir))?$"
# Settings that hold no command and name no file. Any other may.
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol)"
    r"|(user|branch|pull|push|fetch|color|init|extensions|lfs|gc|rerere|advice)\..*"
    r"|(remote|submodule)\.(url|pushurl|fetch|push|active|gh-resolved)|commit\.gpgsign"
)


def git_folders(workspace: str, home: str) -> list[str]:
    """The repository's own folder and, for a worktree, the shared one after it.

    A command can write a `.git` file, so what one names is believed only if that agrees.
    """
    top = workspace
    while not os.path.lexists(f"{top}/.git") and top not in (os.path.dirname(top), home):
        top = os.path.dirname(top)
    git = f"{top}/.git"
    if top in (os.path.dirname(top), home) or os.path.islink(git):
        return []
    if os.path.isdir(git):
        return [git]
    named = os.path.realpath(os.path.join(top, _text(git).removeprefix("gitdir:").strip()))
    shared = os.path.dirname(os.path.dirname(named))
    if os.path.realpath(os.path.join(named, _text(f"{named}/gitdir").strip())) == git:
        return [named, shared] if os.path.isfile(f"{shared}/HEAD") and os.path.isdir(f"{shared}/objects") else []
    parent, is_submodule, _ = named.partition("/.git/modules/")
    return [named] if is_submodule and top.startswith(f"{parent}/") else []


def runnables(folders: list[str]) -> dict[str, str]:
    """Each hook, and each setting that may hold a command, with its text."""
    found: dict[str, str] = {}
    for folder in folders:
        hooks = os.listdir(f"{folder}/hooks") if os.path.isdir(f"{folder}/hooks") else []
        found |= {f"the hook {name}": _text(f"{folder}/hooks/{name}") for name in hooks if not name.endswith(".sample")}
        if folder == folders[-1] and (elsewhere := _text(f"{folder}/commondir")):
            found["the file commondir"] = elsewhere
        section = ""
        for line in f"{_text(f'{folder}/config')}\n{_text(f'{folder}/config.worktree')}".split("\n"):
            if header := re.match(r'\s*\[([\w-]*)(?:"(?:\\.|[^"\\])*"|[^]"])*\]', line):
                section, line = header[1], line[header.end() :]
            key = f"{section}.{re.split('[ =]', line.strip())[0]}".lower()
            if line.strip()[:1] not in "#;" and not _HARMLESS.fullmatch(key):
                found[f"the setting {key}"] = found.get(f"the setting {key}", "") + line
    return found


def remotes(folders: list[str]) -> list[str]:
    return [url for folder in folders for url in re.findall(r"(?m)^\s*url\s*=\s*(.*)", _text(f"{folder}/config"))]


def _text(path: str) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with Path(path).open(encoding="utf-8", errors="replace") as file:
        return file.read(1_000_000).replace("\0", "")
