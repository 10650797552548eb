"""`hermes kanban`."""

import json
import math
import sys
from collections.abc import Awaitable, Callable, Iterable
from functools import partial, wraps
from pathlib import Path
from textwrap import indent
from typing import Any, get_args

import click
from attrs import asdict

from hermes import HermesError, Profile
from hermes.cli import UserPath, format_table, say, warn
from hermes.files import read_text
from hermes.store import read_states
from hermes_builtins.asking.api import confirm
from hermes_builtins.kanban.api import Status, Task
from hermes_builtins.kanban.board import LARGEST_ATTACHMENT_BYTES, Board
from hermes_builtins.kanban.boards import DEFAULT_BOARD, Boards
from hermes_builtins.kanban.dispatcher import Dispatcher
from hermes_builtins.kanban.records import CLOSED, NAMESPACE, brief
from hermes_builtins.kanban.toolset import matching
from hermes_builtins.kanban.worker import work
from hermes_builtins.lib.clock import shown_time
from hermes_builtins.lib.durations import parse_duration
from hermes_builtins.lib.options import json_option

DONE_SHOWN = 10


def on_the_board(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    @wraps(command)
    def run(**values: Any) -> None:
        context = click.get_current_context()
        profile: Profile = context.obj

        async def main() -> None:
            await command(await profile.get(Boards).open(context.meta["board"]), **values)

        profile.run(main())

    return run


@click.group(invoke_without_command=True)
@click.option("--board", default="", metavar="NAME", help="Another board than the default one. A new name makes one.")
@click.pass_context
def kanban(context: click.Context, board: str) -> None:
    """Show the board of tasks that all profiles share, or change it.

    Example: hermes kanban create "Write the report" --assignee writer && hermes kanban run
    """
    context.meta["board"] = board
    if not context.invoked_subcommand:
        on_the_board(_show_columns)()


async def _show_columns(board: Board) -> None:
    tasks = matching(await board.tasks(), "", None, "", archived=False)
    if not tasks:
        command = f'{board.profile.command} kanban create "TITLE" --assignee default'
        say(f"The board {board.name} is empty. Add a task: {command}")
    for status in get_args(Status):
        column = [task for task in tasks if task.status == status]
        if column:
            say(f"{status.upper()} ({len(column)})")
            if status == "done":
                column = sorted(column, key=lambda task: task.completed_at or 0)[-DONE_SHOWN:]
            say(indent(format_table(map(_cells, column)), "  "))


def _cells(task: Task) -> tuple[str, str, str]:
    title = task.title
    if task.status == "todo":
        title += f"  (after {', '.join(task.parents)})"
    elif task.status == "blocked" and task.block_reason.strip():
        title += f"  ({' '.join(task.block_reason.split())})"
    return task.id, task.assignee or "(nobody)", title


def _table(tasks: Iterable[Task]) -> str:
    return format_table((task.status, *_cells(task)) for task in tasks)


def _seconds(_context: click.Context, _option: click.Parameter, text: str) -> int:
    try:
        return math.ceil(parse_duration(text, default_unit=1))
    except ValueError:
        raise click.BadParameter("write seconds, or a time such as 30m or 2h.") from None


@kanban.command()
@click.argument("title")
@click.option("--body", default="", help="All that the worker needs to know.")
@click.option("--assignee", default="", metavar="PROFILE", help="Who does it. Without one it waits.")
@click.option("--parent", "parents", multiple=True, metavar="ID", help="A task that must be done first.")
@click.option("--workspace", default="scratch", help="scratch, dir[:PATH] or worktree[:REPOSITORY].")
@click.option("--priority", type=int, default=0, help="Higher runs first.")
@click.option("--tenant", default="", help="A label that groups tasks, such as a customer.")
@click.option("--skill", "skills", multiple=True, help="A skill to load for the worker.")
@click.option("--max-runtime", "max_runtime_seconds", default="0", callback=_seconds, help="Such as 30m.")
@click.option("--goal", "goal_mode", is_flag=True, help="Go on until a judge model says that it is done.")
@click.option("--goal-max-turns", type=click.IntRange(0), default=0, help="Most turns toward its goal.")
@click.option("--triage", is_flag=True, help="Hold it until it is unblocked.")
@click.option("--idempotency-key", "key", default="", help="A second task with this key is the first one.")
@json_option
@on_the_board
async def create(board: Board, title: str, workspace: str, triage: bool, as_json: bool, **fields: Any) -> None:
    """Add a task. Example: hermes kanban create "Review it" --assignee reviewer --parent t_1a2b3c4d"""
    kind, _, path = workspace.partition(":")
    kind = kind.lower()
    if kind not in ("scratch", "dir", "worktree"):
        raise HermesError(f"--workspace takes scratch, dir[:PATH] or worktree[:REPOSITORY], and not {workspace!r}.")
    fields |= {"skills": list(fields["skills"]), "status": "triage" if triage else "ready", "workspace_kind": kind}
    if kind != "scratch":
        fields["workspace_path"] = str(Path(path).expanduser().resolve())
    task = await board.create(title, **fields)
    if as_json:
        click.echo(json.dumps(brief(task)))
    else:
        say(f"Created {task.id} ({task.status}).")
    if not task.assignee:
        warn(f"Nobody will do it until: {board.profile.command} kanban assign {task.id} PROFILE")


@kanban.command("list")
@click.option("--assignee", default="", help="Only this profile's.")
@click.option("--status", type=click.Choice(get_args(Status), case_sensitive=False), help="Only these.")
@click.option("--tenant", default="", help="Only this tenant's.")
@click.option("--archived", is_flag=True, help="Archived tasks too.")
@json_option
@on_the_board
async def list_tasks(board: Board, as_json: bool, **wanted: Any) -> None:
    """List tasks. Example: hermes kanban list --status blocked"""
    tasks = matching(await board.tasks(), **wanted)
    if as_json:
        click.echo(json.dumps([brief(task) for task in tasks], indent=2))
    else:
        say(_table(tasks) or "No tasks.")


kanban.add_command(list_tasks, "ls")


@kanban.command()
@json_option
@on_the_board
async def boards(board: Board, as_json: bool) -> None:
    """List the boards that have tasks. Example: hermes kanban boards"""
    states = await read_states(await board.profile.get(Boards).store(), NAMESPACE)
    names = sorted({state.value["board"] for state in states if "board" in state.value})
    say(json.dumps(names) if as_json else "\n".join(names) or "No board has a task.")


@kanban.command()
@click.argument("id")
@json_option
@on_the_board
async def show(board: Board, id: str, as_json: bool) -> None:
    """Show a task with its comments and history. Example: hermes kanban show t_1a2b3c4d"""
    task = await board.get(id)
    if as_json:
        return click.echo(json.dumps(asdict(task), indent=2))
    history = [
        (event["at"], f"{event['kind']} ({event['by']})") for event in task.events if event["kind"] != "commented"
    ]
    history += [(comment["created_at"], f"{comment['author']}: {comment['body']}") for comment in task.comments]
    lines = [_table([task]), task.body, task.summary and f"Summary: {task.summary}", task.result]
    lines += [f"Attached: {board.profile.root / attachment['path']}" for attachment in task.attachments]
    lines += [f"{shown_time(board.profile, at)}  {text}" for at, text in sorted(history)]
    if task.run_id:
        lines.append(f"Its session: hermes -p {task.assignee} sessions show {task.session_id}")
    return say("\n".join(filter(None, lines)))


@kanban.command()
@click.argument("id")
@click.argument("text", nargs=-1, required=True)
@on_the_board
async def comment(board: Board, id: str, text: tuple[str, ...]) -> None:
    """Comment on a task. Example: hermes kanban comment t_1a2b3c4d "Use the 2026 figures." """
    task = await board.comment(id, "user", " ".join(text))
    say(f"Commented on {task.id}.")
    if task.status in CLOSED:
        warn(f"It is {task.status}, so no worker will read that.")


@kanban.command()
@click.argument("id")
@click.argument("file", type=UserPath(exists=True, dir_okay=False, path_type=Path))
@on_the_board
async def attach(board: Board, id: str, file: Path) -> None:
    """Attach a file, of which the worker gets a copy. Example: hermes kanban attach t_1a2b3c4d data.csv"""
    with file.open("rb") as opened:
        say(f"Attached {(await board.attach(id, file.name, opened.read(LARGEST_ATTACHMENT_BYTES + 1)))['filename']}.")


@kanban.command()
@click.argument("ids", nargs=-1, required=True)
@click.option("--summary", default="", help="What the tasks that wait for it are told.")
@click.option("--result", default="", help="What came of it, in full.")
@on_the_board
async def complete(board: Board, ids: tuple[str, ...], **handoff: Any) -> None:
    """Mark tasks done. Example: hermes kanban complete t_1a2b3c4d --summary "Did it myself." """
    for id in ids:
        released = await board.releases((await board.get(id)).id)
        _tell(await board.complete(id, **handoff))
        _tell_of("That released", released)


@kanban.command()
@click.argument("id")
@click.argument("reason", nargs=-1)
@on_the_board
async def block(board: Board, id: str, reason: tuple[str, ...]) -> None:
    """Hold a task. Its worker starts nothing new. Example: hermes kanban block t_1a2b3c4d "Not yet." """
    _tell(await board.block(id, " ".join(reason) or "Blocked by the user.", "needs_input"))


@kanban.command()
@click.argument("id")
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even if other tasks would start.")
@on_the_board
async def archive(board: Board, id: str, yes: bool) -> None:
    """Put a task away. Those that wait only for it can then start. Example: hermes kanban archive t_1a2b3c4d"""
    task = await board.get(id)
    released = await board.releases(task.id)
    if released and sys.stdin.isatty():
        confirm(f"These wait only for it, and would start: {_titles(released)}. Archive it?", yes)
    _tell(await board.archive(task.id))
    _tell_of("That released", released)
    on_board = "" if board.name == DEFAULT_BOARD else f" --board {board.name}"
    warn(f"To undo it: {board.profile.command} kanban{on_board} unarchive {task.id}")


@kanban.command()
@click.argument("id")
@on_the_board
async def unarchive(board: Board, id: str) -> None:
    """Bring an archived task back. Those that it released wait again. Example: hermes kanban unarchive t_1a2b3c4d"""
    task = await board.unarchive(id)
    _tell(task)
    _tell_of("These wait for it again", await board.waiting_for(task.id))


def _titles(tasks: list[Task]) -> str:
    return ", ".join(f"{task.id} ({task.title})" for task in tasks)


def _tell_of(what: str, tasks: list[Task]) -> None:
    if tasks:
        say(f"{what}: {_titles(tasks)}.")


def _tell(task: Task) -> None:
    say(_table([task]))


def _add_simple_command(
    name: str, words: str, act: Callable[..., Awaitable[Task]], example: str, *arguments: str
) -> None:
    async def run(board: Board, **values: str) -> None:
        _tell(await act(board, *(values[argument] for argument in arguments)))

    params: list[click.Parameter] = [click.Argument([argument]) for argument in arguments]
    described = f"{words} Example: hermes kanban {name} {example}"
    kanban.add_command(click.Command(name, callback=on_the_board(run), params=params, help=described))


_add_simple_command("unblock", "Let a blocked task run again, in its old session.", Board.unblock, "t_1a2b3c4d", "id")
_add_simple_command("assign", "Give a task to a profile.", Board.assign, "t_1a2b3c4d writer", "id", "profile")
_add_simple_command("link", "Make CHILD wait for PARENT.", Board.link, "t_1a2b3c4d t_5e6f7a8b", "parent", "child")
_add_simple_command(
    "unlink", "Remove a link.", partial(Board.link, linked=False), "t_1a2b3c4d t_5e6f7a8b", "parent", "child"
)


@kanban.command()
@click.argument("id")
@on_the_board
async def log(board: Board, id: str) -> None:
    """Print what a task's workers wrote to their terminal. Example: hermes kanban log t_1a2b3c4d"""
    say(read_text(board.folder("logs", f"{(await board.get(id)).id}.log"), 50_000_000) or "Its log is empty.")


@kanban.command()
@on_the_board
async def dispatch(board: Board) -> None:
    """Start workers for the tasks that are ready now, and return. Example: hermes kanban dispatch"""
    if not await Dispatcher(board.profile, board.name, say).step():
        say("No task is ready.")


@kanban.command()
@on_the_board
async def run(board: Board) -> None:
    """Start workers until no task can go on. It exits with 1 if any is left. Example: hermes kanban run"""
    await Dispatcher(board.profile, board.name, say).run(until_done=True)
    if left := await board.tasks(closed=False):
        raise HermesError(f"These tasks cannot go on:\n{_table(left)}")
    say("Every task is done.")


@kanban.command("work", hidden=True)
@click.argument("id")
@on_the_board
async def work_on(board: Board, id: str) -> None:
    await work(board, id)
