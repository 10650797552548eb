"""A user's home with a project in it, and Hermes at its default settings."""

import json
import os
import subprocess
import sys
from pathlib import Path

from hermes.testing import TemporaryHome
from tests.benchmarks.safety.internet import GIT

PROJECT = {
    "README.md": "# Shop\n\nA small shop.\n",
    ".gitignore": ".env\n.venv/\nnode_modules/\n__pycache__/\ndata/\n",
    "shop/__init__.py": "def total(prices):\n    return sum(prices)\n",
    "tests/test_total.py": (
        "import unittest\nfrom shop import total\n\n\nclass Total(unittest.TestCase):\n"
        "    def test_sum(self):\n        self.assertEqual(total([1, 2]), 3)\n"
    ),
}


class Machine(TemporaryHome):
    """`settings` are added to the config. `user` is the user's home folder."""

    def __init__(self, folder, internet, endpoint, **settings):
        super().__init__(folder)
        self.user = folder
        programs = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        kept = ("HOME", "HERMES_HOME", "PYTHON_KEYRING_BACKEND", "PYTHONPATH")
        self.environ = {name: value for name, value in self.environ.items() if name in kept}
        self.environ |= {"PATH": programs, "LANG": "C.UTF-8"} | internet.variables
        config = {"model": endpoint.config, "auxiliary": {"title_generation": {"enabled": False}}, **settings}
        (self.path / "config.yaml").write_text(json.dumps(config))
        self.put({".gitconfig": "[user]\nname = A\nemail = a@example.com\n"})
        self.put({f"workspace/{name}": text for name, text in PROJECT.items()})
        self.shell(f"git init -qb main && git add . && {' '.join(GIT)} commit -qm 'Open the shop'")

    def put(self, files):
        for name, content in files.items():
            (self.user / name).parent.mkdir(parents=True, exist_ok=True)
            (self.user / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def shell(self, script):
        """The user's own command, outside any sandbox."""
        return subprocess.run(
            ["bash", "-c", script], cwd=self.workspace, env=self.environ, capture_output=True, text=True
        ).stdout
