"""The command line of a chat or a single query."""

import logging
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from hermes import Profile
from hermes.cli import UserPath
from hermes_builtins.lib.options import RemoteOption

HELP = """Chat with the agent, or give it one task.

\b
Examples:
  hermes                              chat
  hermes --tui                        chat in the full-screen mode
  hermes -z "fix the failing test"    one task; only the answer is printed
  git diff | hermes -z "review this"  piped input joins the prompt
  hermes -c                           go on with this folder's last session
"""
EXIT_INTERRUPTED = 130
MAX_TURNS = RemoteOption(
    ["--max-turns"], type=click.IntRange(min=1), metavar="N", help="Most model requests for a task."
)


def added_options(profile: Profile) -> list[click.Option]:
    return [option for _, offered in profile.hooks.declared("chat_options") for option in offered]


def build_command(profile: Profile) -> click.Command:
    file = UserPath(dir_okay=False, path_type=Path)
    options = [
        click.Option(["-z", "--oneshot"], metavar="PROMPT", help="Do one task and print only the answer."),
        click.Option(["-q", "--query"], metavar="PROMPT", help="Do one task, showing tool calls on stderr."),
        click.Option(
            ["--query-file"],
            type=UserPath(exists=True, dir_okay=False, allow_dash=True),
            help="Like -q, from a file; - is stdin.",
        ),
        click.Option(["-Q", "--quiet"], is_flag=True, help="With -q: only the answer, and the session's id on stderr."),
        click.Option(
            ["--image", "images"],
            type=UserPath(exists=True, dir_okay=False, path_type=Path),
            multiple=True,
            help="Attach an image to the prompt.",
        ),
        click.Option(["--no-stdin"], is_flag=True, help="Do not add piped input to the prompt."),
        click.Option(
            ["-c", "--continue", "continue_"],
            metavar="[TITLE]",
            is_flag=False,
            flag_value="latest",
            help="Go on with this folder's last session, or the one with this title.",
        ),
        click.Option(
            ["-r", "--resume"], metavar="SESSION", help="Go on with a session: its id, its title or `latest`."
        ),
        click.Option(
            ["--in", "folder"],
            type=UserPath(exists=True, file_okay=False, resolve_path=True, path_type=Path),
            metavar="DIR",
            help="Work in this folder. With -c or `-r latest`, go on with its last session.",
        ),
        click.Option(
            ["--add-dir", "added_folders"],
            type=UserPath(exists=True, file_okay=False, resolve_path=True),
            multiple=True,
            metavar="DIR",
            help="Let the session change this folder too.",
        ),
        click.Option(["-w", "--worktree"], is_flag=True, help="Work in a new git worktree, on a branch of its own."),
        click.Option(["--tui", "interface"], flag_value="tui", default=None, help="Chat in the full-screen mode."),
        click.Option(["--cli", "interface"], flag_value="cli", default=None, help="Chat in the terminal's scrollback."),
        click.Option(["--title"], help="Give the session a title to resume it by."),
        click.Option(["--provider"], metavar="NAME", help="The model's provider, such as openrouter or embedded."),
        click.Option(["-m", "--model"], metavar="NAME", help="The model, by the provider's name for it."),
        click.Option(["-t", "--toolsets"], metavar="A,B", help="Use only these toolsets."),
        MAX_TURNS,
        click.Option(["--usage-file"], type=file, help="Write tokens and cost as JSON, also on failure."),
        click.Option(["--json", "as_json"], is_flag=True, help="Print events as JSON lines, not the answer."),
        click.Option(["-v", "--verbose"], is_flag=True, help="Show tool results and debugging details on stderr."),
    ]
    added = added_options(profile)

    def callback(**values: Any) -> None:
        context = click.get_current_context()
        if context.parent:  # `hermes -m NAME chat` means `hermes chat -m NAME`
            values |= _given(context.parent) | _given(context)
        for_this_run = ["max_turns", *(str(option.name) for option in added)]
        values["options"] = {name: values[name] for name in for_this_run if values[name] not in (None, False, ())}
        _check(values)
        if values["verbose"]:
            _log_to_stderr(profile)
        from hermes_builtins.frontends.terminal_chat.launch import launch

        try:
            context.exit(launch(profile, values))
        except (KeyboardInterrupt, click.Abort):
            context.exit(EXIT_INTERRUPTED)

    return click.Command("chat", params=[*options, *added], callback=callback, help=HELP)


def _given(context: click.Context) -> dict[str, Any]:
    return {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }


def _check(values: dict[str, Any]) -> None:
    if sum(values[name] is not None for name in ("oneshot", "query", "query_file")) > 1:
        raise click.UsageError("Give the prompt in one way: -z, -q or --query-file.")
    if values["continue_"] is not None and values["resume"] is not None:
        raise click.UsageError("Name the session in one way: -c or -r.")
    if values["worktree"] and (values["continue_"] is not None or values["resume"] is not None):
        raise click.UsageError("--worktree starts a new session. One that has a worktree goes on in it with -c or -r.")
    if values["usage_file"] and not values["usage_file"].absolute().parent.is_dir():
        raise click.UsageError(f"The folder of --usage-file, {values['usage_file'].parent}, does not exist. Create it.")


def _log_to_stderr(profile: Profile) -> None:
    from hermes.cli import warn

    class Masked(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            warn(profile.secrets.mask_output(self.format(record)))  # to stderr as it is now: a screen takes it over

    handler = Masked()
    handler.setFormatter(logging.Formatter("%(name)s: %(message)s"))
    for name, level in (("hermes", logging.DEBUG), ("httpx2", logging.INFO)):
        logging.getLogger(name).setLevel(level)
        logging.getLogger(name).addHandler(handler)
