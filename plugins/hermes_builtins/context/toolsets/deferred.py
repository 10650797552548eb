"""Keeping requests small: a few tools are described in full, and the rest listed by name."""

import json
from collections.abc import Sequence

from attrs import evolve

from hermes import Session, ToolSpec
from hermes_builtins.context.toolsets.api import UNLISTED
from hermes_builtins.context.toolsets.selection import FINDERS, ToolsetOptions

ESSENTIAL = ("terminal", "read_file", "write_file", "patch")
ALWAYS = (*ESSENTIAL, "search_files", "memory", "skill_view", "web_search", "web_extract")
EVERYDAY_PARAMETERS = {"patch": ("path", "old_string", "new_string"), "write_file": ("path", "content", "append")}
# Bytes of JSON for the tools that the user installed or asked for by name.
BUDGET = 16_000
SMALL_MODEL_BUDGET = 1_200
MAX_LISTED_CHARACTERS = 1_000


def offered_specs(session: Session, specs: Sequence[ToolSpec]) -> list[ToolSpec]:
    info = session.info
    is_hand_picked = session.read_options(ToolsetOptions).toolsets is not None
    by_name = {spec.name: spec for spec in specs if session.tools[spec.name].toolset != UNLISTED}
    finders = [by_name.pop(name) for name in FINDERS if name in by_name]
    if finders:
        by_name = {name: _without(spec, session.tools[name].rare) for name, spec in by_name.items()}
    offered = [by_name.pop(name) for name in (ESSENTIAL if info.small else ALWAYS) if name in by_name]
    if info.small:
        offered = [_shortened(spec) for spec in offered]
    budget = SMALL_MODEL_BUDGET if info.small else BUDGET
    for name, spec in list(by_name.items()):
        if is_hand_picked or not session.profile.plugins.is_builtin(session.tools[name].plugin):
            size = len(name) + len(spec.description) + len(json.dumps(spec.parameters))
            if size <= budget:
                budget -= size
                offered.append(by_name.pop(name))
    if not by_name or info.slow or not finders:
        return offered
    # The order matters. With the finders first, a small model sends every task to them.
    search, *others = finders
    return [*offered, evolve(search, description=f"{search.description} Tools: {_listed(list(by_name))}."), *others]


def _without(spec: ToolSpec, rare: Sequence[str]) -> ToolSpec:
    if not rare:
        return spec
    properties = {name: schema for name, schema in spec.parameters["properties"].items() if name not in rare}
    return evolve(spec, parameters={**spec.parameters, "properties": properties})


def _listed(names: list[str]) -> str:
    text = ", ".join(names)
    if len(text) <= MAX_LISTED_CHARACTERS:
        return text
    shown = text[:MAX_LISTED_CHARACTERS].rpartition(", ")[0]
    return f"{shown} and {len(names) - shown.count(', ') - 1} more"


def _shortened(spec: ToolSpec) -> ToolSpec:
    """Shorten a spec to its first sentence, and only the parameters of the everyday case."""
    declared = spec.parameters.get("required", ())
    needed = EVERYDAY_PARAMETERS.get(spec.name) or declared
    properties = {
        name: {key: value for key, value in schema.items() if key != "description"}
        for name, schema in spec.parameters.get("properties", {}).items()
        if name in needed
    }
    required = [name for name, schema in properties.items() if name in declared or schema.get("type") != "boolean"]
    parameters = {"type": "object", "properties": properties, "required": required}
    return ToolSpec(spec.name, spec.description.partition(". ")[0].rstrip(".") + ".", parameters)
