"""`distribution.yaml`, in every shape that people write it."""

import re
from typing import Any, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from hermes import HermesError
from hermes.convert import BOOLEANS, Spelled
from hermes.yamlfile import load_yaml
from hermes_builtins.lib.front_matter import as_list

MANIFEST = "distribution.yaml"
COMPATIBLE_LEVEL = "0.20.0"  # of the original


class Variable(NamedTuple):
    name: str
    description: str = ""
    required: bool = True
    default: str = ""


class Manifest(NamedTuple):
    """`owned` limits what an update may change; with none, it may change all that was shipped."""

    name: str
    version: str = "0.1.0"
    description: str = ""
    hermes_requires: str = ""
    variables: tuple[Variable, ...] = ()
    owned: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()

    @property
    def profile_name(self) -> str:
        return re.sub(r"[^a-z0-9_]+", "-", self.name.lower()).strip("-_")[:64]

    def owns(self, path: str) -> bool:
        owned = [part.strip().lower().removeprefix("./").strip("/") for part in (*self.owned, MANIFEST)]
        if path == "cron/jobs.json":  # it stands for every file of jobs
            return not self.owned or any(part.split("/")[0] == "cron" for part in owned)
        return not self.owned or any(f"{path.lower()}/".startswith(f"{part}/") or part in ("", ".") for part in owned)

    @property
    def warning(self) -> str:
        """The reason that it may not work here, or ""."""
        parts = [part.strip() for part in re.sub(r"(?<!\w)v(?=\d)", "", self.hermes_requires).split(",")]
        try:
            wanted = SpecifierSet(",".join(f">={part}" if part[:1].isdigit() else part for part in parts))
        except InvalidSpecifier:
            return f"Its hermes_requires, {self.hermes_requires!r}, is no version range, so it cannot be checked."
        if COMPATIBLE_LEVEL in wanted:
            return ""
        return f"It asks for Hermes {self.hermes_requires}, and this one is compatible with {COMPATIBLE_LEVEL}."


def read_manifest(data: bytes) -> Manifest:
    try:
        written = load_yaml(data.decode("utf-8-sig"), MANIFEST)[0]
    except UnicodeDecodeError:
        raise HermesError(f"{MANIFEST} is not UTF-8. Save it as UTF-8.") from None
    fields = {key.lower(): value for key, value in written.items()} if isinstance(written, dict) else {}
    if not _text(fields.get("name")):
        raise HermesError(f"{MANIFEST} has no name. Add a line such as `name: research-bot`.")
    wanted = fields.get("env_requires")
    if isinstance(wanted, dict) and "name" not in wanted:  # by name, each with a description or a map
        wanted = [{"name": key, **(v if isinstance(v, dict) else {"description": v})} for key, v in wanted.items()]
    plugins = [
        item.get("source") or item.get("name") if isinstance(item, dict) else item
        for item in as_list(fields.get("plugins"))
    ]
    return Manifest(
        _text(fields["name"]),
        _text(fields.get("version")) or "0.1.0",
        _text(fields.get("description")),
        _text(fields.get("hermes_requires")),
        tuple(map(_variable, as_list(wanted))),
        tuple(map(_text, as_list(fields.get("distribution_owned")))),
        tuple(filter(None, map(_text, plugins))),
    )


def _variable(item: Any) -> Variable:
    fields = item if isinstance(item, dict) else {"name": item}
    name = _text(fields.get("name"))
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise HermesError(f"{MANIFEST}: {name!r} in env_requires cannot name a variable. Write `- name: MY_KEY`.")
    required = BOOLEANS.get(_text(fields.get("required")).lower(), True)
    return Variable(
        name, _text(fields.get("description") or fields.get("desc")), required, _text(fields.get("default"))
    )


def _text(value: Any) -> str:
    """Return a value as it was written: the version 1.10 is not 1.1."""
    return " ".join((value.text if isinstance(value, Spelled) else str(value or "")).split())
