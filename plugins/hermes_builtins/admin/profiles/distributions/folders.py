"""Taking the author's own folders out of the files that are published."""

import re

from hermes import Profile
from hermes.cli import warn
from hermes_builtins.admin.profiles.distributions.contents import Files
from hermes_builtins.admin.profiles.secret_scan import FOLDER_END, SETTINGS_FILES, with_folders_as_variables

# A model or a person reads these. In a program, `~` or a variable would not mean the folder.
_PROSE = re.compile(r"(?i).*\.md|cron/[^/]*\.json|config\.yaml")
NOBODYS = ("", "/root")  # homes that tell nothing about the author, and that scripts for containers name


def take_folders_out(profile: Profile, files: Files) -> list[str]:
    """Rewrite the settings and the prose in `files`. Returns the places in other files that still name a folder."""
    home = profile.environ.get("HOME", "").rstrip("/")
    variables = {"HERMES_HOME": str(profile.home), "HOME": home}
    patterns = {variable: re.escape(folder) for variable, folder in variables.items() if folder}
    folders = {str(profile.home): "${HERMES_HOME}"} | ({} if home in NOBODYS else {home: "~"})
    places = []
    for name, file in files.items():
        data = before = with_folders_as_variables(name, file.data, patterns) if name in SETTINGS_FILES else file.data
        if name.endswith("/SKILL.md"):
            data = _pattern(str((profile.home / name).parent)).sub(b"${HERMES_SKILL_DIR}", data)
        for folder, spelling in folders.items():
            if _PROSE.fullmatch(name):
                data = _pattern(folder).sub(spelling.encode(), data)
            lines = (data.count(b"\n", 0, found.start()) + 1 for found in _pattern(folder).finditer(data))
            places += [f"{name}, line {line}" for line in lines]
        if data != before:
            warn(f"Rewrote the paths in {name} that name your own folders.")
        files[name] = file._replace(data=data)
    return list(dict.fromkeys(places))


def _pattern(folder: str) -> re.Pattern[bytes]:
    # In JSON, a path may follow an escaped line end.
    return re.compile(rf"(?:(?<![\w.}}])|(?<=\\[nt])){re.escape(folder)}{FOLDER_END}".encode(errors="surrogateescape"))
