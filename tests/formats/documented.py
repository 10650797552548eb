"""What a release's docs showed: `python -m tests.formats.documented REVISION NAME` keeps it, for test_promises.py."""

import json
import re
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent / "documented_samples"
LISTS = ("reference/commands", "reference/settings", "reference/tools", "reference/routes", "hooks")
EXAMPLE = re.compile(r"^(?:<!-- model: ([^\n]*) -->\n)?```(python|yaml|sh|bash)\n(.*?)^```", re.M | re.S)


def names_on(name, page):
    """Return each command, flag, setting, tool, route and hook on a generated page, and each of their parameters."""
    names, heading = [], ""
    for line in page.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:]]
        if found := re.match(r"#+ `(hermes[a-z -]*)", line):
            heading = found[1].strip()
            names.append(heading)
        elif name == "hooks" and (found := re.match(r"`(\w+)\((.*)\) ->", line)):
            names += [found[1], *(f"{found[1]} {each}" for each in re.findall(r"(\w+):", found[2]))]
        elif name == "hooks" or not line.startswith("| `"):
            continue
        elif name == "reference/commands":
            names += [f"{heading} {flag}" for flag in re.findall(r"(?<![\w-])--?[\w-]+", line.split("`")[1])]
        else:
            parameters = {"reference/tools": cells[2], "reference/routes": cells[1]}.get(name, "")
            own = cells[0].strip("`")
            names += [own, *(f"{own} {each}" for each in re.findall(r"\w+", parameters))]
    return names


def python_names_on(page):
    """Return `module:name` for each name on the first release's page, with its parameters if it is callable."""
    names, module, outer = {}, "", ""
    for line in page[page.index("\n## ") :].splitlines():
        if line.startswith("## "):
            module = line[3:]
        elif found := re.match(r"( *)(?:class |(?:async )?def )?(\w+)(?:\((.*)\))?$", line):
            indent, name, parameters = found.groups()
            outer = outer if indent else name
            names[f"{module}:{outer}.{name}" if indent else f"{module}:{name}"] = parameters or ""
    return names


def main(revision, name):
    def git(*words):
        return subprocess.run(["git", *words], check=True, capture_output=True, text=True).stdout

    paths = git("ls-tree", "-r", "--name-only", revision, "README.md", "docs").split()
    pages = {path: git("show", f"{revision}:{path}") for path in paths if path.endswith(".md")}
    kept = {
        "names": {each: " | ".join(names_on(each, pages[f"docs/{each}.md"])) for each in LISTS},
        "python": python_names_on(pages["docs/reference/python.md"]),
        "examples": [
            {"id": f"{Path(path).stem}-{number}", "model": model, "language": language, "text": text}
            for path, page in pages.items()
            for number, (model, language, text) in enumerate(EXAMPLE.findall(page))
        ],
    }
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.json").write_text(json.dumps(kept, indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
