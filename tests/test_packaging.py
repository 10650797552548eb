"""What is shipped, and that it works outside the checkout. tests/soak/packaging.py tries every way to install."""

import ast
import email
import re
import sys
import tarfile
import tomllib
import zipfile
from importlib import metadata
from pathlib import PurePosixPath

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.soak import packaging
from tests.soak.packaging import ROOT, succeed

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
CODE = ("kernel", "plugins", "providers", "memory_providers")
LINES = [PYPROJECT["project"]["dependencies"], *PYPROJECT["project"]["optional-dependencies"].values()]
NEEDS = [Requirement(line) for lines in LINES for line in lines if not line.startswith("hermes-kernel")]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return packaging.build(tmp_path_factory.mktemp("dist"))


def test_every_dependency_has_a_lower_bound():
    assert [need.name for need in NEEDS if ">=" not in str(need.specifier)] == []


@pytest.mark.slow
def test_what_is_imported_is_declared_and_the_reverse():
    imported = set()
    for path in (path for folder in CODE for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module or ""]
                imported.update(name.partition(".")[0] for name in names)
    imported.discard("typing_extensions")  # only for type checkers, which bring it
    owners = {
        module: {*map(canonicalize_name, names)}
        for module, names in metadata.packages_distributions().items()
        if module in imported and "hermes-kernel" not in names
    }
    declared = {canonicalize_name(need.name) for need in NEEDS}
    assert {module for module, names in owners.items() if not names & declared} <= {"PySide6"}  # pywebview's extra
    always = {canonicalize_name(Requirement(line).name) for line in LINES[0]}
    assert always.difference(*owners.values()) == {"tzdata"}


@pytest.mark.package_index
def test_the_archives_hold_the_source_and_nothing_else(built):
    sdist, wheel = built
    listed = succeed("git", "ls-files", "-co", "--exclude-standard", *CODE, "skills", "distributions", cwd=ROOT)
    source = set(listed.stdout.splitlines())
    with tarfile.open(sdist) as archive:
        in_sdist = {name.partition("/")[2] for name in archive.getnames()}
    assert in_sdist == source | {".gitignore", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml"}
    with zipfile.ZipFile(wheel) as archive:
        record = {PurePosixPath(name).name: archive.read(name) for name in archive.namelist() if ".dist-info/" in name}
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    expected = {name.partition("/")[2] if name.startswith(CODE) else f"hermes/_bundled/{name}" for name in source}
    assert shipped == expected - {"README.md"}
    assert {f"{name.partition('/')[0]}/py.typed" for name in shipped} <= shipped
    assert not [name for name in shipped if re.search(r"(^|/)(tests?/|test_\w+\.py|conftest)", name)]
    facts = email.message_from_bytes(record["METADATA"])
    assert facts["License-Expression"] == "MIT" and record["LICENSE"].startswith(b"MIT License")
    assert {f"Programming Language :: Python :: {each}" for each in packaging.PYTHONS} < {*facts.get_all("Classifier")}


@pytest.mark.package_index
@pytest.mark.timeout(600)
def test_the_wheel_does_the_main_job_as_a_uv_tool(built, tmp_path):
    packaging.run(tmp_path / "try", sys.executable, built[1], packaging.with_uv_tool)
