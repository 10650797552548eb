"""Keeping secrets out of what leaves a profile, and out of what comes into one."""

import json
import re
from collections.abc import Iterator
from typing import Any

from hermes import HermesError, Profile
from hermes.convert import KeyPath, plain
from hermes.secrets import is_secret_name
from hermes.yamledit import edit_yaml
from hermes.yamlfile import load_yaml

SETTINGS_FILES = ("config.yaml", "mcp.json")
SHORTEST = 8
LONGEST_PATH = 4096
FOLDER_END = r"(?![\w-]|\.\w)"  # so that /home/ann is not found in /home/anna
_KEY_FILE = re.compile(
    r"\.env([.~_-](?!example$|template$|sample$).*)?|(?!(example|template|sample)\.env$).+\.env|\.envrc|\.pypirc|\.pgpass"
    r"|token\.pickle|auth\.json|keyring\.json|\.netrc|\.npmrc|\.git-credentials"
    r"|id_(rsa|ed25519|ecdsa)|.*\.(p12|pfx)|.*(credentials|client_secret|_token)[^/]*\.json|token\.json",
    re.IGNORECASE,
)
_SHAPES = re.compile(
    rb"(?<![\w-])(?:sk-(?=[\w-]*\d)[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[abprs]-\d[\w-]{10,}|hf_\w{30,}"
    rb"|AKIA(?!\w*EXAMPLE)[A-Z0-9]{16}|AIza[\w-]{35}|\d{8,10}:AA[\w-]{33})"
    rb"|hooks\.slack\.com/services/T\w+/B\w+/(?!X+\b)\w{20,}|discord(?:app)?\.com/api/webhooks/\d+/[\w-]{50,}"
    rb"|-----BEGIN [A-Z ]*PRIVATE KEY-----\s+[\w+/=]{20}[^-]*"
)
_ALWAYS_SET = re.compile(r"HOME|HERMES_HOME|PATH|USER|PWD|userHome|workspaceFolder(Basename)?|pathSeparator")
_LOGIN = re.compile(r"://[^/\s:@]*:([^/\s@$]+)@")
_IN_QUERY = re.compile(r"[?&]\w*(?:key|token|secret)=([^&#\s$]{8,})", re.IGNORECASE)


def is_key_file(name: str) -> bool:
    return bool(_KEY_FILE.fullmatch(name))


def parsed(name: str, data: bytes) -> Any:
    """Return the data in a YAML or JSON file; `{}` if it is empty."""
    try:
        text = data.decode("utf-8-sig")
        value = json.loads(text.strip() or "{}", strict=False) if name.endswith(".json") else load_yaml(text, name)[0]
    except UnicodeDecodeError:
        raise HermesError(f"{name} is not UTF-8. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise HermesError(f"{name} is not valid JSON: {error}. Correct it.") from None
    return {} if value is None else plain(value)


def leaves(data: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(value, (*path, key))
    else:
        yield path, data


def with_value(name: str, text: str, path: KeyPath, old: str, new: str) -> str:
    """Return a YAML or JSON file's text, with one value changed and its layout kept."""
    if not name.endswith(".json"):
        return edit_yaml(text, [*map(str, path)], new, name)
    # JSON has many spellings of one string, such as \u00e9 and \/.
    return re.sub(
        r'"(?:[^"\\]|\\.)*"',
        lambda found: json.dumps(new) if json.loads(found[0], strict=False) == old else found[0],
        text,
    )


def with_folders_as_variables(name: str, data: bytes, patterns: dict[str, str]) -> bytes:
    """Return one of `SETTINGS_FILES` with `${VARIABLE}` for each folder that its pattern matches."""
    text = before = data.decode("utf-8-sig")
    for path, value in leaves(parsed(name, data)):
        new = value
        if isinstance(new, str) and len(value) < LONGEST_PATH:
            for variable, pattern in patterns.items():
                new = re.sub(rf"(?:(?<![\w./}}])|(?<=file://)){pattern}{FOLDER_END}", f"${{{variable}}}", new)
            text = text if new == value else with_value(name, text, path, value, new)
    return data if text == before else text.encode()


def variables_in(data: Any) -> list[str]:
    """Return the variables that settings refer to."""
    found = []
    for path, value in leaves(data):
        if path and re.fullmatch(r"(api_?)?key_?env", str(path[-1]), re.IGNORECASE) and value:
            found.append(str(value))
        found += re.findall(r"\$\{(?:env:)?(\w+)\}", str(value))
    return [name for name in dict.fromkeys(found) if not _ALWAYS_SET.fullmatch(name)]


class Scrubber:
    """`known` maps each secret to its variable. `replaced` names the variables that now stand in the settings."""

    def __init__(self, profile: Profile | None = None) -> None:
        self.known: dict[str, str] = {}
        self.replaced: list[str] = []
        self._variables: dict[str, str] = {}  # as `known`, but also for passwords that are too short to search for
        self._is_leaving = bool(profile)
        if profile:
            secrets = profile.secrets
            for name in (*profile.environ, *secrets.keyring_names, *secrets.file_values):
                value = secrets.get(name) or ""
                for secret in (value,) if is_secret_name(name) else _LOGIN.findall(value):
                    if len(secret) >= SHORTEST:
                        self.known[secret] = name

    def settings(self, name: str, data: bytes) -> bytes:
        """Return one of `SETTINGS_FILES` with `${VARIABLE}` in place of each secret. Comments stay."""
        text = data.decode("utf-8-sig", errors="replace")
        values = parsed(name, data)
        before = None
        for path, value in list(leaves(values)):
            named = [part for part in path if isinstance(part, str)]
            key = named[-1] if named else ""
            if path and isinstance(path[-1], int) and not is_secret_name(key):  # as in [--token, VALUE]
                key = str(before or "") if path[-1] else ""
            before = value
            if isinstance(value, str) and (secret := self._secret_in(key.lstrip("-"), value)):
                variable = self._variable_for(secret, path)
                self.replaced.append(variable)
                text = with_value(name, text, path, value, value.replace(secret, f"${{{variable}}}"))
        return text.encode() if self.replaced else data

    def _variable_for(self, secret: str, path: KeyPath) -> str:
        """Give each secret a variable of its own. With a shared one, a service would be sent another's key."""
        variables = self._variables | self.known
        if secret not in variables:
            own = str(path[-1]) if str(path[-1]).isupper() else "_".join(map(str, path[-2:]))
            stem = re.sub(r"\W", "_", own, flags=re.ASCII).upper()
            if self._is_leaving and not is_secret_name(stem) and not str(path[-1]).isupper():
                stem += "_SECRET"  # the end of its name is what marks a variable as secret
            names = (stem, *(f"N{number}_{stem}" for number in range(2, len(variables) + 2)))
            variables[secret] = next(name for name in names if name not in variables.values())
            (self.known if len(secret) >= SHORTEST else self._variables)[secret] = variables[secret]
        return variables[secret]

    def _secret_in(self, key: str, value: str) -> str:
        option, _, rest = value.partition("=")
        if option.startswith("--") and rest:
            key = option
            value = rest
        bare = re.sub(r"^(Bearer|Basic|Token) ", "", value)
        if is_secret_name(key) and len(bare) >= SHORTEST and not re.search(r"^[~/]|\$[{A-Z]|\s", bare):
            return bare
        is_password = re.search(r"(?i)pass(word|wd|phrase)$", key)  # which may be short, or have spaces
        if self._is_leaving and is_password and value and not re.search(r"\$[{A-Z]", value):
            return value
        inside = _LOGIN.search(value) or _IN_QUERY.search(value)
        return inside[1] if inside else next(self.found(value.encode(errors="replace")), b"").decode()

    def found(self, data: bytes) -> Iterator[bytes]:
        yield from (secret for secret in (text.encode(errors="replace") for text in self.known) if secret in data)
        yield from (match[0] for match in _SHAPES.finditer(data))

    def masked(self, data: bytes) -> bytes:
        for secret in sorted(self.found(data), key=len, reverse=True):
            data = data.replace(secret, b"[secret]")
        return data
