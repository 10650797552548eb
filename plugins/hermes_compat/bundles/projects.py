"""A project's own `.claude` folder and `.mcp.json`. Its hooks and servers run only once the user has said yes."""

import copy
import hashlib
import json
import os
from pathlib import Path
from typing import Any

from attrs import asdict, evolve

from hermes import HermesError, Profile, Session
from hermes.files import locked, read_text, write_atomic
from hermes.store import readable
from hermes_builtins.lib.wording import counted
from hermes_compat.bundles.cache import cached_bundle
from hermes_compat.bundles.guest import Guest
from hermes_compat.bundles.loading import Plugin, hooks_plugin, with_offers
from hermes_compat.bundles.offers import Offers

ANSWERS = "trusted-projects.json"


class Project:
    """The bundles of a workspace, the nearest first."""

    def __init__(self, profile: Profile, folders: list[Path]) -> None:
        self._profile = profile
        roots = [Path(os.path.realpath(folder)) for folder in folders]
        self.guests = [Guest(profile, cached_bundle(profile, root, is_project=True), root) for root in roots]

    @property
    def with_programs(self) -> list[Guest]:
        return [guest for guest in self.guests if guest.bundle.handlers or guest.bundle.servers]

    def skills(self) -> dict[str, Any]:
        return {name: skill for guest in self.guests[::-1] for name, skill in Offers(guest).offer_skills().items()}

    def kinds(self) -> dict[str, Any]:
        return {name: kind for guest in self.guests[::-1] for name, kind in Offers(guest).subagent_kinds().items()}

    def servers(self) -> dict[str, Any]:
        offered: dict[str, Any] = {}
        for guest in filter(self.answer, self.with_programs):
            offered = Offers(guest).offer_mcp_servers(guest.root) | offered
        return offered

    def take_up(self, session: Session) -> None:
        """Give the session the project's guards and hooks, or say that the hooks are off."""
        for guest in self.guests:
            offers = Offers(guest)
            guards = [hook for hook in offers.needed() if hook in (offers.rewrite_call, offers.judge_call)]
            if guards:
                session.add_plugin(f"{guest.name} rules", with_offers(Plugin(), guards))
            for problem in () if session.parent else guest.bundle.skipped:
                session.notify(f"A part of {guest.title} is left out. {problem}")
        self.turn_on_hooks(session)
        waiting = [guest.bundle for guest in self.with_programs if self.answer(guest) is None]
        if waiting and not session.parent:
            hooks = sum(len(bundle.handlers) for bundle in waiting)
            servers = sum(len(bundle.servers) for bundle in waiting)
            parts = [counted(number, noun) for number, noun in ((hooks, "hook"), (servers, "MCP server")) if number]
            command = f"{session.profile.command} trust"
            session.notify(f"Not run until you agree: this project's {' and '.join(parts)}. See /trust or `{command}`.")

    def turn_on_hooks(self, session: Session) -> None:
        """Make the session run the hooks that the user has agreed to, and no others."""
        running = session.local(_running)
        for guest in running.values():  # a session's plugin cannot be taken away, but can be left nothing to do
            guest.bundle = evolve(guest.bundle, handlers=[])
        for guest in filter(self.answer, self.with_programs):
            if guest.name in running:
                running[guest.name].bundle = guest.bundle
            elif guest.bundle.handlers:
                running[guest.name] = copy.copy(guest)
                session.add_plugin(f"{guest.name} hooks", hooks_plugin(running[guest.name]))

    def answer(self, guest: Guest) -> bool | None:
        """Return what the user said about these very hooks and servers, or None if they were not asked."""
        kept = self._read()["projects"].get(str(guest.root), {})
        return bool(kept["trusted"]) if kept.get("digest") == _digest(guest) else None

    def remember(self, trusted: bool) -> None:
        path = self._profile.home / ANSWERS
        with locked(path):
            kept = self._read()
            for guest in self.with_programs:
                kept["projects"][str(guest.root)] = {"digest": _digest(guest), "trusted": trusted}
            write_atomic(path, json.dumps(kept, indent=2) + "\n")

    def _read(self) -> dict[str, Any]:
        path = self._profile.home / ANSWERS
        try:
            kept: dict[str, Any] = {"version": 1, "projects": {}} | readable(json.loads(read_text(path) or "{}"), path)
            if all("trusted" in {**answer} for answer in kept["projects"].values()):
                return kept
        except (ValueError, TypeError, AttributeError):
            pass  # said below
        raise HermesError(f"{path} is damaged. Delete it, and run `hermes trust` in each project again.")


def _running(_: Session) -> dict[str, Guest]:
    return {}


def _digest(guest: Guest) -> str:
    parts = [*map(asdict, guest.bundle.handlers), *map(asdict, guest.bundle.servers)]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
