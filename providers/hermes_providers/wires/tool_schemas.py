"""Tools as a provider accepts them. One bad name or schema would fail the whole request."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hermes import ToolSpec
from hermes_providers.wires.dialects import Dialect
from hermes_providers.wires.encoding import SharedList

_GOOD_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_UNIONS = ("allOf", "anyOf", "oneOf")
_VALUES = ("properties", "default", "const", "enum", "examples")  # keywords whose values are no schemas
# What one provider or another refuses in a schema.
_ADVANCED = (*_UNIONS, "$ref", "not", "if", "const", "pattern", "patternProperties", "propertyNames", "prefixItems")
_MAX_DEPTH = 64


def digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def wire_name(name: str) -> str:
    if _GOOD_NAME.fullmatch(name):
        return name
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return f"{(stem if stem[:1].isalpha() else 't' + stem)[:55]}_{digest(name, 8)}"


class WireTools:
    """A request's tools, as they are sent.

    Attributes:
        specs: What to send.
        names: The tools' own names, by their names as sent.
        made_from: The arguments. `repaired` has the tools whose schemas were refused, as in `Plan.tools`.
        problems: What the user should be told.
    """

    def __init__(self, given: Sequence[ToolSpec], dialect: Dialect, repaired: Mapping[str, str]) -> None:
        self.made_from = (given, dialect, repaired)
        self.specs: list[ToolSpec] = []
        self.names = {wire_name(spec.name): spec.name for spec in given}
        self.problems: list[str] = []
        self._shaped: dict[object, SharedList] = {}
        for spec in given:
            name = wire_name(spec.name)
            try:
                schema = _root(spec.parameters)
            except ValueError as error:
                self.problems.append(f"The tool {spec.name} is left out: its schema {error}.")
                continue
            description = spec.description
            if repaired.get(name) == "prose":
                description += f"\n\nIts arguments follow this JSON Schema: {json.dumps(schema)}"
                schema = {"type": "object", "properties": {}, "additionalProperties": True}
            if repaired.get(name) != "left out":
                self.specs.append(
                    ToolSpec(name, description, _all_required(schema) if dialect.lists_required else schema)
                )
        limit = dialect.max_tools
        if limit and len(self.specs) > limit:
            self.problems.append(
                f"This provider takes {limit} tools, so the last {len(self.specs) - limit} are left out."
            )
            del self.specs[limit:]

    def shaped(self, shape: Callable[[ToolSpec], Any]) -> SharedList:
        """Return each spec in a wire's shape. Every request with these tools gets the same list."""
        if shape not in self._shaped:
            self._shaped[shape] = SharedList(map(shape, self.specs))
        return self._shaped[shape]


def is_advanced(schema: Any, depth: int = 0) -> bool:
    """Return whether a schema has a keyword or a property's name that not every provider takes."""
    if not isinstance(schema, Mapping) or depth > _MAX_DEPTH:
        return False
    properties = schema.get("properties")
    named = properties if isinstance(properties, Mapping) else {}
    if any(keyword in schema for keyword in _ADVANCED) or not all(re.fullmatch(r"[\w.-]+", name) for name in named):
        return True
    return any(is_advanced(part, depth + 1) for part in (schema.get("items"), *named.values()))


def _all_required(schema: Any) -> Any:
    """Return the schema with a `required` list, if only an empty one, in each object."""
    if isinstance(schema, list):
        return [_all_required(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    changed = {key: value if key in _VALUES else _all_required(value) for key, value in schema.items()}
    if schema.get("type") == "object":
        changed["properties"] = {name: _all_required(part) for name, part in schema.get("properties", {}).items()}
        changed.setdefault("required", [])
    return changed


def _root(schema: Any) -> dict[str, Any]:
    if not isinstance(schema, Mapping):
        raise ValueError("is not an object")
    root: dict[str, Any] = _normal(schema, 0)
    kind = root.get("type", "object")
    if "object" not in (kind if isinstance(kind, list) else [kind]):
        raise ValueError(f"describes {kind} arguments, not an object")
    root |= {"type": "object", "properties": root.get("properties", {})}
    # No union may stand at the root, so it becomes one object that admits all of its branches.
    branches = [(key, branch) for key in _UNIONS for branch in root.pop(key, ())]
    for key, branch in [*branches, *([("allOf", {"$ref": root.pop("$ref")})] if "$ref" in root else [])]:
        branch = _followed(branch, root)
        for name, part in branch.get("properties", {}).items():
            held = root["properties"].setdefault(name, part)
            if key != "allOf" and part and held != part:
                root["properties"][name] = {"anyOf": [held, part]}
        if key == "allOf" and branch.get("required"):
            root["required"] = list(dict.fromkeys([*root.get("required", ()), *branch["required"]]))
    return root


def _followed(branch: Any, root: dict[str, Any]) -> dict[str, Any]:
    if isinstance(branch, dict) and "$ref" in branch:
        reference = str(branch["$ref"])
        branch = root
        for part in reference.split("/")[1:]:
            branch = branch.get(part) if isinstance(branch, dict) else None
        if not reference.startswith("#/") or branch is None:
            raise ValueError(f"refers to {reference}, which it does not hold")
    return branch if isinstance(branch, dict) else {}


def _normal(schema: Any, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise ValueError(f"is nested over {_MAX_DEPTH} deep")
    if isinstance(schema, str):  # a bare type name where a schema belongs
        schema = {"type": schema} if schema in ("string", "number", "integer", "boolean", "array", "object") else {}
    if not isinstance(schema, Mapping):
        return schema if isinstance(schema, bool) else {}
    normal = dict(schema)
    for key, value in schema.items():
        if key in ("properties", "$defs", "definitions", "patternProperties"):
            parts = value if isinstance(value, Mapping) else {}
            normal[key] = {name: _normal(part, depth + 1) for name, part in parts.items()}
        elif key in (*_UNIONS, "prefixItems"):
            normal[key] = [_normal(part, depth + 1) for part in (value if isinstance(value, list) else [value])]
        elif key in ("items", "additionalProperties"):
            normal[key] = _normal({"anyOf": value} if isinstance(value, list) and value else value, depth + 1)
        elif key == "required" and not isinstance(value, list | tuple):
            del normal[key]
    kinds = normal["type"] if isinstance(normal.get("type"), list) else [normal.get("type")]
    if "object" in kinds and "properties" not in normal:
        normal["properties"] = {}
        if depth:  # else llama.cpp's grammar would allow only `{}`
            normal.setdefault("additionalProperties", True)
    if "array" in kinds:
        normal.setdefault("items", {})
    return normal
