"""Plugins that were made for other agents, and what a project holds for Claude Code.

See docs/reference/other-agents.md.

Each is read into a `Bundle`, which is then mapped onto Hermes's hooks. Nothing more is imported until there is one.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hermes import Profile, Session, SlashCommand, hookimpl
from hermes.plugins import PluginInfo
from hermes_builtins.lib.paths import up_to_repository_root

if TYPE_CHECKING:
    from hermes_builtins.admin.installer.api import FolderPlugin
    from hermes_compat.bundles.projects import Project

NAME = "bundles"
PLACE = ".bundles"


@hookimpl
def more_plugins(profile: Profile) -> list[PluginInfo] | None:
    place = profile.home / "plugins" / PLACE
    if not place.is_dir():
        return None
    from hermes_compat.bundles.loading import installed

    return installed(profile, place)


@hookimpl(optionalhook=True)
def describe_folder(profile: Profile, folder: Path) -> "FolderPlugin | None":
    from hermes_compat.bundles.summary import describe

    return describe(profile, folder)


@hookimpl(optionalhook=True)
def prepare_folder(profile: Profile, folder: Path, plugin: "FolderPlugin") -> None:
    if plugin.place == PLACE:
        from hermes_compat.bundles.dependencies import fetch_dependencies

        fetch_dependencies(profile, folder)


@hookimpl
def commands() -> Mapping[str, str]:
    return {"trust": "hermes_compat.bundles.trust:trust"}


def project_folders(profile: Profile, workspace: Path | None) -> list[Path]:
    """Return the folders, from the workspace up to its repository's top, that hold files for Claude Code."""
    if not workspace or profile.safe_mode:
        return []
    # What lies in the user's home folder is Claude Code's own setup, and no project's.
    folders = [folder for folder in up_to_repository_root(workspace) if str(folder) != profile.environ.get("HOME")]
    return [each for each in folders if _has_files_for_claude_code(each)]


def _has_files_for_claude_code(folder: Path) -> bool:
    try:
        return any(name.lower() in (".claude", ".mcp.json") for name in os.listdir(folder))
    except OSError:  # it may be on another machine, or be one that can be entered but not listed
        return os.path.exists(folder / ".claude") or os.path.exists(folder / ".mcp.json")


def _project(profile: Profile, workspace: Path | None) -> "Project | None":
    folders = project_folders(profile, workspace)
    if not folders:
        return None
    from hermes_compat.bundles.projects import Project

    return Project(profile, folders)


def _project_of(session: Session) -> "Project | None":
    return _project(session.profile, session.workspace)


@hookimpl(optionalhook=True)
def offer_skills(profile: Profile, workspace: Path | None) -> Mapping[str, Any] | None:
    project = _project(profile, workspace)
    return project.skills() if project else None


@hookimpl(optionalhook=True)
def subagent_kinds(session: Session) -> Mapping[str, Any] | None:
    project = session.local(_project_of)
    return project.kinds() if project else None


@hookimpl(optionalhook=True)
def offer_mcp_servers(profile: Profile, workspace: Path) -> Mapping[str, Any] | None:
    project = _project(profile, workspace)
    return project.servers() if project else None


@hookimpl
async def take_up_session(session: Session) -> None:
    project = session.local(_project_of)
    if project:
        project.take_up(session)


@hookimpl
async def slash_commands(session: Session) -> list[SlashCommand] | None:
    if not session.local(_project_of):
        return None
    from hermes_compat.bundles.trust import trust_from_chat

    return [SlashCommand("trust", "Show or allow this project's hooks and MCP servers.", trust_from_chat, "[yes|no]")]
