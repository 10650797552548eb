"""`hermes plugins`, and loading what it has installed in the profile."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hermes import Profile, Session, hookimpl
from hermes.hooks import invoke
from hermes_builtins.admin.installer.api import InstallerHooks

if TYPE_CHECKING:
    from hermes_builtins.doctor.api import Finding


@hookimpl
def hookspecs() -> object:
    return InstallerHooks


@hookimpl
def provides() -> Mapping[str, str]:
    return {f"{__name__}.api:PluginInstaller": f"{__name__}.service:InstallerService"}


@hookimpl
def commands() -> Mapping[str, str]:
    return {
        "plugins": "hermes_builtins.admin.installer.command:plugins",
        "extras": "hermes_builtins.admin.installer.extras:extras",
    }


@hookimpl
def plugin_folders(profile: Profile) -> list[Path]:
    if not (profile.home / "plugins" / "lock.json").exists():
        return []
    from hermes_builtins.admin.installer.lock import site_to_load

    return site_to_load(profile)


@hookimpl
async def learn(session: Session) -> None:
    if (session.profile.home / "plugins" / "lock.json").exists():
        from hermes_builtins.admin.installer.blocked import check_daily

        await invoke(check_daily, session.profile)


@hookimpl(optionalhook=True)
def doctor_checks(profile: Profile) -> "list[Finding]":
    from hermes_builtins.admin.installer.checks import examine

    return examine(profile)


@hookimpl(optionalhook=True)
def status_lines(profile: Profile) -> Mapping[str, str]:
    installed = [info for info in profile.plugins.found.values() if info.on and not info.builtin]
    names = [f"{info.name} (broken)" if info.error else info.name for info in installed]
    return {"plugins": ", ".join(names) or "only the built-in ones"}
