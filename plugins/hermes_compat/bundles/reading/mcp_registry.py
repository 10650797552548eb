"""An entry of the MCP registry, `server.json`. Its inputs become settings."""

import re
from collections.abc import Mapping
from typing import Any

from hermes_compat.bundles.model import MCP_ENTRY, Bundle, Setting
from hermes_compat.bundles.reading.folder import Folder, Malformed, checked, flag, optional, plugin_name, required
from hermes_compat.bundles.reading.servers import TRANSPORTS, add_server, default_of

MANIFEST = "server.json"
# Each kind of package, the best first: its program, that program's first arguments, and how a version is named.
RUNTIMES = {
    "npm": ("npx", ["-y"], "@"),
    "pypi": ("uvx", [], "=="),
    "nuget": ("dnx", ["--yes"], "@"),
    "oci": ("docker", ["run", "-i", "--rm"], ":"),
}


def read(folder: Folder) -> Bundle | None:
    if not folder.has(MANIFEST) or not re.search(r'"(packages|remotes)"', folder.text(MANIFEST)):
        return None
    written = folder.json(MANIFEST)
    owner, _, name = required(written, "name", MANIFEST).rpartition("/")
    if name in ("mcp", "server", "mcp-server"):
        name = f"{owner.rpartition('.')[2]}-{name}"
    bundle = Bundle(
        name=plugin_name(name, MANIFEST),
        form=MCP_ENTRY,
        version=optional(written, "version", str, MANIFEST),
        description=optional(written, "description", str, MANIFEST),
    )
    add_server(bundle, bundle.name, _best_entry(bundle, written), MANIFEST)
    return bundle


def _best_entry(bundle: Bundle, written: Mapping[str, Any]) -> dict[str, Any]:
    """Prefer a package that runs in the sandbox, then a remote server, then any other package."""
    packages = [package for package in _objects(written, "packages") if _transport(package) == "stdio"]
    usable = [package for kind in RUNTIMES for package in packages if package.get("registryType") == kind]
    remotes = [remote for remote in _objects(written, "remotes") if remote.get("type") in ("streamable-http", "sse")]
    if usable and (usable[0]["registryType"] in ("npm", "pypi") or not remotes):
        return _package(bundle, usable[0])
    if remotes:
        return _remote(bundle, remotes[0])
    raise Malformed(
        f"{MANIFEST} has no remote server, and no stdio package with a registryType of {', '.join(RUNTIMES)}."
    )


def _objects(data: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    return [checked(item, dict, f"{MANIFEST}: each of {key}") for item in optional(data, key, list, MANIFEST)]


def _transport(package: Mapping[str, Any]) -> str:
    return str(optional(package, "transport", dict, MANIFEST).get("type", "stdio"))


def _package(bundle: Bundle, package: Mapping[str, Any]) -> dict[str, Any]:
    program, first, sign = RUNTIMES[package["registryType"]]
    identifier = required(package, "identifier", MANIFEST)
    if identifier.startswith("-"):
        raise Malformed(f"{MANIFEST}: the identifier {identifier!r} names no package.")
    version = optional(package, "version", str, MANIFEST)
    if version and not (program == "docker" and ":" in identifier):
        identifier += sign + version
    variables = _named_inputs(bundle, package, "environmentVariables")
    passed = [word for name in variables for word in ("-e", name)] if program == "docker" else []
    own = [word for word in _arguments(bundle, package, "runtimeArguments") if word not in first]
    arguments = [*first, *passed, *own, identifier, *_arguments(bundle, package, "packageArguments")]
    return {"command": program, "args": arguments, "env": variables}


def _remote(bundle: Bundle, remote: Mapping[str, Any]) -> dict[str, Any]:
    url = _value(bundle, "url", {"value": required(remote, "url", MANIFEST), "variables": remote.get("variables")})
    return {"url": url, "transport": TRANSPORTS[remote["type"]], "headers": _named_inputs(bundle, remote, "headers")}


def _named_inputs(bundle: Bundle, data: Mapping[str, Any], key: str) -> dict[str, str]:
    named = {required(item, "name", f"{MANIFEST}: each of {key}"): item for item in _objects(data, key)}
    return {name: _value(bundle, name, item) for name, item in named.items()}


def _arguments(bundle: Bundle, package: Mapping[str, Any], key: str) -> list[str]:
    words = []
    for item in _objects(package, key):
        option = required(item, "name", f"{MANIFEST}: each of {key}") if item.get("type") == "named" else ""
        words += [option] if option else []
        value_keys = {"value", "default", "valueHint", "format", "isRequired", "description"}
        is_switch = option and not item.keys() & value_keys
        if not is_switch:
            words.append(_value(bundle, option or optional(item, "valueHint", str, MANIFEST) or "argument", item))
    return words


def _value(bundle: Bundle, name: str, item: Mapping[str, Any]) -> str:
    """Return an input's text, with a setting in the place of each part that the user gives."""
    if item.get("value") is None:
        return _setting(bundle, name, item)
    variables = optional(item, "variables", dict, MANIFEST)

    def variable(found: re.Match[str]) -> str:
        inherited = {key: item[key] for key in ("description", "isRequired", "isSecret") if key in item}
        return _setting(bundle, found[1], checked(variables.get(found[1], inherited), dict, f"{MANIFEST}: {found[1]}"))

    return re.sub(r"(?<!\$)\{([\w-]+)\}", variable, str(item["value"]))


def _setting(bundle: Bundle, name: str, item: Mapping[str, Any]) -> str:
    key = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") or "value"
    if all(setting.key != key for setting in bundle.settings):
        setting = Setting(
            key=key,
            title=name,
            description=optional(item, "description", str, MANIFEST),
            kind="file" if item.get("format") == "filepath" else "string",
            secret=flag(item, "isSecret", MANIFEST),
            required=flag(item, "isRequired", MANIFEST),
            multiple=flag(item, "isRepeated", MANIFEST),
            default=default_of(item.get("value", item.get("default"))),
        )
        bundle.settings.append(setting)
    return f"${{user_config.{key}}}"
