"""Read from the source, so that the page is the same with any Python and any extras."""

import ast
import re
from functools import cache
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[2]
SOURCES = [ROOT / name for name in ("kernel", "plugins", "providers", "memory_providers")]
LINE_LENGTH = 100
EXPORTED = ""  # all that the module's `__all__` lists

# The public Python names. Add one only when a plugin or a program needs it: none can be taken back.
PUBLIC = {
    "hermes": EXPORTED,
    "hermes.calls": "abandoned",
    "hermes.cli": "UserPath for_profile format_table main printable say warn",
    "hermes.config": "Config Draft InvalidConfig Problem expand",
    "hermes.convert": "BOOLEANS Invalid KeyPath Spelled bare did_you_mean dotted from_stored from_typed plain",
    "hermes.effects": "Effect GUARD_SECTION LETS_IN LOOSENS RESTRICTS RESTRICTS_TO RUNS_PROGRAM SENDS_DATA",
    "hermes.entries": "KINDS decode_entry encode_entry",
    "hermes.files": "MAX_TEXT_BYTES bundled is_settled locked open_atomic read_text take_lock write_atomic",
    "hermes.history": "opens_turn",
    "hermes.hooks": "Hooks describe describe_with_line invoke log merged",
    "hermes.options": "RequestOptions read_options",
    "hermes.plugins": "AT_START DISTRIBUTION Declared ON_DEMAND PluginInfo Plugins Timeouts",
    "hermes.profile": "Verbatim find_home",
    "hermes.questions": "APPROVING INDEX open_questions",
    "hermes.recognising": "is_default is_path is_stand_in looks_random secrets_in",
    "hermes.schema": "check_arguments object_schema read_docstring schema_of",
    "hermes.secrets": "MASK Secrets is_private is_secret is_secret_name",
    "hermes.setup": "offered_tools",
    "hermes.store": "read_state read_states readable retry_on_conflict update_state",
    "hermes.yamledit": "REMOVE edit_yaml",
    "hermes.yamlfile": "compose load_yaml",
    "hermes.testing": EXPORTED,
    "hermes.testing.fixtures": "endpoint home model open_session",
    "hermes.testing.memory_contract": "MemoryProviderContract",
    "hermes.testing.provider_contract": "ProviderContract",
    "hermes.testing.store_contract": "StoreContract",
    "hermes_builtins.chats.contract": "PlatformContract Service",
    "hermes_builtins.terminal.contract": "BackendContract",
    "hermes_sdk": EXPORTED,
    "batch_runner": EXPORTED,
    "hermes_state": EXPORTED,
    "hermes_state_postgres": EXPORTED,
    "mini_swe_runner": EXPORTED,
    "run_agent": EXPORTED,
    "trajectory_compressor": EXPORTED,
}
# A plugin's api.py and each library name theirs in `__all__`.
for _folder in SOURCES[1:]:
    for _path in sorted(_folder.rglob("*.py")):
        _module = ".".join(_path.relative_to(_folder).with_suffix("").parts).removesuffix(".__init__")
        if (_module.endswith(".api") or ".lib." in _module) and "\n__all__ = " in _path.read_text():
            PUBLIC[_module] = EXPORTED
# Members that one of our modules calls in another, and that are no part of the promise.
MACHINERY = {
    "hermes.History": "reply_is_last started",
    "hermes.Session": "__init__ asking",
    "hermes.config.Config": "__init__ asked_for expand_again",
    "hermes.config.InvalidConfig": "__init__",
    "hermes.secrets.Secrets": "already_masked before_change files",
    "hermes.hooks.Hooks": "__init__ limits over own_only",
    "hermes.plugins.Plugins": "__init__ hooks over services stamped start",
    "hermes_builtins.usage.api.Spent": "as_reply",
    "hermes_sdk.Agent": "slug",
    "hermes_sdk.FunctionTool": "check run",
    "hermes_sdk.Handoff": "shape",
    "hermes_sdk.Result": "__init__",
    "hermes_sdk.Run": "__init__",
    "hermes_sdk.RunError": "__init__",
    "hermes_sdk.Runtime": "borrowed",
    "hermes_state.SessionDB": "lend open_store",
    "hermes_state.StoreSessionDB": "lend",
    "hermes_state_postgres.SessionDB": "lend open_store",
}


@cache
def _modules():
    loader = griffe.GriffeLoader(search_paths=SOURCES, allow_inspection=False)
    for package in sorted({name.partition(".")[0] for name in PUBLIC}):
        loader.load(package)
    return loader.modules_collection


@cache
def names_of(module):
    return PUBLIC[module].split() or sorted(_modules()[module].exports)


def public_objects():
    """Each public class, function, method and property, by its full name. A contract's methods are its tests."""
    for module in PUBLIC:
        for name in names_of(module):
            thing = _modules()[module][name]
            thing = thing.final_target if thing.is_alias else thing
            if thing.is_class or thing.is_function:
                yield f"{module}.{name}", thing
            hidden = MACHINERY.get(f"{module}.{name}", "").split()
            for own, member in thing.members.items() if thing.is_class and not name.endswith("Contract") else ():
                if (
                    own[0] != "_"
                    and own not in hidden
                    and not member.is_alias
                    and (member.is_function or "property" in member.labels)
                ):
                    yield f"{module}.{name}.{own}", member


def lines(_):
    yield "Python API"
    yield "[Hooks](../hooks.md) have a page of their own."
    for module in PUBLIC:
        yield f"\n## {module}"
        if docstring := _modules()[module].docstring:
            yield f"\n{docstring.lines[0]}"
        things = {name: _resolved(_modules()[module][name]) for name in names_of(module)}
        values = {name: thing for name, thing in things.items() if not (thing.is_class or thing.is_function)}
        if values:
            yield from _code(line for name, value in values.items() for line in _attribute(value, name))
        for name, thing in things.items():
            if thing.is_class:
                yield f"\n### {name}"
                yield from _code(_class(thing, name, MACHINERY.get(f"{module}.{name}", "").split()))
            elif thing.is_function:
                yield f"\n### {name}"
                yield from _code(_function(thing, name))


def _resolved(thing):
    return thing.final_target if thing.is_alias else thing


def _code(lines):
    return ["\n```pyi", *lines, "```"]


def _indented(lines):
    return [f"    {line}".rstrip() for line in lines]


def _docstring(thing):
    if not thing.docstring:
        return []
    text = thing.docstring.value
    return (f'"""{text}\n"""' if "\n" in text else f'"""{text}"""').splitlines()


def _class(cls, name, hidden):
    yield f"class {name}:"
    yield from _indented(_docstring(cls))
    if name.endswith("Contract"):  # to be subclassed, and its methods are tests
        return
    members = {own: _resolved(member) for own, member in cls.all_members.items()}
    fields = [member for member in members.values() if member.is_attribute and _is_field(member)]
    for field in fields:
        if "__init__" not in hidden:
            yield from _indented([_typed(field.name.lstrip("_"), field.annotation, _default_of(field))])
        elif not field.name.startswith("_"):
            yield from _indented([_typed(field.name, field.annotation)])

    methods = {own: member for own, member in members.items() if member.is_function}
    attributes = {*members, *_set_on_self(cls)} - {*methods, *hidden, *(field.name for field in fields)}
    for own in sorted(own for own in attributes if not own.startswith("_")):
        yield from _indented(_attribute(members[own], own) if own in members else [own])
    for own, method in methods.items():
        if own not in hidden and (own == "__init__" or not own.startswith("_")):
            yield ""
            yield from _indented(_function(method, own))


def _attribute(attribute, name):
    """A constant, a property, or an attribute that is no argument of the constructor."""
    if "property" in attribute.labels:
        yield "@property"
        yield f"def {name}(self) -> {attribute.annotation}:"
        yield from _indented(_docstring(attribute) or ["..."])
    else:
        yield _typed(name, getattr(attribute, "annotation", None))


def _set_on_self(cls):
    """griffe passes over `self.a, self.b = ...`."""
    for node in ast.walk(ast.parse(cls.source)):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node.attr


def _is_field(member):
    owner = member.parent
    is_record = owner.decorators or "NamedTuple" in map(str, owner.bases)
    return is_record and "__init__" not in owner.members and member.annotation and "property" not in member.labels


def _default_of(field):
    value = str(field.value or "")
    if not value.startswith(("field(", "Factory(")):
        return value
    return "..." if re.search(r"default=|factory=|^Factory", value) else ""


def _typed(name, annotation, default=None):
    text = f"{name}: {annotation}" if annotation else name
    return f"{text} = {default}" if default else text


def _function(function, name):
    yield from (f"@{label}" for label in ("classmethod", "staticmethod") if label in function.labels)
    start = f"async def {name}(" if "async" in function.labels else f"def {name}("
    end = f") -> {function.returns}:" if function.returns else "):"
    parameters = list(_parameters(function))
    if len(one_line := f"{start}{', '.join(parameters)}{end}") <= LINE_LENGTH:
        yield one_line
    else:
        yield from (start, *_indented(f"{each}," for each in parameters), end)
    yield from _indented(_docstring(function) or ["..."])


def _parameters(function):
    kinds = griffe.ParameterKind
    has_star = False
    for each in function.parameters:
        if each.name.startswith("_"):
            continue
        if each.kind is kinds.keyword_only and not has_star:
            yield "*"
        has_star |= each.kind in (kinds.keyword_only, kinds.var_positional)
        if stars := {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(each.kind):
            yield _typed(stars + each.name, each.annotation)
        else:
            yield _typed(each.name, each.annotation, each.default)
