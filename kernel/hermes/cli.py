"""The `hermes` command. It chooses the profile; every command and other option is a plugin's."""

import gc
import logging
import os
import re
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any

import click

from hermes.errors import HermesError
from hermes.hooks import merged
from hermes.plugins import DISTRIBUTION
from hermes.profile import Profile, Verbatim, find_home

EXIT_SECONDS = 15
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_REMOVING = ("remove", "delete", "revoke", "unset", "uninstall", "rm", "del")
_OPPOSITES = ({"login", "logout"}, {"login", "logoff"}, {"enable", "disable"}, {"import", "export"})
_DISK_ADVICE = {
    "No space left on device": "Free some space, then try again.",
    "Disk quota exceeded": "Free some space, then try again.",
    "Read-only file system": "Make it writable, or set HERMES_HOME to a folder that is.",
}


def printable(text: str) -> str:
    """Return `text` without the control characters that a terminal would act on."""
    return _CONTROL.sub("", text)


def warn(text: str) -> None:
    """Print a line to stderr, without control characters."""
    click.echo(printable(text), err=True)


def say(text: str) -> None:
    """Print a line to stdout, without control characters."""
    click.echo(printable(text))


def for_profile(profile: Profile, advice: str) -> str:
    """Return `advice` with each `hermes` command in it begun as `profile.command`. It is for a finished text."""
    if "hermes" not in advice or isinstance(advice, Verbatim) or profile.command == "hermes":
        return advice
    commands = {name for _, offered in profile.hooks.declared("commands", profile=profile) for name in offered}

    def address(found: re.Match[str]) -> str:
        word = found[1] or ""
        if word in ("-p", "--profile"):
            return profile.command.split()[0]
        return profile.command if word.startswith("-") or word in commands else found[0]

    return re.sub(r"(?<=`)hermes(?=`)|(?<![^\s`(])hermes(?= ([\w-]+))", address, advice)


def format_table(rows: Iterable[Sequence[object]], right: Collection[int] = ()) -> str:
    """Lay out rows as lines of text, with each column as wide as its widest cell and two spaces between columns.

    A heading is the first row. `right` holds the indexes of the columns to align right. No rows give "".
    Raises `ValueError` if the rows differ in length.
    """
    table = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        cells = [cell.rjust(widths[at]) if at in right else cell.ljust(widths[at]) for at, cell in enumerate(row)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


class UserPath(click.Path):
    """A `click.Path` that expands a leading `~`, which a shell leaves alone within quotes and after `--option=`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Expand the path, and then check it."""
        return super().convert(os.path.expanduser(value), param, ctx)


def _guess_command(word: str, known: Collection[str], synonyms: Sequence[str] = ()) -> str:
    """Suggest a command, but never the opposite of `word`. Any of `synonyms` leads to the one that is known."""
    import difflib

    def is_opposite(name: str) -> bool:
        shorter, longer = sorted((word, name), key=len)
        return longer in (f"un{shorter}", f"dis{shorter}") or {word, name} in _OPPOSITES

    alike = [name for name in known if not is_opposite(name)]
    close = difflib.get_close_matches(word, [*alike, *synonyms], n=1)
    if close and close[0] in synonyms and close[0] not in known:
        close = [name for name in synonyms if name in known]
    return f" Did you mean {close[0]}?" if close else ""


class _Root(click.Group):
    """A group whose own options and action are those of the plugins' default command."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._is_listing = False
        self._answers = profile.hooks.declared("commands", profile=profile)
        self._offered = merged(self._answers)
        self._default = self._load("") if "" in self._offered else None
        super().__init__(
            "hermes",
            help=self._default.help if self._default else "A self-hosted AI agent.",
            epilog=self._default.epilog if self._default else None,
            params=[
                *(self._default.params if self._default else ()),
                click.Option(["-p", "--profile"], metavar="NAME", expose_value=False, help="Use a named profile."),
                click.Option(["--safe-mode"], is_flag=True, expose_value=False, help="Load built-in plugins only."),
            ],
            callback=self._run_default,
            invoke_without_command=True,
            context_settings={"help_option_names": ["-h", "--help"], "obj": profile, "max_content_width": 100},
        )
        click.version_option(package_name=DISTRIBUTION, prog_name="Hermes Kernel")(self)

    def _load(self, name: str) -> click.Command:
        plugin = next(plugin for plugin, offered in self._answers if name in offered)
        loaded: click.Command = self._profile.hooks.resolve(plugin, self._offered[name])
        return loaded

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for name in self._offered if name)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx) and not ctx.resilient_parsing:
            answers = self._profile.hooks.declared("explain_command", name=cmd_name)
            advice = f" {answers[0][1]}" if answers else _guess_command(cmd_name, self.list_commands(ctx))
            ctx.fail(f"There is no command {cmd_name!r}.{advice}")
        try:
            return self._load(cmd_name) if cmd_name in self._offered else None
        except HermesError as error:
            if self._is_listing:  # the help shows the others
                self._profile.notify(str(error))
                return None
            raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self._is_listing = True
        super().format_commands(ctx, formatter)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.NoSuchCommand as error:  # click guesses by the letters alone, such as install for uninstall
            inner = error.ctx or ctx
            known = inner.command.list_commands(inner) if isinstance(inner.command, click.Group) else []
            inner.fail(f"{error.message}{_guess_command(error.command_name, known, _REMOVING)}")
        except click.ClickException as error:  # click prints these itself
            vars(error)["message"] = for_profile(self._profile, self._profile.secrets.mask_output(error.message))
            raise

    def _run_default(self, **options: Any) -> None:
        context = click.get_current_context()
        if context.invoked_subcommand:
            return
        if not self._default or not self._default.callback:
            raise HermesError(f"No frontend plugin is on. Check plugins.disabled in {context.obj.config.path}.")
        self._default.callback(**options)


def _split_profile_options(arguments: Sequence[str]) -> tuple[str | None, bool, list[str]]:
    """Take out the options that decide which plugins load. They work before or after a command's name."""
    name, safe_mode, rest, words = None, False, [], iter(arguments)
    for word in words:
        if word == "--":
            rest += [word, *words]
        elif word in ("-p", "--profile") and (value := next(words, None)) is not None:
            name = value
        elif word.startswith("--profile="):
            name = word.partition("=")[2]
        elif word == "--safe-mode":
            safe_mode = True
        else:
            rest.append(word)
    return name, safe_mode, rest


def _explained(error: Exception) -> str:
    """Describe an error, with the next step if a disk caused it. Any command can meet that, in a child process too."""
    text = str(error)
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, PermissionError):
        return f"{text} Check its owner and permissions."
    return " ".join([text, *(advice for cause, advice in _DISK_ADVICE.items() if cause in text)])


def _exit_in_time(code: object) -> None:
    """Force the exit after `EXIT_SECONDS` if threads are still running.

    Python waits at its exit for every thread that is no daemon, and a plugin may leave one that never ends.
    """

    def waited_for() -> list[threading.Thread]:
        return [each for each in threading.enumerate() if not each.daemon and each is not threading.main_thread()]

    def give_up() -> None:
        warn(f"Left behind, as they did not stop: the threads {', '.join(each.name for each in waited_for())}.")
        sys.stdout.flush()
        os._exit(code if isinstance(code, int) else int(code is not None))

    if waited_for():
        timer = threading.Timer(EXIT_SECONDS, give_up)
        timer.daemon = True
        timer.start()


def _report_crashes(report: Callable[[str], None]) -> None:
    """Send uncaught exceptions and unhandled log records to `report`.

    Left alone, Python prints tracebacks and every library's warnings itself, with any secret that is in them.
    """

    class Reporter(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            try:
                report(self.format(record))
            except Exception:  # logging never fails its caller
                self.handleError(record)

    def report_error(error: BaseException | None) -> None:
        if not isinstance(error, SystemExit):
            report("".join(traceback.format_exception(error)).rstrip())

    logging.lastResort = Reporter(logging.WARNING)
    sys.excepthook = lambda kind, error, trace: report_error(error)
    threading.excepthook = lambda crash: report_error(crash.exc_value)


def _advise(profile: Profile, text: str) -> None:
    warn(for_profile(profile, text))


def main() -> None:
    """Run the `hermes` command on `sys.argv`, and exit with its status."""
    # Imports make many objects and no garbage, so collecting during start-up is wasted time.
    gc.freeze()
    gc.set_threshold(40_000, 2)
    if sys.platform != "win32":  # both are inherited from whatever started us
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, every child's exit code reads as 0
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
    name, safe_mode, arguments = _split_profile_options(sys.argv[1:])
    safe_mode = safe_mode or os.environ.get("HERMES_SAFE_MODE", "").lower() in ("1", "true", "yes", "on")
    report: Callable[[str], None] = warn
    profile = None
    try:
        profile = Profile(find_home(os.environ, name), safe_mode=safe_mode, notify=warn)
        report = profile.notify
        profile.notify = partial(_advise, profile)
        _report_crashes(report)
        gc.freeze()  # the plugins have been imported
        _Root(profile).main(arguments, "hermes")
    except (HermesError, OSError) as error:
        message = f"Error: {_explained(error)}"
        report(for_profile(profile, message) if profile else message)
        sys.exit(1)
    finally:
        gc.freeze()
        _exit_in_time(getattr(sys.exception(), "code", 1))
