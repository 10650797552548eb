"""The tools `read_file`, `write_file`, `patch` and `search_files`. They work on the terminal's backend."""

import os
import re
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, NamedTuple

from attrs import evolve

from hermes import Access, Call, Session, Tool, ToolError, ToolResult, hookimpl, tool
from hermes.hooks import invoke
from hermes_builtins.terminal.api import workplace
from hermes_builtins.tools.files.api import FileHooks
from hermes_builtins.tools.files.rendering import render_change, render_read, render_search

requires = ["terminal"]

NAMES = ("read_file", "write_file", "patch", "search_files")
JOURNALS = "sessions/patches"  # in the home


class FileOptions(NamedTuple):
    read_first: Annotated[bool, "Also a program's own calls must read a file before they replace it."] = False


def _reads_path(call: Call) -> Access:
    return workplace(call.session).access(call, reads=[call.arguments.get("path") or "."])


def _writes_path(call: Call) -> Access:
    return workplace(call.session).access(call, writes=[call.arguments["path"]])


def _writes_patched(call: Call) -> Access:
    from hermes_builtins.tools.files.patch_tool import paths

    return workplace(call.session).access(call, writes=paths(call.arguments))


@tool(toolset="file", local=True, read_only=True, access=_reads_path, rare=("limit", "column"), render=render_read)
async def read_file(call: Call, path: str, offset: int = 1, limit: int = 500, column: int = 0) -> Any:
    """Read a text file or PDF, as lines of NUMBER|text, or see an image.

    Args:
        offset: First line
        column: Where to go on in a cut line
    """
    from hermes_builtins.tools.files.errors import naming_the_file_meant
    from hermes_builtins.tools.files.read import read
    from hermes_builtins.tools.files.seen import SeenFiles

    seen = SeenFiles(call)
    async with naming_the_file_meant(call.session):
        result = await invoke(read, call, seen, path, offset, limit, column)
    await seen.save()
    return result


@tool(toolset="file", local=True, access=_writes_path, render=render_change)
async def write_file(call: Call, path: str, content: str, append: bool = False) -> Any:
    """Create a file, or replace all of one that you have read. With append, add lines to its end.
    To rename, copy or delete, use terminal."""
    from hermes_builtins.tools.files.seen import SeenFiles
    from hermes_builtins.tools.files.write import write

    if path.endswith("/"):
        raise ToolError(f"{path} names a folder. Give a file's path; its folders are made with it.")
    path = workplace(call.session).resolve(path)
    seen = await SeenFiles.for_writing(call, [path])
    result = await invoke(write, call.session, seen, path, content, append)
    await seen.save()
    return result


@tool(toolset="file", local=True, access=_writes_patched, rare=("mode", "patch"), render=render_change)
async def patch(
    call: Call,
    path: str = "",
    old_string: str | None = None,
    new_string: str | None = None,
    replace_all: bool = False,
    mode: Literal["replace", "patch"] | None = None,
    patch: str = "",
) -> Any:
    """Edit the file at path: replace old_string with new_string. Read the file first, to quote it exactly.

    Args:
        mode: For many edits or files at once, use mode=patch with the parameter patch
        patch: V4A: *** Update File: PATH (or Add, Delete), then @@ hunks of lines led by space, - or +
    """
    from hermes_builtins.tools.files.errors import naming_the_file_meant
    from hermes_builtins.tools.files.patch_tool import paths, run
    from hermes_builtins.tools.files.seen import SeenFiles

    written = [workplace(call.session).resolve(name) for name in paths(call.arguments)]
    seen = await SeenFiles.for_writing(call, written)
    async with naming_the_file_meant(call.session):
        result = await invoke(run, call.session, seen, written, call.arguments)
    await seen.save()
    return result


@tool(
    toolset="file",
    local=True,
    read_only=True,
    access=_reads_path,
    rare=("target", "file_glob", "limit", "offset", "output_mode", "context"),
    render=render_search,
)
async def search_files(
    call: Call,
    pattern: str,
    target: Literal["content", "files"] = "content",
    path: str = ".",
    file_glob: str = "",
    limit: int = 50,
    offset: int = 0,
    output_mode: Literal["content", "files_only", "count"] = "content",
    context: int = 0,
) -> Any:
    """Search inside files by regex, or find files by a glob such as *.py. Skips what .gitignore lists.

    Args:
        target: Whether the pattern is a regex for the content, or a glob for the files' names
    """
    from hermes_builtins.tools.files.search import Query, search, search_either_way

    query = Query(pattern, target, path, file_glob, limit, offset, output_mode, context)
    # A script means exactly what it says, and would misread the other kind of result.
    return await (search if call.parent else search_either_way)(call.session, query)


@hookimpl
def hookspecs() -> object:
    return FileHooks


@hookimpl
def session_options() -> list[type]:
    return [FileOptions]


@hookimpl
async def tools() -> list[Tool]:
    return [read_file, write_file, patch, search_files]


@hookimpl(trylast=True)
async def rewrite_call(call: Call) -> Call | None:
    if call.name not in NAMES:
        return None
    arguments = dict(call.arguments)
    arguments.pop("cross_profile", None)  # skills written for the original pass it
    path = arguments.get("path")
    if isinstance(path, str) and not re.fullmatch(r"[\w./~]*", path, re.ASCII):
        arguments["path"] = await _path_meant(call.session, path)
    return evolve(call, arguments=arguments)


async def _path_meant(session: Session, path: str) -> str:
    """Find a file whose name only looks like the one that was typed. The guards then judge the real one."""
    from hermes_builtins.tools.files.lookup import look_alike

    place = workplace(session)
    try:
        resolved = place.resolve(path)
        if place.backend_name == "local" and os.path.exists(resolved):  # the usual case needs no thread
            return path
        return await invoke(look_alike, place.backend, resolved) or path
    except OSError:  # the tool will meet the same, and say so
        return path


@hookimpl(tryfirst=True)
async def wrap_call(call: Call, proceed: Callable[[Call], Awaitable[ToolResult]]) -> ToolResult:
    if call.name not in NAMES and not call.tool.read_only:
        from hermes_builtins.tools.files.masks import check_call

        check_call(call)
    result = await proceed(call)
    if call.name in NAMES and result.status == "error" and not call.parent:
        from hermes_builtins.tools.files.errors import with_relative_paths

        return with_relative_paths(call.session, result)
    return result


@hookimpl
async def recall(session: Session) -> str | None:
    """Show the model what is in its folder, with the first message and when the session has moved."""
    if "read_file" not in session.tools:
        return None
    from hermes_builtins.tools.files.overview import overview_if_new

    return await overview_if_new(session)


@hookimpl
async def take_up_session(session: Session) -> None:
    if any((session.profile.home / JOURNALS).glob("*.json")):
        from hermes_builtins.tools.files.journal import recover

        await invoke(recover, session)
