"""The rules of the layout that import-linter cannot state. It holds the direction of the layers."""

import ast
import importlib
import re
import tomllib
from functools import cache
from pathlib import Path

from hermes.convert import bare
from tests.reference.options import declared, description
from tests.reference.python import PUBLIC, SOURCES, names_of, public_objects
from tests.reference.settings import in_words

PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
BUILT_INS = SOURCES[1] / "hermes_builtins"
PLUGINS = [
    name
    for name in PROJECT["project"]["entry-points"]["hermes.plugins"].values()
    if name.startswith("hermes_builtins.")
]
MOST_TOP_NAMES = 28
MOST_TIES = 110


def sources():
    for folder in SOURCES:
        for path in folder.rglob("*.py"):
            yield ".".join(path.relative_to(folder).with_suffix("").parts), path.read_text()


@cache
def nodes():
    """The imports and assignment expressions of our source, each with its module's name."""
    kinds = ast.Import | ast.ImportFrom | ast.NamedExpr
    return [(name, node) for name, text in sources() for node in ast.walk(ast.parse(text)) if isinstance(node, kinds)]


def imports():
    """Each pair of a module of ours and a module that it imports, also inside a function."""
    found = set()
    for importer, node in nodes():
        if isinstance(node, ast.ImportFrom) and node.module:
            is_api = [alias.name for alias in node.names] == ["api"]
            found.add((importer, f"{node.module}.api" if is_api else node.module))
        elif isinstance(node, ast.Import):
            found.update((importer, alias.name) for alias in node.names)
    return found


@cache
def owner(module):
    """The innermost built-in plugin that a module is part of, or else its top package."""
    around = [name for name in PLUGINS if f"{module}.".startswith(f"{name}.")]
    if not around and module.startswith("hermes_builtins."):
        return ".".join(module.split(".")[:2])
    return max(around, key=len, default=module.partition(".")[0])


def top_names():
    return {path.parent.name for path in BUILT_INS.glob("*/__init__.py")}


def test_a_plugin_imports_only_the_api_of_another():
    crossing = {
        (importer, imported)
        for importer, imported in imports()
        if imported.startswith(("hermes_builtins.", "hermes_providers", "hermes_memory"))
        and owner(imported) not in (owner(importer), "hermes_builtins.lib")
    }
    assert len(crossing) > 100
    assert {pair for pair in crossing if pair[1] != f"{owner(pair[1])}.api"} == set()


def test_every_top_name_has_a_layer():
    [contract] = PROJECT["tool"]["importlinter"]["contracts"]
    layered = {name for layer in contract["layers"] for name in layer.split(" | ")}
    assert {f"hermes_builtins.{name}" for name in top_names()} <= layered
    assert len(top_names()) <= MOST_TOP_NAMES


def test_the_top_names_have_few_ties():
    pairs = [pair for pair in imports() if all(module.startswith("hermes_builtins.") for module in pair)]
    ties = {(importer.split(".")[1], imported.split(".")[1]) for importer, imported in pairs}
    assert len({tie for tie in ties if tie[0] != tie[1]}) <= MOST_TIES


def test_libraries_are_no_plugins():
    assert not [name for name in PLUGINS if name.startswith("hermes_builtins.lib")]
    assert not [path for path in (BUILT_INS / "lib").rglob("*.py") if "hookimpl" in path.read_text()]


def test_every_public_name_can_be_imported():
    missing = [
        f"{module}.{name}"
        for module in PUBLIC
        for name in names_of(module)
        if not hasattr(importlib.import_module(module), name)
    ]
    assert missing == []


def test_what_one_plugin_uses_of_another_is_public():
    used = {
        (node.module, alias.name)
        for importer, node in nodes()
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("hermes")
        if owner(node.module) != owner(importer)
        for alias in node.names
    }
    assert len(used) > 300
    assert {(module, name) for module, name in used if module not in PUBLIC or name not in names_of(module)} == set()


def test_every_public_class_and_function_has_a_docstring():
    documented = {name: bool(thing.docstring) for name, thing in public_objects()}
    assert len(documented) > 500
    assert [name for name, has_one in documented.items() if not has_one] == []


def test_a_plugins_api_imports_none_of_its_implementation():
    plugins = {*PLUGINS, "hermes_providers", "hermes_memory"}
    inward = {
        (importer, imported)
        for importer, imported in imports()
        if importer.removesuffix(".api") in plugins
        and importer.endswith(".api")
        and f"{imported}.".startswith(importer.removesuffix("api"))
    }
    assert inward == set()


def test_session_options_are_read_typed():
    untyped = (
        r"""session\.options\.get\(["A-Z]|["A-Z] (not )?in [\w.]*session\.options|session\.options\[[^]]*\](?! =)"""
    )
    kernel = "hermes."
    found = {module for module, source in sources() if not module.startswith(kernel) and re.search(untyped, source)}
    assert found == set()


def test_each_session_option_has_one_type_and_a_description(home):
    options = declared(home.profile())
    assert len(options) > 20
    assert [name for name, readers in options.items() if not any(map(description, readers.values()))] == []
    kinds = {
        name: {in_words(bare(kind)) for kind in readers.values()} - {"anything"} for name, readers in options.items()
    }
    assert {name: found for name, found in kinds.items() if len(found) > 1} == {}


def test_assignment_expressions_are_rare():
    lines = sum(source.count("\n") for _, source in sources())
    found = sum(isinstance(node, ast.NamedExpr) for _, node in nodes())
    assert 1000 * found / lines < 6
