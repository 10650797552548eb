"""What kind of place a path is. It is judged by its text: the command may run on another machine."""

import posixpath
import re
import tempfile
from fnmatch import fnmatchcase

from hermes_builtins.lib.paths import within
from hermes_builtins.lib.shell_risks.reading import Setting
from hermes_builtins.lib.shell_risks.words import known

SYSTEM = (
    *("/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/opt", "/proc", "/run", "/sbin", "/snap", "/srv"),
    *("/sys", "/usr", "/var", "/Applications", "/Library", "/System", "/private"),
)
_TOP = (*SYSTEM, "/", "/home", "/root", "/mnt", "/media", "/Users", "/Volumes")
_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm", "/private/tmp", "/var/folders", "/private/var/folders")
STREAM = re.compile(r"/dev/(null|zero|full|u?random|tty|std(in|out|err)|(fd|tcp|udp|pts)/.*)|/proc/self/fd/\d+")

# Paths below the home folder: the rule that guards them, and what they are.
_PERSONAL = (
    (
        r"\.(bash(rc|_profile|_login|_logout|_aliases)|profile|z(shrc|shenv|profile|login|logout)|[ck]shrc|tcshrc"
        r"|xprofile|xinitrc|config/(fish|autostart|systemd|environment\.d))|Library/LaunchAgents",
        "startup-file",
        "which runs when a shell or a login starts",
    ),
    (
        r"\.(ssh|gnupg|aws|azure|kube|netrc|pgpass|npmrc|pypirc|git-credentials|docker/config\.json|config/(gh|gcloud))",
        "credentials",
        "where keys and credentials are kept",
    ),
    (r"\.gitconfig|\.config/git", "startup-file", "which tells git what to run in every repository"),
    (
        r"\.hermes(/profiles(/[^/]+)?)?(/?$|/(config\.yaml|\.env|auth\.json|plugins|hooks|[^/]*\.db[^/]*|[^/]*\*.*))",
        "hermes",
        "which holds Hermes's own settings or state",
    ),
)


def resolve(word: str, directory: str) -> str:
    """Resolve a word to an absolute path, or to one that starts with a part that cannot be known."""
    path = posixpath.join(directory, word) if known(word[:1]) else word
    normal = re.sub("^//", "/", posixpath.normpath(path))
    return path if known(normal) and not known(path) else normal


def is_root(path: str) -> bool:
    """Return whether the path is / or a system directory itself, or all that is in one."""
    path = path.removesuffix("/*") or "/"
    return len(path) < 99 and any(top.count("/") == path.count("/") and fnmatchcase(top, path) for top in _TOP)


def is_temporary(path: str, setting: Setting) -> bool:
    """Return whether the path is in a temp folder. A home or a workspace that lies there does not count."""
    folders = [folder for folder in (*_TEMPORARY, tempfile.gettempdir()) if within(path, folder)]
    own = [place for place in (setting.home, setting.workspace, *setting.added) if within(path, place)]
    return bool(folders) and not any(place.startswith(folders[0] + "/") for place in own)


def is_scratch(path: str, setting: Setting) -> bool:
    """Return whether the path is in the workspace or the temp folder."""
    is_own = any(within(path, folder) for folder in (setting.workspace, *setting.added))
    return (is_own or is_temporary(path, setting)) and "/../" not in path


def guarded(path: str, setting: Setting) -> tuple[str, str] | None:
    """Return the rule and a description, if the path is a place that is not to be changed in passing."""
    if STREAM.fullmatch(path):
        return None
    personal = re.sub(rf"^({re.escape(setting.home.rstrip('/'))}|/root|/(home|Users)/[^/]+|[^/])/", "", path)
    for pattern, rule, description in _PERSONAL:
        if re.match(f"(?:{pattern})(/|$)", personal):
            return rule, description
    if re.search(r"/\.git(/(objects|refs|HEAD|index|packed-refs)(/.*)?)?$", path):
        return "git-history", "which is part of a repository's own records"
    own = [folder for folder in (setting.workspace, setting.home, *setting.added) if folder not in (*SYSTEM, "/")]
    if is_temporary(path, setting) or any(within(path, folder) for folder in own):
        return None
    if path.startswith("/dev/"):
        return "disk", "which is a device"
    if is_root(path) or any(fnmatchcase(folder, "/".join(path[:99].split("/")[:2])) for folder in SYSTEM):
        return "system-file", "which belongs to the system"
    return None
