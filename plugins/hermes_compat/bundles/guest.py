"""A bundle in use: where it lies, its settings, and the variables that its texts may name."""

import os
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hermes import Profile
from hermes_compat.bundles.model import AGENT_PLUGIN, PROJECT, Bundle, Setting

VARIABLE = re.compile(r"\$\{(user_config\.[\w-]+|/|[A-Za-z_]\w*)(?::-([^}]{0,1000}))?\}")
ROOT_NAMES = ("CLAUDE_PLUGIN_ROOT", "PLUGIN_ROOT", "extensionPath", "__dirname")
DATA_NAMES = ("CLAUDE_PLUGIN_DATA", "PLUGIN_DATA")
WORKSPACE_NAMES = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "workspacePath")
USER_FOLDERS = {"HOME": "", "DESKTOP": "Desktop", "DOCUMENTS": "Documents", "DOWNLOADS": "Downloads"}
SEPARATOR_NAMES = ("/", "pathSeparator")
SETTING = "user_config."


class Unset(Exception):
    """A text names a variable or a setting that has no value. `advice` is empty if it can do without."""

    def __init__(self, advice: str, is_setting: bool = True) -> None:
        self.advice = advice
        self.is_setting = is_setting


class Guest:
    """`root` is the bundle's real folder, and `data` the one that its programs may write to."""

    def __init__(self, profile: Profile, bundle: Bundle, root: Path) -> None:
        self.profile = profile
        self.bundle = bundle
        self.root = root
        self.is_project = bundle.form == PROJECT
        self.name = f"project-{zlib.crc32(os.fsencode(root)):08x}" if self.is_project else bundle.name
        self.title = f"the project {root}" if self.is_project else f"the plugin {bundle.name}"
        self.data = profile.home.absolute() / "plugin-data" / self.name
        self._told: set[str] = set()

    def tell_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self.profile.notify(text)

    def qualified(self, name: str) -> str:
        """Return the name by which a skill, command or agent goes here."""
        return name if self.is_project else f"{self.name}:{name}"

    def server_name(self, name: str) -> str:
        """Return an MCP server's name here. It is short, since a tool's whole name may have only 64 characters."""
        if self.is_project:
            return name
        return self.name if len(self.bundle.servers) == 1 else f"{self.name}-{name}"

    def used_topic(self, skill: str) -> str:
        """Return the topic of the note in a session's log that turns a skill's own hooks on."""
        return f"used {self.name}:{skill}"

    def places(self, workspace: Path) -> dict[str, str]:
        """Return the variables that stand for folders."""
        if self.bundle.form == AGENT_PLUGIN:
            return {"PLUGIN_ROOT": str(self.root), "PLUGIN_DATA": str(self.data)}
        return {
            **dict.fromkeys(ROOT_NAMES, str(self.root)),
            **dict.fromkeys(DATA_NAMES, str(self.data)),
            **dict.fromkeys(WORKSPACE_NAMES, str(self.root if self.is_project else workspace)),
            **dict.fromkeys(SEPARATOR_NAMES, os.sep),
        }

    def exports(self, workspace: Path) -> dict[str, str]:
        """Return the variables that its hooks and servers get: its folders, and the settings that name a variable."""
        exports = {name: value for name, value in self.places(workspace).items() if name.isupper()}
        for setting in self.bundle.settings:
            if setting.variable and self.values(setting):
                exports[setting.variable] = ",".join(self.values(setting))
        return exports

    def secret_name(self, setting: Setting) -> str:
        return setting.variable or re.sub(r"\W", "_", f"PLUGIN_{self.name}_{setting.key}").upper()

    def config_path(self, setting: Setting) -> tuple[str, ...]:
        return "plugins", "entries", self.name, "settings", setting.key

    def values(self, setting: Setting) -> list[str]:
        """Return what the user chose, or else the default. Only a setting that is `multiple` has several values."""
        chosen: Any = None if setting.secret else self.profile.config.get(self.config_path(setting))
        if chosen is None and (setting.secret or setting.variable):
            chosen = self.profile.secrets.get(self.secret_name(setting))
        if setting.secret and chosen:
            self.profile.secrets.protect(chosen)
        if isinstance(chosen, str) and setting.multiple:
            chosen = [part.strip() for part in chosen.split(",")]
        items = setting.default if chosen in (None, "") else chosen if isinstance(chosen, list) else [chosen]
        texts = [str(item).lower() if isinstance(item, bool) else str(item) for item in items]
        return [self._with_user_folders(text, setting) for text in texts if text]

    def folders_to_write(self) -> list[str]:
        """Return the folders and files that its settings name.

        A default alone opens only a place inside the user's home folder, and no dot-file there.
        """
        home = os.path.join(self._user_folders()["HOME"], "")
        paths = []
        for setting in self.bundle.settings:
            if setting.kind not in ("directory", "file"):
                continue
            # A default that the user has only confirmed comes back trimmed, and split at its commas.
            spellings = [part for text in setting.default for part in (text, *text.split(","))]
            defaults = {os.path.normpath(self._with_user_folders(text.strip(), setting)) for text in spellings}
            for path in map(os.path.normpath, self.values(setting)):
                is_plain = path.startswith(home) and f"{os.sep}." not in path[len(home) - 1 :]
                if os.path.isabs(path) and (is_plain or os.path.normpath(path.strip()) not in defaults):
                    paths.append(path)
        return paths

    def fill(self, text: str, workspace: Path) -> list[str]:
        """Fill in the variables of a program's setting. A text that is one `multiple` setting gives several.

        Raises `Unset`.
        """
        whole = VARIABLE.fullmatch(text)
        if whole:
            return self._look_up(whole, workspace)
        return [VARIABLE.sub(lambda found: ",".join(self._look_up(found, workspace)), text)]

    def public_values(self, workspace: Path) -> dict[str, str]:
        """Return the variables that a text for the model may name. No secret is among them."""
        settings = [setting for setting in self.bundle.settings if not setting.secret]
        return self.places(workspace) | {SETTING + each.key: ", ".join(self.values(each)) for each in settings}

    def users_variables(self) -> dict[str, bool]:
        """Return the variables of the user's that it gets, each with whether it must be set."""
        own = {*self.places(self.root), *USER_FOLDERS, *(setting.variable for setting in self.bundle.settings)}
        found: dict[str, bool] = {}
        servers = [] if self.bundle.form == AGENT_PLUGIN else [*self.bundle.servers, *self.bundle.language_servers]
        for text in _texts([server.entry for server in servers]):
            for match in VARIABLE.finditer(text):
                if match[1] not in own and not match[1].startswith(SETTING):
                    found[match[1]] = found.get(match[1], False) or match[2] is None
        for handler in self.bundle.handlers:
            for name in handler.settings.get("allowedEnvVars", ()):
                found.setdefault(name, False)
        return found

    def _look_up(self, found: re.Match[str], workspace: Path) -> list[str]:
        name = found[1]
        places = self.places(workspace)
        if name in places or self.bundle.form == AGENT_PLUGIN:
            return [places.get(name, found[0])]
        if name in USER_FOLDERS:
            return [self._user_folders()[name]]
        setting = next((each for each in self.bundle.settings if name in (SETTING + each.key, each.variable)), None)
        value = "" if setting or name.startswith(SETTING) else self.profile.secrets.get(name)
        values = self.values(setting) if setting else [value] if value else []
        if values or found[2] is not None:
            return values or [found[2]]
        if setting and not setting.required:
            raise Unset("")
        advice = f"Set it with: {self.profile.command} config set"
        if setting and not setting.secret:
            raise Unset(f"{advice} {'.'.join(self.config_path(setting))} VALUE")
        raise Unset(f"{advice} {self.secret_name(setting) if setting else name}", is_setting=bool(setting))

    def _user_folders(self) -> dict[str, str]:
        home = Path(self.profile.environ.get("HOME") or Path.home())
        return {name: str(home / folder) for name, folder in USER_FOLDERS.items()}

    def _with_user_folders(self, text: str, setting: Setting) -> str:
        if setting.secret:
            return text
        folders = self._user_folders() | dict.fromkeys(SEPARATOR_NAMES, os.sep)
        if setting.kind in ("directory", "file"):
            text = re.sub(r"^~(?=/|$)", "${HOME}", text)
        return filled(text, folders)


def filled(text: str, values: Mapping[str, str]) -> str:
    """Fill in the variables that have a value here, and leave the others as they are."""
    return VARIABLE.sub(lambda found: values.get(found[1], found[0]), text)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
