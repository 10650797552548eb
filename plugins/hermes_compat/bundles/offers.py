"""What a bundle offers besides its hooks, as Hermes's own hooks take it."""

import json
import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve

from hermes import Call, HermesError, Session, Verdict
from hermes.files import read_text
from hermes_builtins.lib.paths import as_spelled
from hermes_builtins.skills.api import OfferedSkill
from hermes_builtins.terminal.api import ProgramCall, command_of
from hermes_builtins.tools.diagnostics.api import LanguageServer
from hermes_builtins.tools.mcp.api import OfferedServer
from hermes_builtins.work.subagents.api import KindOptions, SubagentKind
from hermes_compat.bundles.guest import Guest
from hermes_compat.bundles.matching import is_within, split_rule, touches
from hermes_compat.bundles.model import Agent, Prompt, Rule
from hermes_compat.bundles.servers import Unusable, filled_entry, offered_servers
from hermes_compat.bundles.vocabulary import as_ours, as_theirs, counterpart_of, glossary, our_name

CONTEXT_CHARACTERS = 20_000
SMALL_MODEL_CHARACTERS = 2000


class Offers:
    """Each public method is a hook of Hermes."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._bundle = guest.bundle

    def needed(self) -> list[Any]:
        """Return the hooks that this bundle has a use for."""
        bundle = self._bundle
        has_texts = bundle.prompts or bundle.agents or bundle.context_files
        wanted: list[tuple[Any, object]] = [
            (self.offer_skills, bundle.prompts),
            (self.subagent_kinds, bundle.agents),
            (self.offer_mcp_servers, bundle.servers),
            (self.language_servers, bundle.language_servers),
            (self.prompt_section, bundle.context_files),
            (self.wrap_command, bundle.has_programs),
            (self.rewrite_call, has_texts or bundle.servers),
            (self.judge_call, bundle.rules or any(map(_has_rules, bundle.agents))),
        ]
        return [hook for hook, is_needed in wanted if is_needed]

    def offer_skills(self) -> dict[str, OfferedSkill]:
        return {self._guest.qualified(prompt.name): self._skill(prompt) for prompt in self._bundle.prompts}

    def subagent_kinds(self) -> dict[str, SubagentKind]:
        return {self._guest.qualified(agent.name): self._kind(agent) for agent in self._bundle.agents}

    def offer_mcp_servers(self, workspace: Path) -> dict[str, OfferedServer]:
        return offered_servers(self._guest, workspace)

    def language_servers(self, session: Session) -> dict[str, LanguageServer]:
        offered = {}
        for server in self._bundle.language_servers:
            try:
                entry = filled_entry(self._guest, server, session.workspace)
            except Unusable as error:
                raise HermesError(
                    f"The language server {server.name} of {self._guest.title} is left out. {error}"
                ) from None
            offered[self._guest.qualified(server.name)] = LanguageServer(
                argv=[entry["command"], *entry["args"]],
                languages=entry["languages"],
                variables=entry["env"],
                options=entry.get("initializationOptions"),
                settings=entry.get("settings") or {},
                readable=[str(self._guest.root)],
            )
        return offered

    async def prompt_section(self, session: Session) -> str:
        guest = self._guest
        text = "\n\n".join(read_text(guest.root / name).strip() for name in self._bundle.context_files)
        most = SMALL_MODEL_CHARACTERS if session.info.small else CONTEXT_CHARACTERS
        if len(text) > most:
            names = ", ".join(str(guest.root / name) for name in self._bundle.context_files)
            text = f"{text[:most]}\n[... cut; the whole text is in {names} ...]"
        return f"# Instructions from {guest.title}\n{text}\n{glossary(guest, text)}"

    async def wrap_command(self, call: Call, argv: Sequence[str]) -> Sequence[str] | None:
        """Put its `bin` folder last on the PATH of the model's sandboxed commands."""
        if isinstance(call, ProgramCall) or any(verdict.detail.get("fresh_shell") for verdict in call.approved):
            return None
        programs = self._guest.root / as_spelled(self._guest.root, "bin")
        return ["/bin/sh", "-c", f'PATH="$PATH{os.pathsep}$0" exec "$@"', str(programs), *argv]

    async def rewrite_call(self, call: Call) -> Call | None:
        """A model that follows the bundle's texts may call a tool by the other agent's name."""
        tools = call.session.tools
        if call.name in tools:
            return None
        counterpart = counterpart_of(self._guest, call.name)
        name = our_name(self._guest, call.name)
        if name not in tools or (counterpart and counterpart.ours == "process"):
            return None
        return evolve(
            call, name=name, arguments=as_ours(counterpart, call.arguments) if counterpart else call.arguments
        )

    async def judge_call(self, call: Call) -> Verdict | None:
        guest = self._guest
        kind = call.session.read_options(KindOptions).subagent_kind
        agent = next((each for each in self._bundle.agents if guest.qualified(each.name) == kind), None)
        rules = [*self._bundle.rules, *(Rule("deny", rule) for rule in (agent.withheld if agent else ()))]
        for rule in sorted(rules, key=lambda rule: rule.action != "deny"):
            for theirs in as_theirs(guest, call):
                written = json.dumps(theirs.input, sort_keys=True, separators=(",", ":"))
                if await touches(rule.rule, call, theirs) and re.search(rule.pattern, written):
                    action = "forbids" if rule.action == "deny" else "has you asked about"
                    reason = f"A rule of {guest.title} {action} {rule.rule}."
                    return Verdict("deny" if rule.action == "deny" else "ask", reason)
        allowed = [rule for rule in (agent and agent.tools) or () if our_name(guest, split_rule(rule)[0]) == "terminal"]
        is_limited = allowed and all(split_rule(rule)[1] for rule in allowed)
        if is_limited and command_of(call) and not await is_within(allowed, call):
            return Verdict("deny", f"The agent {kind} may run only these commands: {', '.join(allowed)}.")
        return None

    def _skill(self, prompt: Prompt) -> OfferedSkill:
        load = partial(self._load, prompt)
        path = self._guest.root / prompt.path
        return OfferedSkill(path, prompt.description, load, prompt.usage, prompt.for_model, prompt.for_user)

    async def _load(self, prompt: Prompt, session: Session, typed: str, call: Call | None) -> str:
        from hermes_compat.bundles.templates import load_prompt  # it imports the YAML parser

        return await load_prompt(self._guest, prompt, session, typed, call)

    def _kind(self, agent: Agent) -> SubagentKind:
        guest = self._guest
        tools = None if agent.tools is None else [our_name(guest, split_rule(rule)[0]) for rule in agent.tools]
        if tools and "terminal" in tools:
            tools.append("process")
        withheld = [our_name(guest, rule) for rule in agent.withheld if not split_rule(rule)[1]]
        own_skills = {prompt.name for prompt in self._bundle.prompts}
        names = (name.removeprefix(f"{guest.name}:") for name in agent.skills)
        skills = [guest.qualified(name) for name in names if name in own_skills]
        prompt = partial(self._prompt, agent)
        return SubagentKind(agent.description, prompt, tools, withheld, skills, agent.max_steps, agent.worktree)

    def _prompt(self, agent: Agent, session: Session) -> str:
        from hermes_compat.bundles.templates import agent_prompt

        return agent_prompt(self._guest, agent, session)


def _has_rules(agent: Agent) -> bool:
    return any(split_rule(rule)[1] for rule in (*(agent.tools or ()), *agent.withheld))
