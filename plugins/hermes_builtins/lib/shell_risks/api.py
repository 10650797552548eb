"""What a bash command would do, read from its parse as the shell would read it. Nothing is run."""

from typing import NamedTuple

# What the original stores in `command_allowlist` after an "always", and the rule that it comes closest to.
ORIGINAL_LABELS = {
    "recursive delete": "recursive-delete",
    "find -delete": "find-delete",
    "find -exec/-execdir rm": "wildcard-delete",
    "xargs with rm": "unknown-delete",
    "disk copy": "wipe",
    "world/other-writable permissions": "world-writable",
    "git reset --hard (destroys uncommitted changes)": "git-reset",
    "git clean with force (deletes untracked files)": "git-clean",
    "git branch force delete": "git-branch-delete",
    "git force push (rewrites remote history)": "git-force-push",
    "SQL DROP": "sql",
    "SQL DELETE without WHERE": "sql",
    "SQL TRUNCATE": "sql",
    "script execution via -e/-c flag": "inline-code",
    "script execution via heredoc": "inline-code",
}


class Setting(NamedTuple):
    """Where a command is to run. `confined`: a sandbox or a container is around it."""

    directory: str
    home: str
    workspace: str
    confined: bool


class Risk(NamedTuple):
    """`rule` is a stable name for the kind of danger; `reason` is a true sentence about this command."""

    rule: str
    reason: str


class Loss(NamedTuple):
    """Something that a command names for deleting or replacing.

    path: absolute; with `is_pattern`, as the shell would match it.
    removes: the name itself goes, with all that is under it. Otherwise the file that it leads to is overwritten.
    source: for a copy, the path or pattern that is copied there. Only what has a counterpart in it is replaced.
    lives_on: the content stays somewhere, under its new name or in git.
    """

    path: str
    removes: bool
    is_pattern: bool
    source: str = ""
    lives_on: bool = False


class Reading(NamedTuple):
    """commands: the words of every program that may be run, unquoted, wherever it stands: a wrapper such as
        `sudo rm x` gives both itself and `rm x`. A word that cannot be known in advance is None.
    reads, writes: absolute paths that it names outright; a path whose use is not known counts as read.
    hosts: the hosts that it names outright, in lower case.
    simple: it is one command, with no operator, redirect, substitution or assignment.
    fixed: its text and folder say all that is risky in it, with no variable or substitution in those parts.
    losses: what it would delete or replace, of the paths that it names outright. The temp folder is left out.
    mentions: other paths and patterns in its arguments and inline code, which a program may yet write. The temp
        folder and guarded places are left out.
    """

    commands: tuple[tuple[str | None, ...], ...]
    risks: tuple[Risk, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    hosts: tuple[str, ...]
    simple: bool
    fixed: bool
    losses: tuple[Loss, ...] = ()
    mentions: tuple[str, ...] = ()


def read_command(command: str, setting: Setting) -> Reading:
    """A command that cannot be parsed, or is past the limits of size or nesting, is a risk."""
    from hermes_builtins.lib.shell_risks.reader import read

    return read(command, setting)
