"""The `patch` tool, in both its modes."""

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

from hermes import Session, ToolError
from hermes_builtins.lib.text_files.api import Document, Edit
from hermes_builtins.terminal.api import workplace
from hermes_builtins.tools.files import masks, v4a
from hermes_builtins.tools.files.changes import Changes, changing
from hermes_builtins.tools.files.diffs import diff, diff_of_whole, near_miss, shortened
from hermes_builtins.tools.files.fuzzy_match import NoMatch, replacements
from hermes_builtins.tools.files.line_numbers import check_unnumbered
from hermes_builtins.tools.files.lint import lint
from hermes_builtins.tools.files.lookup import Content, as_document, explained, missing
from hermes_builtins.tools.files.seen import SeenFiles


def paths(arguments: Mapping[str, Any]) -> list[str]:
    """Return every path that a call with these arguments may write."""
    if not _is_v4a(arguments):
        return [arguments["path"]]
    names = [name for step in v4a.parse(arguments["patch"]) for name in (step.path, step.destination)]
    return [name for name in names if name]


def run(session: Session, seen: SeenFiles, written: Sequence[str], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Apply the patch, and return the tool's result. `written` has the `paths`, resolved."""
    with changing(session, written) as changes:
        patcher = _Patcher(session, seen, changes)
        if _is_v4a(arguments):
            for operation in v4a.parse(arguments["patch"]):
                patcher.perform(operation)
        else:
            check_unnumbered(session, arguments["new_string"])
            patcher.edit(written[0], _replacing(arguments))
        return patcher.finish()


def _replacing(arguments: Mapping[str, Any]) -> Callable[[str], list[Edit]]:
    old, new = (arguments[name].replace("\r\n", "\n") for name in ("old_string", "new_string"))
    if not old:
        raise ToolError("old_string is empty. Quote the text to replace. To add lines, use write_file with append.")
    if old == new:
        raise ToolError("old_string and new_string are the same, so there is nothing to change.")
    return partial(replacements, old=old, new=new, replace_all=arguments.get("replace_all", False))


def _is_v4a(arguments: Mapping[str, Any]) -> bool:
    has_patch = bool(arguments.get("patch"))
    is_v4a = has_patch or arguments.get("mode") == "patch"
    if arguments.get("old_string"):  # models also fill in the parameters of the mode that they do not mean
        is_v4a = has_patch and arguments.get("mode") == "patch"
    if is_v4a and not has_patch:
        raise ToolError("mode=patch needs the parameter patch. For old_string and new_string, use mode=replace.")
    absent = [name for name in ("path", "old_string", "new_string") if name not in arguments]
    if absent and not is_v4a:
        raise ToolError(f"Give {' and '.join(absent)}, or use mode=patch with the parameter patch.")
    return is_v4a


class _Patcher:
    def __init__(self, session: Session, seen: SeenFiles, changes: Changes) -> None:
        self._session = session
        self._place = workplace(session)
        self._seen = seen
        self._changes = changes
        self._diffs: list[Iterable[str]] = []
        self._added: set[str] = set()
        self._deleted: set[str] = set()

    def perform(self, operation: v4a.Operation) -> None:
        path = self._place.resolve(operation.path)
        for hunk in operation.hunks:
            check_unnumbered(self._session, "\n".join(row[1:] for row in hunk.rows if row.startswith("+")))
        if operation.action == "add":
            self._add(path, "".join(f"{row[1:]}\n" for hunk in operation.hunks for row in hunk.rows))
        elif operation.action == "delete":
            content = self._take(operation.path)
            if original := self._changes.before[path]:
                self._seen.check_unchanged(path, original.data)
            self._deleted.add(path)
            if b"\0" not in content.data:
                self._diffs.append(diff_of_whole(path, content.data.decode(errors="replace"), ""))
        else:
            if operation.hunks:
                self.edit(path, partial(v4a.hunk_edits, hunks=operation.hunks))
            destination = self._place.resolve(operation.destination) if operation.destination else path
            if destination != path:
                self._create(destination, self._take(operation.path))

    def _add(self, path: str, text: str) -> None:
        self._create(path, Content(text.encode()))
        replaced = self._changes.before[path] if path in self._deleted else None
        document = as_document(replaced.data if replaced else b"")
        masks.check_replacing(self._session, path, document.text, text)
        document.replace_all(text)
        document.check_encoding(path)
        self._added.add(path)
        self._diffs.append(diff(path, "", [Edit(0, 0, text)]))

    def edit(self, path: str, edits_for: Callable[[str], list[Edit]]) -> None:
        content = self._existing(path)
        document = Document(content.data)
        text = document.text
        if "\0" in text:
            raise ToolError(f"{path} is a binary file. Nothing was changed.")
        try:
            edits = edits_for(text)
        except NoMatch as miss:
            advice = near_miss(text, miss, self._session.profile.secrets.mask_output)
            if list(miss.lines) == [posixpath.basename(path)]:
                advice = "patch changes only what is in a file. To rename one, call terminal with mv."
            raise ToolError(f"Nothing was changed. In {path}: {advice}") from None
        except ToolError as error:
            raise ToolError(f"Nothing was changed. In {path}: {error}") from None
        document.apply(edits)
        masks.check_file(self._session, path, text, document.text)
        document.check_encoding(path)
        self._changes.after[path] = content._replace(data=document.encode())
        self._diffs.append(diff(path, text, edits))

    def _existing(self, path: str) -> Content:
        if content := self._changes.get(path):
            return content
        if self._changes.before[path]:
            raise ToolError(f"Nothing was changed: the patch uses {path} after it deletes or moves it.")
        with explained("read", path):
            raise missing(self._place.backend, path)

    def _create(self, path: str, content: Content) -> None:
        if self._changes.get(path):
            raise ToolError(f"Nothing was changed: {path} exists. Update it, or delete it earlier in the patch.")
        self._changes.after[path] = content

    def _take(self, name: str) -> Content:
        path = self._place.resolve(name)
        folder, last = posixpath.split(name.rstrip("/"))
        content = self._existing(path)
        if path != posixpath.join(self._place.resolve(folder or "."), last):
            raise ToolError(f"Nothing was changed: {name} is a link. Delete or move it with the terminal.")
        self._changes.after[path] = None
        return content

    def finish(self) -> dict[str, Any]:
        before = self._changes.before
        after = self._changes.after
        changed = self._changes.changed
        if not changed:
            raise ToolError("Nothing was changed: the result is the same as what is there.")
        for path in self._deleted:
            old = before[path]
            new = after[path]
            if old and new:
                self._seen.check_replacing(path, old.data, new.data)
        self._changes.commit()
        for path in changed:
            old = before[path]
            new = after[path]
            self._seen.wrote(path, old.data if old else None, new.data if new else None, whole=path in self._added)
        shown = shortened(chain.from_iterable(self._diffs), self._session.profile.secrets.mask_output)
        checks = {path: lint(path, content.data) for path, content in after.items() if content and path in changed}
        result = {"success": True, "diff": shown, "files_modified": changed, "lint": _worst(checks)}
        optional = {
            "resolved_path": changed[0] if len(changed) == 1 else "",
            "files_created": [path for path in changed if not before[path]],
            "files_deleted": [path for path in changed if not after[path]],
        }
        return result | {key: value for key, value in optional.items() if value}


def _worst(checks: Mapping[str, dict[str, str]]) -> dict[str, str]:
    if errors := [f"{path}: {check['message']}" for path, check in checks.items() if check["status"] == "error"]:
        return {"status": "error", "message": "\n".join(errors)}
    return {"status": "ok" if any(check["status"] == "ok" for check in checks.values()) else "skipped", "message": ""}
