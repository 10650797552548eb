"""`hermes mcp`."""

import json
import os
import re
import shlex
from typing import Any

import click

from hermes import HermesError, Profile
from hermes.cli import format_table, printable
from hermes.convert import did_you_mean
from hermes_builtins.lib.options import json_option
from hermes_builtins.lib.wording import counted
from hermes_builtins.tools.mcp.entries import Entry, parse, read_entries, read_shipped
from hermes_builtins.tools.mcp.entry_secrets import prefix_of, without_secrets
from hermes_builtins.tools.mcp.search import search
from hermes_builtins.tools.mcp.server import Server
from hermes_builtins.tools.mcp.tool_names import tools_of, unmatched


class WithLists(click.Command):
    """A command that also reads `--args A B` and `--env A=1 B=2`, as the original writes them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = next((at for at, word in enumerate(args) if word in ("--", "--args")), len(args))
        words: list[str] = []
        for word in args[:end]:
            words += ["--env", word] if words[-2:-1] == ["--env"] and re.match(r"\w+=", word) else [word]
        return super().parse_args(ctx, [*words, "--", *args[end + 1 :]] if args else args)


@click.group(commands=[search])
@click.pass_obj
def mcp(profile: Profile) -> None:
    """Add and test MCP servers, or offer Hermes as one.

    Example: hermes mcp list
    """
    profile.check()


@mcp.command(cls=WithLists)
@click.argument("name")
@click.argument("words", nargs=-1, metavar="[-- COMMAND [ARGUMENT]...]")
@click.option("--command", default="", help="The program of a local server. Its arguments follow --args, at the end.")
@click.option("--url", default="", help="The address of a remote server.")
@click.option("-e", "--env", multiple=True, metavar="NAME=VALUE", help="A variable for a local server.")
@click.option("-H", "--header", multiple=True, metavar="'NAME: VALUE'", help="A header for a remote server.")
@click.option("--auth", type=click.Choice(["oauth", "header"]), help="Log in with a browser, or ask for a token.")
@click.option("--transport", type=click.Choice(["stdio", "http", "sse"]), help="sse is for older remote servers.")
@click.option("--include", multiple=True, metavar="TOOL", help="Offer only these tools.")
@click.option("--exclude", multiple=True, metavar="TOOL", help="Leave these tools out.")
@click.option("--connect-timeout", type=float, metavar="SECONDS", help="How long its start may take; by default 60.")
@click.option("--force", is_flag=True, help="Replace a server of this name.")
@click.option("--no-test", is_flag=True, help="Save it without connecting.")
@click.pass_obj
def add(profile: Profile, /, name: str, force: bool, no_test: bool, **given: Any) -> None:
    """Add a server, and test it. Keys and tokens go to the profile's secrets, not to config.yaml.

    \b
    Example: hermes mcp add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
    Example: hermes mcp add tracker --url https://example.com/mcp --auth oauth
    """
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
        raise HermesError(f"{name!r} cannot name a server. Give a name first: letters, digits, - and _.")
    if name in read_entries(profile) and not force:
        raise HermesError(f"There is a server {name} already. Choose another name, or replace it with --force.")
    written, secrets = without_secrets(name, _written(**given))
    if problem := parse(profile, name, written, "hermes mcp add").problem:
        raise HermesError(problem)
    for variable, value in secrets.items():
        _say(profile, f"Stored {variable} in {profile.secrets.set(variable, value)}.")
    profile.config.set(("mcp_servers", name), written)
    _say(profile, f"Added {name} to {profile.config.path}.")
    if no_test:
        return
    try:
        server = _connected(profile, _find(profile, name), log_in=given["auth"] == "oauth")
    except HermesError as error:
        advice = f"It stays in the config: run `hermes mcp test {name}` again, or `hermes mcp remove {name}`."
        raise HermesError(f"{error}\n{advice}") from None
    _say(profile, f"{_described(profile, server)}\nA chat that is open gets it with /reload-mcp.")


@mcp.command("list")
@json_option
@click.pass_obj
def list_servers(profile: Profile, as_json: bool) -> None:
    """List the servers. None is started.

    Example: hermes mcp list --json
    """
    rows = [_row(Server(profile, entry)) for entry in read_entries(profile, strict=True).values()]
    if as_json:
        return _say(profile, json.dumps(rows, indent=2))
    if not rows:
        return click.echo(f"No MCP servers. Add one with `{profile.command} mcp add`.")
    cells = [(row["name"], _state_of(row), row["file"], row["error"] or row["target"]) for row in rows]
    return _say(profile, format_table(cells))


def _state_of(row: dict[str, Any]) -> str:
    if row["error"]:
        return "wrong"
    if not row["enabled"]:
        return "off"
    return "not tested" if row["tools"] is None else counted(len(row["tools"]), "tool")


@mcp.command()
@click.argument("name", required=False)
@json_option
@click.pass_obj
def test(profile: Profile, name: str | None, as_json: bool) -> None:
    """Connect to a server, or to all that are on, and list and remember its tools.

    Example: hermes mcp test files
    """
    rows = []
    entries = [_find(profile, name)] if name else read_entries(profile, strict=True).values()
    for entry in (each for each in entries if name or each.enabled):
        try:
            server = _connected(profile, entry)
            rows.append(_row(server))
            if not as_json:
                _say(profile, _described(profile, server))
        except HermesError as error:
            rows.append(_row(Server(profile, entry)) | {"error": str(error), "tools": None})
    if as_json:
        _say(profile, json.dumps(rows[0] if name else rows, indent=2))
    elif not rows:
        click.echo(f"No MCP server is on. Add one with `{profile.command} mcp add`.")
    if errors := [row["error"] for row in rows if row["error"]]:
        raise HermesError("\n".join(errors))


@mcp.command()
@click.argument("name")
@click.pass_obj
def remove(profile: Profile, name: str) -> None:
    """Remove a server, with its login and the keys that `add` stored. One from mcp.json is turned off.

    Example: hermes mcp remove files
    """
    server = Server(profile, _find(profile, name))
    key = ("mcp_servers", name)
    stored = set(re.findall(rf"\$\{{({prefix_of(name)}\w+)\}}", json.dumps(profile.config.get(key, raw=True))))
    if name in read_shipped(profile):
        profile.config.set(key, {"enabled": False})
        _say(profile, f"Turned {name} off in {profile.config.path}. It comes from mcp.json, which is left as it is.")
    elif server.entry.offer:
        profile.config.set((*key, "enabled"), False)
        _say(profile, f"Turned {name} off in {profile.config.path}. It comes from {server.entry.file}, which stays.")
    else:
        profile.config.unset(key)
        _say(profile, f"Removed {name}.")
    rest = str([profile.config.get(raw=True), read_shipped(profile)])
    for variable in stored:
        if variable not in rest:
            profile.secrets.unset(variable)
    for path in (server.cache_path, server.token_path):
        path.unlink(missing_ok=True)


@mcp.command()
@click.argument("name")
@click.pass_obj
def login(profile: Profile, name: str) -> None:
    """Log in to a remote server with OAuth.

    Example: hermes mcp login tracker
    """
    entry = _find(profile, name)
    if entry.transport == "stdio":
        raise HermesError(f"{name} is a local program, and has no login. Give it a key under `env`.")
    _say(profile, f"Logged in. {_described(profile, _connected(profile, entry, log_in=True))}")


@mcp.command()
@click.option("-t", "--toolsets", metavar="A,B", help="Offer only these toolsets, also to `chat`.")
@click.pass_obj
def serve(profile: Profile, toolsets: str | None) -> None:
    """Offer Hermes to another agent, over standard input and output. Your approvals hold as in a chat.

    Example: hermes mcp serve --toolsets memory,skills
    """
    from hermes_builtins.tools.mcp.serve import Host

    profile.run(Host(profile, {} if toolsets is None else {"toolsets": toolsets.split(",")}).serve())


def _written(words: tuple[str, ...], command: str, url: str, auth: str | None, **given: Any) -> dict[str, Any]:
    line = [command, *words] if command else list(words)
    if len(line) == 1 and not url and re.match("https?://", line[0]):
        url = line.pop()
    if bool(line) == bool(url):
        raise HermesError("Give either a command, after `--`, or --url. See `hermes mcp add --help`.")
    if (url and given["env"]) or (line and (given["header"] or auth)):
        raise HermesError("--env is for a local server; --header and --auth are for one with --url.")
    headers = _pairs(given["header"], "--header", "'NAME: VALUE'", "[:=]")
    if auth == "header" and not headers:
        headers["Authorization"] = "Bearer " + click.prompt("Token", hide_input=True, err=True).removeprefix("Bearer ")
    if line and " " in line[0] and not os.path.exists(line[0]):
        line[:1] = _split(line[0])
    # Hermes will be started from other folders.
    line = [os.path.abspath(word) if re.search(r"[./]", word) and os.path.exists(word) else word for word in line]
    tools = {key: ",".join(given[key]).split(",") for key in ("include", "exclude") if given[key]}
    written = {
        "command": line[0] if line else "",
        "args": line[1:],
        "env": _pairs(given["env"], "--env", "NAME=VALUE", "="),
        "url": url,
        "transport": given["transport"],
        "headers": headers,
        "auth": auth if auth == "oauth" else "",
        "connect_timeout": given["connect_timeout"],
        "tools": tools,
    }
    return {key: value for key, value in written.items() if value}


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line) or [""]
    except ValueError as error:
        raise HermesError(f"The command cannot be read ({error}). Give its words after `--`.") from None


def _pairs(words: tuple[str, ...], option: str, form: str, sign: str) -> dict[str, str]:
    pairs = [re.fullmatch(rf"\s*([\w-]+)\s*{sign}\s*(.*)", word, re.DOTALL) for word in words]
    if not all(pairs):
        raise HermesError(f"Write {option} {form}.")
    return {pair[1]: pair[2] for pair in pairs if pair}


def _find(profile: Profile, name: str) -> Entry:
    entries = read_entries(profile)
    if name not in entries:
        raise HermesError(f"There is no MCP server {name!r}.{did_you_mean(name, entries)} See `hermes mcp list`.")
    return entries[name]


def _connected(profile: Profile, entry: Entry, log_in: bool = False) -> Server:
    from hermes_builtins.tools.mcp.browser import Browser

    if entry.problem or not (entry.command or entry.url):
        raise HermesError(
            entry.problem or f"{entry.name} has no command or url. Give it one with `hermes config edit`."
        )
    server = Server(profile, entry)

    async def connect() -> None:
        try:
            await (Browser(server).log_in() if log_in else server.connect())
        finally:
            await server.aclose()

    profile.run(connect())
    return server


def _row(server: Server) -> dict[str, Any]:
    entry = server.entry
    return {
        "name": entry.name,
        "file": entry.file,
        "enabled": entry.enabled,
        "transport": entry.transport,
        "target": entry.url or shlex.join(word for word in (entry.command, *entry.args) if word),
        "tools": None if server.listing is None else list(tools_of([server])),
        "error": entry.problem or None,
    }


def _described(profile: Profile, server: Server) -> str:
    tools = [listed.tool for listed in tools_of([server]).values()]
    off = "" if server.entry.enabled else " It is turned off."
    lines = [f"{server.name} works, with {counted(len(tools), 'tool')}.{off}"]
    lines += [f"  {tool.name}  {' '.join(tool.description.split())[:70]}" for tool in tools]
    if unset := server.entry.unset_variables:
        lines.append(
            f"Not set, so passed on as written: {', '.join(unset)}. Use `{profile.command} config set NAME VALUE`."
        )
    return "\n".join(lines + unmatched(server))


def _say(profile: Profile, text: str) -> None:
    click.echo(printable(profile.secrets.mask(text)))
