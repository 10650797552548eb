"""Filling in `${HERMES_SKILL_DIR}`, so that a skill's commands also work where the path has a space."""

import re
import shlex

VARIABLE = "${HERMES_SKILL_DIR}"
SHELLS = ("", "sh", "bash", "zsh", "shell", "console")
_CODE = re.compile(r"```(?P<language>[^\n`]*)\n.*?```|`[^`\n]+`", re.DOTALL)
_QUOTED_OR_VARIABLE = re.compile(rf"""'[^'\n]*'|"[^"\n]*"|{re.escape(VARIABLE)}""")


def with_folder(body: str, folder: str) -> str:
    """Put in the folder, quoted where a shell command has the variable outside quotes."""

    def in_code(code: re.Match[str]) -> str:
        is_lone_path = code[0].startswith(f"`{VARIABLE}") and " " not in code[0]  # it may be meant for a file tool
        if is_lone_path or (code["language"] or "").strip().lower() not in SHELLS:
            return code[0]
        return _QUOTED_OR_VARIABLE.sub(lambda found: shlex.quote(folder) if found[0] == VARIABLE else found[0], code[0])

    return _CODE.sub(in_code, body).replace(VARIABLE, folder)
