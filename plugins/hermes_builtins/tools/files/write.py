"""The `write_file` tool."""

from typing import Any

from hermes import Session, ToolError
from hermes_builtins.lib.text_files.api import Document, Edit
from hermes_builtins.tools.files import masks
from hermes_builtins.tools.files.changes import changing
from hermes_builtins.tools.files.diffs import diff_of_whole, shortened
from hermes_builtins.tools.files.line_numbers import check_unnumbered
from hermes_builtins.tools.files.lint import lint
from hermes_builtins.tools.files.lookup import Content, as_document
from hermes_builtins.tools.files.seen import SeenFiles


def write(session: Session, seen: SeenFiles, path: str, content: str, append: bool) -> dict[str, Any]:
    check_unnumbered(session, content)
    with changing(session, [path]) as changes:
        old = changes.get(path)
        if old and append:
            document = Document(old.data)
            before = document.text
            document.apply([_appending(path, before, content)])
            masks.check_file(session, path, before, document.text)
        else:
            document = as_document(old.data if old else b"")
            before = document.text
            document.replace_all(content)
            masks.check_replacing(session, path, before, document.text)
        document.check_encoding(path)
        data = document.encode()
        if old and not append:
            seen.check_replacing(path, old.data, data)
        changes.after[path] = Content(data, old.mode if old else None)
        changes.commit()
    seen.wrote(path, old.data if old else None, data, whole=not (old and append))
    result = {
        "bytes_written": len(data),
        "dirs_created": bool(changes.new_folders),
        "lint": lint(path, data),
        "resolved_path": path,
        "files_modified": [path],
    }
    if old and old.data == data:
        result["unchanged"] = True
    elif before and before != document.text:
        result["diff"] = shortened(diff_of_whole(path, before, document.text), session.profile.secrets.mask_output)
    return result


def _appending(path: str, text: str, content: str) -> Edit:
    """Return the edit that adds `content` to a file's text, as whole lines."""
    if "\0" in text:
        raise ToolError(f"{path} is a binary file. Nothing was changed.")
    lines = content.replace("\r\n", "\n")
    if lines and not lines.endswith("\n"):
        lines += "\n"
    if lines and text and not text.endswith("\n") and not lines.startswith("\n"):
        lines = "\n" + lines
    return Edit(len(text), len(text), lines)
