"""A virtual environment for each contender, kept between runs."""

import functools
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import click

CHECKOUT = Path(__file__).resolve().parents[2]
GUESTS = Path(__file__).resolve().with_name("guests")


@functools.cache
def install(cache, requirement, *more):
    """The `bin` folder of an environment with this in it. A rival is installed once; the checkout, in each run."""
    folder = cache / hashlib.sha256(" ".join([str(requirement), *more, sys.version]).encode()).hexdigest()[:12]
    python, done, is_ours = folder / "bin" / "python", folder / "installed", requirement == CHECKOUT
    if is_ours or not done.exists():
        click.echo(f"Installing {requirement}...", err=True)
        uv = sys.executable, "-m", "uv"
        if not done.exists():
            _run(*uv, "venv", "--clear", "--python", sys.executable, folder)
        rebuild = ["--reinstall-package", "hermes-kernel"] if is_ours else []
        _run(*uv, "pip", "install", "--compile-bytecode", "--python", python, *rebuild, requirement, *more)
        done.write_text(f"{requirement}\n")
    [packages] = folder.glob("lib/python*/site-packages")
    _run(python, "-m", "py_compile", shutil.copy(GUESTS / "loopback_only.py", packages))
    (packages / "loopback_only.pth").write_text("import loopback_only\n")
    return python.parent


def install_npm(cache, package):
    """The folder of its programs."""
    folder = cache / hashlib.sha256(package.encode()).hexdigest()[:12]
    if not (programs := folder / "node_modules/.bin").exists():
        if not shutil.which("npm"):
            raise click.ClickException(f"{package} needs Node and npm. Install them, or name other benchmarks.")
        click.echo(f"Installing {package}...", err=True)
        _run("npm", "install", "--ignore-scripts", "--prefix", folder, package)
    return programs


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"`{' '.join(map(str, command))}` failed:\n{done.stderr}")
