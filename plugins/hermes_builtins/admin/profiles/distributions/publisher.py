"""From a live profile to a repository that holds no secret."""

import re
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from hermes import HermesError, Profile
from hermes.cli import warn
from hermes.yamledit import REMOVE, edit_yaml
from hermes_builtins.admin.profiles.distributions.addresses import with_hosts_as_variables
from hermes_builtins.admin.profiles.distributions.contents import Files
from hermes_builtins.admin.profiles.distributions.first_run import installed_sources
from hermes_builtins.admin.profiles.distributions.folders import take_folders_out
from hermes_builtins.admin.profiles.distributions.manifest import MANIFEST, read_manifest
from hermes_builtins.admin.profiles.distributions.merge import BESIDE, read_file
from hermes_builtins.admin.profiles.distributions.parts import parts_of
from hermes_builtins.admin.profiles.distributions.personal import impersonal, local_marketplaces
from hermes_builtins.admin.profiles.distributions.repository import Repository
from hermes_builtins.admin.profiles.secret_scan import (
    SETTINGS_FILES,
    Scrubber,
    is_key_file,
    parsed,
    variables_in,
)
from hermes_builtins.lib.sources.api import File, read_folder

PUBLISHED = ("SOUL.md", *SETTINGS_FILES, "skills", "scripts", "tools", "lib", "config", "skins", "plugins", "cron")
IGNORED = (
    *(".env", "auth.json", "keyring.json", "logins/", "memories/", "sessions/", "logs/", "*.log", "__pycache__/"),
    *("*.db", "*.db-*", "*.sqlite", "*.sqlite3", "*.sqlite*-*", "*.bak", "*.orig"),
)
_STATE = re.compile(
    rf"skills/\.(?!curated|system).*|plugins/(\..*|lock\.json.*)|cron/.*|.*({BESIDE}|\.(md|json)\.lock|~|\.sw[op])"
)


def leaks(files: Files, scrubber: Scrubber) -> list[str]:
    """Return the place of each secret, without the secret."""
    found = [(name, file.data, secret) for name, file in files.items() for secret in scrubber.found(file.data)]
    lines = [(name, data.count(b"\n", 0, data.index(secret)) + 1) for name, data, secret in found]
    return [f"{name}, line {line}" for name, line in dict.fromkeys(lines)]


def publish(profile: Profile, target: Path, force: bool = False) -> list[str]:
    """Write or refresh the repository, and commit. Returns the paths in it. `force` replaces what others put there."""
    if target.resolve().is_relative_to(profile.root.resolve()) or target.resolve() in profile.root.resolve().parents:
        raise HermesError(f"{target} overlaps Hermes's home. Choose a folder of its own.")
    if any(path.name != ".git" for path in target.glob("*")) and not (target / MANIFEST).exists():
        raise HermesError(f"{target} holds other files. Choose an empty folder, or one that you published to before.")
    repository = Repository(target, profile.environ, PUBLISHED)
    if repository.has_uncommitted_changes():
        raise HermesError(f"{target} has changes that this would overwrite. Commit or undo them first.")
    scrubber = Scrubber(profile)
    files = _gather(profile, scrubber)
    _drop_ignored(files, read_file(target, ".gitignore"))
    with_folders = take_folders_out(profile, files)
    files[MANIFEST] = _manifest(profile, read_file(target, MANIFEST) or read_file(profile.home, MANIFEST), files)
    name = read_manifest(files[MANIFEST].data).name
    readme = f"# {name}\n\nAn agent for Hermes. To install it:\n\n    hermes profile install github.com/OWNER/{name}\n"
    for path, text in (("README.md", readme), (".gitignore", "\n".join(IGNORED) + "\n")):
        files[path] = read_file(target, path) or File(text.encode())
    if places := leaks(files, scrubber):
        raise HermesError("\n  ".join(["Nothing was written. Take the secret out of each of these:", *places]))
    if with_folders:
        problem = "Nothing was written. Each of these names a folder of yours, which others do not have. Take it out:"
        raise HermesError("\n  ".join([problem, *with_folders]))
    if not force and (objections := _objections(profile, target, repository, files)):
        raise HermesError("Nothing was written. " + "\n".join(objections))
    repository.commit(files, name, profile.name)
    return sorted(files)


def _objections(profile: Profile, target: Path, repository: Repository, files: Files) -> list[str]:
    """Return all that --force would override, so that a user who adds it for one reason has seen the other."""
    lines = []
    publisher = repository.publisher()
    name = read_manifest(files[MANIFEST].data).name
    replace = f"To publish the profile {profile.name} in its place, add --force."
    if publisher and publisher != profile.name:
        lines.append(f"{target} was published from the profile {publisher}. Add `-p {publisher}`. {replace}")
    elif not publisher and repository.has_content() and name != _own_name(profile):  # as in a fresh clone
        lines.append(f"{target} holds the agent {name}. Choose its profile with -p. {replace}")
    if undone := repository.work_undone_by(files):
        lines.append(f"These were changed in {target}, and the profile lacks those changes:")
        lines += [f"  {path}" for path in undone]
        lines.append(f"Make the same changes in {profile.home}, or add --force to undo them.")
    return lines


def _own_name(profile: Profile) -> str:
    if file := read_file(profile.home, MANIFEST):
        return read_manifest(file.data).name
    return "my-agent" if profile.name == "default" else profile.name


def _gather(profile: Profile, scrubber: Scrubber) -> Files:
    files: Files = {}
    for part in PUBLISHED:
        if file := read_file(profile.home, part):
            files[part] = File(scrubber.settings(part, file.data)) if part in SETTINGS_FILES else file
        for path in sorted((profile.home / part).glob("*")):
            name = path.relative_to(profile.home).as_posix()
            if _STATE.fullmatch(name) or (part == "plugins" and path.is_symlink()):  # the manifest lists those
                continue
            if path.is_dir():
                inside = read_folder(path, skipped=(".venv", "node_modules"))
                named = {f"{name}/{each}": file for each, file in inside.items()}
                files |= {each: file for each, file in named.items() if not _STATE.fullmatch(each)}
            elif file := read_file(profile.home, name):
                files[name] = file
    for name in [name for name in files if is_key_file(name.rpartition("/")[2])]:
        warn(f"Left out {name}, which is a file of keys.")
        del files[name]
    if "config.yaml" in files:
        files["config.yaml"] = File(impersonal(profile, files["config.yaml"].data))
    for handler in parts_of(profile):
        files.update(handler.publish(profile.home))
    variables: dict[str, str] = {}
    for name in filter(files.__contains__, SETTINGS_FILES):
        files[name] = File(with_hosts_as_variables(name, files[name].data, variables))
    return files


def _drop_ignored(files: Files, gitignore: File | None) -> None:
    """Leave out data, such as what a skill keeps beside itself. The repository's .gitignore has the last word."""

    def rules_in(file: File | None) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(file.data.decode("utf-8-sig", errors="replace").splitlines() if file else [])

    own = rules_in(gitignore)
    by_folder = {
        name.removesuffix(".gitignore"): rules_in(files[name]) for name in files if name.endswith("/.gitignore")
    }
    by_folder[""] = GitIgnoreSpec.from_lines(IGNORED)
    for name in list(files):
        is_ignored = own.check_file(name).include
        if is_ignored is None:
            above = (folder for folder in by_folder if name.startswith(folder))
            is_ignored = any(by_folder[folder].match_file(name.removeprefix(folder)) for folder in above)
        if is_ignored:
            warn(f"Left out {name}. To publish it, add the line `!{name}` to the repository's .gitignore.")
            del files[name]


def _manifest(profile: Profile, written: File | None, files: Files) -> File:
    name = _own_name(profile)
    text = written.data.decode("utf-8-sig") if written else f'name: {name}\nversion: 0.1.0\ndescription: ""\n'
    manifest = read_manifest(text.encode())
    fields = parsed(MANIFEST, text.encode())
    used = variables_in([parsed(name, files[name].data) for name in SETTINGS_FILES if name in files])
    sources = [source for source in installed_sources(profile) if not source.startswith(str(profile.home))]
    marketplaces = local_marketplaces(profile)
    endings = tuple(f"@{name}" for name in marketplaces)
    local = [source for source in sources if source.startswith(("/", "file:")) or source.endswith(endings)]
    for source in local:
        warn(f"The plugin from {source} is only on this machine. Publish it, and add it to `plugins` in {MANIFEST}.")
    added: dict[str, list[Any]] = {
        "env_requires": [{"name": name} for name in used if name not in [each.name for each in manifest.variables]],
        "plugins": [each for each in sources if each not in manifest.plugins and each not in local],
    }
    for key, items in added.items():
        present = fields.get(key) or []
        if items and isinstance(present, list):
            text = edit_yaml(text, [key], present + items, MANIFEST)
    for key in {"source", "installed_at"} & fields.keys():
        text = edit_yaml(text, [key], REMOVE, MANIFEST)
    return File(text.encode())
