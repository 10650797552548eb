"""Starting a screen on a session."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hermes import Session
from hermes.cli import warn
from hermes_builtins.frontends.terminal_chat.live.local import LocalLink
from hermes_builtins.frontends.terminal_chat.outcome import Outcome
from hermes_builtins.frontends.terminal_chat.shared.drafts import Drafts

if TYPE_CHECKING:
    from hermes_builtins.frontends.terminal_chat.inline.chat import InlineChat
    from hermes_builtins.frontends.terminal_chat.inline.plain import PlainChat


async def run_interactive(first: Session, values: Mapping[str, Any], outcome: Outcome, notices: list[str]) -> int:
    profile = first.profile
    shown = []

    def prepare(session: Session) -> None:
        session.options.update(values["options"])
        if values["verbose"]:
            session.options["display"] = {"tool_progress": "verbose"}
        outcome.follow(session)
        shown.append(session)

    link = LocalLink(first, prepare)
    drafts = Drafts(profile.home, profile.secrets.mask)
    if values["interface"] == "tui":
        from hermes_builtins.frontends.terminal_chat.fullscreen.app import FullScreen

        app = FullScreen(link, drafts, notices)
        code = await app.run_to_the_end()
        left = {page.status.session_id: page.status for page in app.pages}
    else:
        chat = _in_scrollback(link, drafts, values)
        try:
            code = await chat.run()
            left = {chat.status.session_id: chat.status}
        finally:
            await link.aclose()
    for id in dict.fromkeys(session.id for session in shown if session.id in left and session.history.messages):
        if any(item.active and item.kind == "subagent" for item in left[id].work):
            warn("Subagents were still at work. They wait until the session is resumed.")
        warn(f"To go on: {profile.command} -r {id}")
    return code


def _in_scrollback(link: LocalLink, drafts: Drafts, values: Mapping[str, Any]) -> "InlineChat | PlainChat":
    if values["interface"] == "plain":
        from hermes_builtins.frontends.terminal_chat.inline.plain import PlainChat

        return PlainChat(link, drafts)
    from hermes_builtins.frontends.terminal_chat.inline.chat import InlineChat

    return InlineChat(link, drafts, values["early"].close if values["early"] else str)
