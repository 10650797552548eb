"""What a version of a plugin declares that it can do. Its files are read, and none of its code is run."""

import ast
import os
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution
from pathlib import Path

from packaging.utils import canonicalize_name

from hermes_builtins.admin.installer.manifest import MANIFESTS, names_in, read_manifest
from hermes_builtins.admin.installer.needs import in_force
from hermes_builtins.admin.installer.packages import HOSTS
from hermes_builtins.admin.installer.repository import NOT_THE_PLUGIN

_IN_MANIFEST = {"provides_tools": "tool", "provides_hooks": "hook", "requires_env": "key", "capabilities": "capability"}
_DECORATORS = {"hookimpl": "hook", "tool": "tool"}
_CONSTRUCTORS = {"Tool": "tool", "SlashCommand": "command"}
_ATTRIBUTES = {"requires_env": "key", "replaces": "stand-in for"}


def of_package(package: Distribution) -> set[str]:
    files = [file for file in package.files or () if not {*file.parts[:-1]} & {*NOT_THE_PLUGIN}]
    return _powers([Path(str(file.locate())) for file in files], package.requires or ())


def of_folder(folder: Path, requirements: Iterable[str]) -> set[str]:
    files = []
    for current, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if name not in NOT_THE_PLUGIN and name != ".git"]
        files += [Path(current, name) for name in names]
    return _powers(files, requirements)


def _powers(files: Iterable[Path], requirements: Iterable[str]) -> set[str]:
    packages = {canonicalize_name(requirement.name) for requirement in in_force(requirements)}
    powers = {f"package {name}" for name in packages if name not in HOSTS}
    for path in filter(Path.is_file, files):
        if path.name.lower() in MANIFESTS:
            manifest = read_manifest(path, quietly=True)
            powers |= {f"{kind} {name}" for key, kind in _IN_MANIFEST.items() for name in names_in(manifest, key)}
        elif path.suffix == ".py":
            powers.update(_in_code(path))
        elif path.suffix == ".pth":
            powers.add(f"start-up file {path.name}")
    return powers


def _in_code(path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError):
        yield f"unreadable code in {path.name}"
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            for decorator in node.decorator_list:
                if kind := _DECORATORS.get(_last_name(decorator)):
                    yield f"{kind} {_given_name(decorator) or node.name}"
        elif isinstance(node, ast.Call):
            called = _last_name(node)
            if called in _CONSTRUCTORS:
                yield f"{_CONSTRUCTORS[called]} {_given_name(node) or '(named as it runs)'}"
            elif called.startswith("register_") and isinstance(node.func, ast.Attribute):
                yield f"{called.removeprefix('register_').replace('_', ' ')} {_given_name(node)}".strip()
        elif isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.List | ast.Tuple):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if kind := _ATTRIBUTES.get(_last_name(target)):
                yield from (f"{kind} {text}" for text in _texts(node.value.elts))


def _last_name(node: ast.expr) -> str:
    """Return `b` for `b`, `a.b` and `a.b(...)`."""
    if isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _given_name(node: ast.expr) -> str:
    if not isinstance(node, ast.Call):
        return ""
    named = [keyword.value for keyword in node.keywords if keyword.arg in ("name", "specname", "hook_name")]
    return next(_texts([*named, *node.args[:1]]), "")


def _texts(nodes: Iterable[ast.expr]) -> Iterator[str]:
    return (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
