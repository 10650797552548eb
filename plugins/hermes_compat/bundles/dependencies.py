"""Fetching the packages that a bundle's programs need, at its install: its folder is read-only afterwards."""

import asyncio
import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from hermes import HermesError, Profile
from hermes.cli import warn
from hermes.files import read_text
from hermes_builtins.lib.inspection import unstored_session
from hermes_builtins.lib.paths import as_spelled
from hermes_builtins.lib.system.api import neutral_uv
from hermes_builtins.terminal.api import Program, workplace
from hermes_compat.bundles.reading import Folder, read_plugin

SECONDS = 120
NPM_LOCKS = ("package-lock.json", "npm-shrinkwrap.json")


def fetch_dependencies(profile: Profile, folder: Path) -> None:
    bundle = read_plugin(Folder(folder))
    commands = [server.entry["command"] for server in bundle.servers if "command" in server.entry]
    has_own_code = any(command not in ("npx", "uvx", "docker") for command in commands) or bundle.handlers
    locks = [name for name in NPM_LOCKS if (folder / name).is_file()]
    if has_own_code and locks and _needs_packages(folder) and not (folder / "node_modules").exists():
        argv = ["npm", "ci", "--ignore-scripts", "--omit=dev", "--no-audit", "--no-fund", "--loglevel=error"]
        _make(profile, folder, "node_modules", argv, ["package.json", *locks])
    project = as_spelled(folder, "pyproject.toml")
    if "uv" in commands and project != "pyproject.toml":
        warn(f"Its server may fail, since uv does not read {project}. Its author must rename that to pyproject.toml.")
    elif "uv" in commands and (folder / project).is_file() and not (folder / "uv.lock").exists():
        with neutral_uv(profile.environ) as (uv, _):
            _make(profile, folder, "uv.lock", [uv[0], "lock"], ["pyproject.toml"])


def _needs_packages(folder: Path) -> bool:
    with suppress(ValueError, AttributeError):  # npm names what is wrong with the file
        return bool(json.loads(read_text(folder / "package.json")).get("dependencies"))
    return True


def _make(profile: Profile, folder: Path, made: str, argv: list[str], inputs: list[str]) -> None:
    """Run a package manager in the sandbox, on copies of its input files, and move what it made into the folder."""
    warn("Fetching its dependencies...")
    with tempfile.TemporaryDirectory(prefix="hermes-") as scratch:
        for name in filter(lambda name: (folder / name).is_file(), inputs):
            shutil.copy(folder / name, scratch)
        failure = asyncio.run(_run(profile, argv, Path(scratch)))
        result = Path(scratch, made)
        if failure or not result.exists() or result.is_symlink():
            warn(f"Its dependencies could not be fetched, so some of its programs may fail. {failure}".strip())
            warn("To fetch them later, install it again.")
        else:
            shutil.move(result, folder / made)


async def _run(installing: Profile, argv: list[str], folder: Path) -> str:
    """Return why the command failed, or ""."""
    output = bytearray()
    program = Program(f"{Path(argv[0]).name}, for a plugin", argv, str(folder), may_ask=False)
    try:
        # A profile belongs to one event loop, so this has its own.
        async with (
            Profile(installing.home, environ=installing.environ, safe_mode=True, notify=warn) as profile,
            await unstored_session(profile, folder) as session,
            workplace(session).start_program(program, output.extend, output.extend) as process,
            asyncio.timeout(SECONDS),
        ):
            status = await process.wait()
    except TimeoutError:
        return f"{argv[0]} took over {SECONDS} s."
    except HermesError as error:
        return str(error)
    said = " ".join(output.decode(errors="replace").split())[:400]
    return installing.secrets.mask(f"{Path(argv[0]).name} said: {said}") if status else ""
