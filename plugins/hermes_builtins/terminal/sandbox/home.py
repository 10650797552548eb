"""The user's home: dot-files and application data are hidden, but for what everyday development needs."""

import os
import sys
from collections.abc import Collection, Iterator

from hermes import Profile
from hermes.files import bundled
from hermes_builtins.lib.paths import within
from hermes_builtins.terminal.sandbox import places
from hermes_builtins.terminal.sandbox.logins import SettingsFiles
from hermes_builtins.terminal.sandbox.survey import Survey
from hermes_builtins.terminal.sandbox.table import Level, Table, lineage


def hide_private(table: Table, homes: list[str]) -> None:
    """Hide dot-files and application data, and what links among them lead to, as in a ~/dotfiles folder."""
    named = [*places.APPLICATION_DATA, *filter(None, map(table.environ.get, places.APPLICATION_VARIABLES))]
    roots = [table.real(path) for path in named]
    for entry in table.children(table.home):
        if entry.name.startswith("."):
            path = f"{table.home}/{entry.name}"
            roots.append(table.real(path) if entry.is_symlink() else path)
    roots = [root for root in dict.fromkeys(roots) if table.hide(root)]

    passed_over = {table.workspace, *map(table.real, (*homes, *places.TOOLCHAINS, "{cache}", "~/Library", "~/snap"))}
    for link in table.survey.links(roots, lambda folder: folder not in passed_over):
        target = table.real(link)
        if target == table.project:
            table.aliases[link] = os.readlink(link)
        # A program may keep a link to a folder such as ~/Documents, which is not the program's own.
        is_main_folder = os.path.dirname(target) == table.home and os.path.isdir(target)
        if table.nearest(target) == table.home and not is_main_folder:
            table.hide(target)


def open_skills(table: Table, roots: list[str]) -> None:
    """Make skills and instruction files readable.

    The user's skills may be links to where another program or a dotfile manager keeps them.
    """
    for path in (*places.INSTRUCTIONS, bundled("skills").as_posix()):
        table.open(path, Level.READ)
    for link in table.survey.links([*map(table.real, roots)], lambda _: True):
        real = table.real(link)
        if os.path.basename(link) == os.path.basename(real) == "SKILL.md":
            table.open(link, Level.READ)
            table.open(os.path.dirname(real), Level.READ)
        elif any(os.path.isfile(f"{folder}/SKILL.md") for folder in (real, *table.survey.listing(real).folders)):
            table.open(link, Level.READ)


def open_toolchains(table: Table) -> None:
    paths = [*places.TOOLCHAINS, places.ICLOUD_DRIVE, sys.prefix]
    for name in places.TOOLCHAIN_VARIABLES:
        paths += _absolute_entries(table.environ.get(name, ""))
    for folder in _absolute_entries(table.environ.get("PATH", "")):
        real = table.real(folder)
        if within(folder, table.home) or table.level(real) == Level.HIDDEN:
            paths += [folder, *_program_folders(real)]
            if table.level(real) < Level.WRITE:
                paths += _linked_from(real, table.survey)
    for path in dict.fromkeys(paths):
        table.open(path, Level.READ)


def _absolute_entries(search_path: str) -> list[str]:
    return [entry for entry in dict.fromkeys(search_path.split(os.pathsep)) if os.path.isabs(entry)]


def _program_folders(folder: str) -> list[str]:
    """Return a folder of programs, and the folders beside it that they load from.

    The rest beside it is left out, since many programs keep their login there.
    """
    above, name = os.path.split(folder.rstrip("/"))
    if name not in ("bin", "sbin", "shims"):
        return [folder]
    return [folder, *(f"{above}/{part}" for part in places.BESIDE_PROGRAMS)]


def _linked_from(folder: str, survey: Survey) -> Iterator[str]:
    """Yield the programs that a folder on the PATH has links to, each by way of its link."""
    for link in survey.listing(folder).links:
        if os.path.isfile(link) and os.access(link, os.X_OK):
            yield link
            first_step = os.path.normpath(os.path.join(folder, os.readlink(link)))
            if os.path.basename(os.path.dirname(first_step)) == "bin":
                yield from _program_folders(os.path.dirname(first_step))


def open_settings(table: Table, profile: Profile, excepted: Collection[str]) -> dict[str, str]:
    """Make programs' harmless settings readable, and return the variables that lead to clean copies of the others."""

    def locate(name: str) -> str | None:
        real, links = table.resolve(table.expand(name))
        if real in table.missing or any(table.could_be_planted(link, Level.READ) for link in links):
            return None
        return table.expand(name)

    def locate_unless_secret(name: str) -> str | None:
        path = locate(name)
        return None if path and table.is_secret(table.real(path)) else path

    def is_writable(path: str) -> bool:
        return table.level(table.real(path)) == Level.WRITE or table.is_new_in_home(table.real(path))

    copies = profile.home.absolute() / places.SETTINGS_COPIES
    files = SettingsFiles(copies, locate_unless_secret, is_writable, excepted)
    for name in (*places.SETTINGS, *filter(None, map(table.environ.get, places.SETTINGS_VARIABLES))):
        files.add(name)
    for variable, names in places.REPLACEABLE_SETTINGS.items():
        for name in (*names, *filter(None, [table.environ.get(variable)])):
            files.add(name, variable)
    chosen = table.environ.get("GIT_CONFIG_GLOBAL")
    files.add_git([chosen] if chosen else ["{config}/git/config", "~/.gitconfig"])
    files.add_maven(locate("~/.m2/settings.xml"), table.environ.get("MAVEN_OPTS", ""))
    for path in files.secret:
        table.protect(path, Level.HIDDEN)
    for path in files.harmless:
        table.open(path, Level.READ)
    if files.variables:
        table.grant(copies.as_posix(), Level.READ)
        table.missing -= set(lineage(table.real(copies.as_posix())))  # they may have been made just now
    return files.variables
