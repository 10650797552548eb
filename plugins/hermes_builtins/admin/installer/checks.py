"""The plugins' part of `hermes doctor`."""

from hermes import HermesError, Profile
from hermes_builtins.admin.installer.companions import missing_companions
from hermes_builtins.admin.installer.hook_calls import why_blocked
from hermes_builtins.admin.installer.lock import python_tag, read_lock
from hermes_builtins.admin.installer.needs import (
    host_mismatch,
    manifest_for,
    missing_plugins,
    needed_keys,
    needed_plugins,
)
from hermes_builtins.admin.installer.packages import distributions_in
from hermes_builtins.admin.installer.reports import ADDS_NOTHING, adds_nothing
from hermes_builtins.doctor.api import Finding


def examine(profile: Profile) -> list[Finding]:
    on = [info for info in profile.plugins.found.values() if info.on]
    hermes = profile.command
    found = []
    for info in on:
        if info.error and info.builtin:
            text = f"{info.name} is left out: {info.error}"
            found.append(Finding("plugins", "warning", text, f"{hermes} plugins list"))
        elif info.error:
            fix = f"{hermes} plugins info {info.name}, or {hermes} plugins disable {info.name}"
            found.append(Finding("plugins", "fault", f"{info.name} is broken: {info.error}", fix))
        manifest = manifest_for(profile, info)
        problems = [ADDS_NOTHING] if adds_nothing(profile, info) else []
        for problem in (*problems, *missing_plugins(profile, needed_plugins(manifest))):
            found.append(Finding("plugins", "warning", f"{info.name}: {problem}", f"{hermes} plugins info {info.name}"))
        for name in needed_keys(info, manifest) if info.loaded else ():
            if not profile.secrets.get(name):
                found.append(Finding("plugins", "warning", f"{info.name} needs {name}.", f"{hermes} config set {name}"))
    try:
        lock = read_lock(profile.home)
    except HermesError as error:
        return [*found, Finding("plugins", "fault", str(error), "Delete that file, and install the plugins again.")]
    for name, entry in lock["plugins"].items():
        for companion in missing_companions(entry, lock):
            text = f"{name} needs the plugin {companion.source}."
            found.append(Finding("plugins", "warning", text, companion.advice(profile)))
        if reason := why_blocked(profile, entry, offline=True):
            found.append(Finding("plugins", "fault", f"{name}: {reason}", f"{hermes} plugins remove {name}"))
    if lock["site"] and (lock["python"] != python_tag() or not (profile.home / "plugins" / lock["site"]).is_dir()):
        text = "The installed plugins' packages are missing, or are for another Python."
        found.append(Finding("plugins", "fault", text, f"{hermes} plugins sync"))
    packages = distributions_in(profile.home / "plugins" / lock["site"]) if lock["site"] else {}
    for name, package in packages.items():
        if mismatch := host_mismatch(name, package.requires or ()):
            found.append(Finding("plugins", "fault", mismatch, f"hermes update, or {hermes} plugins update"))
    own = sum(not info.builtin for info in on)
    return found or [Finding("plugins", "ok", f"{len(on) - own} built-in plugins are on, and {own} of your own.")]
