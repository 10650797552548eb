"""Importing one of the original's plugins, running its `register`, and making a plugin of ours from that."""

import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from hermes import HermesError, Profile
from hermes.plugins import AT_START
from hermes_compat import conversation, manifest, process
from hermes_compat.context import PluginContext
from hermes_compat.contributions import Contributions
from hermes_compat.discovery import MEMORY, MODELS, Source
from hermes_compat.events import hooks_for, plugin_of
from hermes_compat.events.dispatch import Events
from hermes_compat.guest import Guest

CHOSEN_BY = {
    "web": "web.backend",
    "browser": "browser.cloud_provider",
    "image": "image_gen.provider",
    "video": "video_gen.provider",
    "tts": "tts.provider",
    "stt": "stt.provider",
}
_registered_at_import: dict[str, dict[str, Any]] = {}  # a package is imported once, for however many profiles


def load(profile: Profile, source: Source) -> tuple[object, dict[str, list[str]]]:
    """Load a plugin, and return it with its names in each group. Nothing of one that fails is kept."""
    if problem := source.facts.get("problem"):
        raise HermesError(problem)
    name = source.facts["name"]
    folder_name = source.key.rpartition("/")[2]
    guest = Guest(profile, name)
    guest.roots = _repository_of(source.folder) if source.folder else []
    with process.children_to_stderr(), guest.entered():
        target, module = _import(source, guest)
        _register(guest, target, source, module)
        offers: dict[str, list[str]] = {MODELS: list(guest.models)} if guest.models else {}
        general = _has_offers(guest)
        if guest.memory is not None:
            # All else that it registers serves the provider, and is on with it.
            own = getattr(guest.memory, "name", "")
            guest.name = folder_name
            offers[MEMORY] = [folder_name]
            if isinstance(own, str) and own not in ("", folder_name):
                offers[MEMORY].append(own)
        elif general or not offers:
            offers[AT_START] = [name]
    if missing := ", ".join(dict.fromkeys(guest.unsupported)):
        if not general and AT_START in offers:
            raise HermesError(f"all that it uses is {missing}, which Hermes Kernel does not support.")
        profile.notify(f"The plugin {name} runs without {missing}, which Hermes Kernel does not support.")
    present = {*source.peers, *(info.name for info in profile.plugins.found.values() if info.on)}
    for warning in manifest.unmet(profile, source.facts, present):
        profile.notify(warning)
    if "offers" not in source.facts:
        _introduce(source, guest, module)

    def register_again() -> Guest:
        spare = Guest(profile, name)
        spare.roots = guest.roots
        with spare.entered():
            _register(spare, target, source, module)
        return spare

    return _as_plugin(guest, source, module, register_again), offers


def _introduce(source: Source, guest: Guest, module: ModuleType) -> None:
    """On its first load, which is at install, say what it will have to do without."""
    from hermes_compat.survey import survey

    package = module if source.folder else sys.modules[module.__name__.partition(".")[0]]
    found = survey(Path(getattr(package, "__path__", [package.__file__])[0]), guest.roots)
    source.facts = source.facts | {"tool_names": found.tool_names}
    if found.missing:
        guest.profile.notify(
            f"Parts of the plugin {guest.name} may not work, as Hermes Kernel lacks: {', '.join(found.missing)}."
        )
    for advice in (*manifest.ungranted(guest.profile, source.facts), *_unchosen(guest)):
        guest.profile.notify(advice)


def _unchosen(guest: Guest) -> Iterator[str]:
    """Yield, for each provider that is used only once the config names it, how to choose it."""
    offered = [(setting, name) for kind, setting in CHOSEN_BY.items() for name in guest.backends.get(kind, ())]
    for name in guest.backends.get("secrets", ()):
        if not guest.profile.config.get(("secrets", name)):
            yield f"To use the secret source {name}, run `hermes config set secrets.{name}.enabled true`."
    if guest.engine is not None:
        offered.append(("context.engine", guest.engine.name))
    for setting, name in offered:
        section = guest.profile.config.get(setting.partition(".")[0])
        if not isinstance(section, Mapping) or name not in section.values():  # `web` has three such settings
            yield f"To use the provider {name}, run `hermes config set {setting} {name}`."


def _as_plugin(guest: Guest, source: Source, module: ModuleType, register_again: Callable[[], Guest]) -> object:
    """Only the parts that it uses are imported."""
    more_tools = []
    events = Events(guest.name, guest.callbacks, guest.run, source.facts.get("tool_names", ()))
    events.side_question_token = partial(conversation.new_token, guest)
    hooks = hooks_for(events)
    if guest.memory is not None:
        from hermes_compat.memory import Memory

        memory = Memory(guest, lambda: register_again().memory or guest.memory, module)
        hooks += memory.hooks()
        more_tools.append(memory.tool_entries)
    if guest.engine is not None:
        from hermes_compat.engine import Engine

        engine = Engine(guest, lambda: register_again().engine or guest.engine)
        hooks += engine.hooks()
        more_tools.append(engine.tool_entries)
    if "web" in guest.backends:
        from hermes_compat.backends.web import Web

        hooks += Web(guest).hooks()
    if "image" in guest.backends:
        from hermes_compat.backends.images import Images

        hooks += Images(guest).hooks()
    if "video" in guest.backends:
        from hermes_compat.backends.videos import Videos

        hooks += Videos(guest).hooks()
    if "browser" in guest.backends:
        from hermes_compat.backends.browser import Browsers

        hooks.append(Browsers(guest).cloud_browsers)
    if guest.backends.keys() & {"tts", "stt"}:
        from hermes_compat.backends.speech import Speech

        hooks += Speech(guest).hooks()
    if "secrets" in guest.backends:
        from hermes_compat.backends.vaults import Vaults

        vaults = Vaults(guest)
        vaults.fetch()
        hooks += vaults.hooks()
    if guest.models:
        from hermes_compat.models import Models

        hooks += Models(guest).hooks()
    if guest.platforms:
        from hermes_compat.platforms import Platforms

        hooks.append(Platforms(guest).platforms)
    plugin = plugin_of(hooks + Contributions(guest, more_tools).hooks() if _adds_anything(guest) else [])
    if not source.facts["requires_env"]:
        keys = [[key for key in model.env_vars if not key.endswith("_URL")][:1] for model in guest.models.values()]
        vars(plugin)["requires_env"] = list(dict.fromkeys(key for first in keys for key in first))
    return plugin


def _repository_of(folder: str) -> list[Path]:
    """A plugin in a subfolder is installed as a link into a copy of its whole repository."""
    for parent in Path(folder).resolve().parents:
        if parent.parent.parent.name == ".folders":
            return [parent, parent / "src"]
    return []


def _import(source: Source, guest: Guest) -> tuple[Any, ModuleType]:
    if source.declared:
        point = source.declared.point
        process.guests[process.package_of(point.module)] = guest
        target = point.load()
        guest.models = dict(_registered_at_import.setdefault(point.module, guest.models))
        return target, sys.modules[point.module]
    file = Path(source.folder).resolve() / "__init__.py"
    package = process.MEMORY_PLUGINS if source.facts["seems"] == MEMORY else process.PLUGINS
    name = f"{package}." + re.sub(r"\W", "_", source.key.replace("/", "__"))
    spec = importlib.util.spec_from_file_location(name, file)
    if not file.is_file() or not spec or not spec.loader:
        raise HermesError(f"{source.folder} has no __init__.py.")
    vars(sys.modules.setdefault(package, ModuleType(package))).setdefault("__path__", [])
    for stale in [each for each in tuple(sys.modules) if each.startswith(f"{name}.")]:  # another profile's copy
        del sys.modules[stale]
    process.guests[name] = guest
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module, module


def _register(guest: Guest, target: Any, source: Source, module: ModuleType) -> None:
    keys = ("name", "version", "description", "requires_env", "requires_plugins", "capabilities", "config_schema")
    facts = {key: source.facts.get(key, "") for key in keys}
    path = str(Path(module.__file__ or "").parent)
    origin = "user" if source.folder else "entrypoint"
    described = SimpleNamespace(**facts, key=source.key, source=origin, path=path, kind="standalone")
    context = PluginContext(guest, described, source.peers)

    def called(function: Callable[..., Any]) -> Any:
        parameters = [*inspect.signature(function).parameters.values()][:1]
        if inspect.isclass(function):
            parameters = [p for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
        result = function(*[context for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)])
        return guest.call(lambda: result)  # awaits it, if need be

    made = called(target) if callable(target) and not _is_provider(target) else target
    register = getattr(made, "register", None) or getattr(made, "register_memory_provider", None)
    if callable(register) and not _is_provider(made) and (made is target or not _has_registered(guest)):
        made = called(register)
    elif made is target and not (inspect.ismodule(target) or _is_provider(target)):
        raise HermesError("its entry point is no module, function, class or provider.")
    if guest.memory is not None or guest.models:
        return
    if not _is_provider(made) and (not _has_registered(guest) or source.facts["seems"] == MEMORY):
        made = next((each for each in vars(module).values() if _is_own_provider(each)), None)
        if made is None and inspect.ismodule(target) and not callable(register):
            raise HermesError(_why_no_register(source))
        made = made() if inspect.isclass(made) else made
    if _is_provider(made) and hasattr(made, "env_vars"):
        guest.models |= dict.fromkeys((made.name, *made.aliases), made)
    elif _is_provider(made):
        guest.memory = made


def _why_no_register(source: Source) -> str:
    from hermes_compat.survey import SCREENS

    pages = [part for file, part in SCREENS.items() if source.folder and Path(source.folder, file).is_file()]
    if pages:
        return f"all that it has is {' and '.join(pages)}, which Hermes Kernel does not support."
    return "it has no register(ctx) function."


def _has_offers(guest: Guest) -> bool:
    commands = guest.slash_commands or guest.cli_commands
    providers = guest.platforms or guest.backends or guest.engine is not None
    return any((guest.tools, guest.callbacks, guest.skills, guest.sections, commands, providers))


def _adds_anything(guest: Guest) -> bool:
    return _has_offers(guest) or guest.memory is not None or bool(guest.models)


def _has_registered(guest: Guest) -> bool:
    return _has_offers(guest) or bool(guest.unsupported)


def _is_provider(thing: object) -> bool:
    """Return whether the object is a provider, going by its methods: real ones often have no base class."""
    marks = (("initialize", "get_tool_schemas"), ("env_vars", "build_extra_body"))
    is_instance = not inspect.isclass(thing) and not inspect.ismodule(thing)
    return is_instance and any(all(hasattr(thing, name) for name in names) for names in marks)


def _is_own_provider(thing: object) -> bool:
    if not inspect.isclass(thing):
        return _is_provider(thing)
    is_memory = hasattr(thing, "initialize") and hasattr(thing, "get_tool_schemas") and not inspect.isabstract(thing)
    return is_memory and not thing.__module__.startswith(__package__) and thing.__name__ != "MemoryProvider"
