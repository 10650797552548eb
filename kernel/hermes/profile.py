"""A profile: one home folder with its config, secrets and plugins. It is passed in; nothing is global."""

import asyncio
import copy
import json
import os
import re
import sys
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from hermes.config import Config, InvalidConfig, Problem
from hermes.convert import bare, did_you_mean
from hermes.entries import Reply, ToolSpec
from hermes.errors import HermesError
from hermes.files import read_text, stamp_of
from hermes.hooks import close_quietly, log
from hermes.model import ModelChoice, ModelInfo, Provider, Request
from hermes.plugins import DISTRIBUTION, Plugins
from hermes.providers import Providers
from hermes.recognising import secrets_in
from hermes.redaction import MaskedStore
from hermes.secrets import Secrets
from hermes.store import Store
from hermes.threads import end_idle_threads
from hermes.timeouts import cancel_other_tasks, pause_timeout, task_name

T = TypeVar("T")


def find_home(environ: Mapping[str, str], name: str | None = None) -> Path:
    """Return the home folder of the profile called `name`, or of the active one.

    Raises `HermesError` if there is no such profile.
    """
    default = Path(environ.get("LOCALAPPDATA", "~/AppData/Local"), "hermes") if sys.platform == "win32" else "~/.hermes"
    home = Path(environ.get("HERMES_HOME") or default).expanduser().absolute()
    if home.parent.name == "profiles" and not name:
        return home
    root = home.parent.parent if home.parent.name == "profiles" else home
    name = (name or read_text(root / "active_profile")).strip().lower()
    if name in ("", "default"):
        return root
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name) or not (root / "profiles" / name).is_dir():
        known = ["default", *sorted(path.name for path in root.glob("profiles/*/"))]
        raise HermesError(f"There is no profile {name!r} in {root}. Choose one with -p: {', '.join(known)}.")
    return root / "profiles" / name


class Verbatim(str):
    """A notice to show as it is, since it may quote a user or a model. `for_profile` changes no command in it."""


class Profile:
    """One home folder, with its config, secrets and plugins. Close it with `aclose`, or use it in `async with`.

    Args:
        home: The folder. The default is what `find_home` gives.
        plugins: More plugins by name, which are asked before all others.
        safe_mode: Load only the built-in plugins.
        environ: The variables to use in place of `os.environ`.
        notify: Where warnings for the user go. The default is the `hermes` logger.

    Attributes:
        revision: How often the config and the secrets have been read again.
    """

    def __init__(
        self,
        home: Path | None = None,
        *,
        plugins: Mapping[str, object] | None = None,
        safe_mode: bool = False,
        environ: Mapping[str, str] | None = None,
        notify: Callable[[str], None] = log.warning,
    ) -> None:
        self.environ = dict(os.environ if environ is None else environ)
        self.home = home or find_home(self.environ)
        self._inherited_home = self.environ.get("HERMES_HOME", "")
        self.environ["HERMES_HOME"] = str(self.home)  # for `${HERMES_HOME}`, and for the programs that it starts
        named = self.home.parent.name == "profiles"
        self.name, self.root = (self.home.name, self.home.parent.parent) if named else ("default", self.home)
        self.secrets = Secrets(self.home, self.environ, notify)
        self.notify = notify
        self.config = Config(self.home / "config.yaml", self.secrets.get, self.problems)
        self.secrets.before_change = self._refuse_breaking_variable
        self.revision = 0
        self._stamps = self._file_stamps()
        self._live: dict[Any, Any] = {}
        self._closable: list[Any] = []
        self._opening_store = asyncio.Lock()
        self._providers = Providers(self, self._closable.append)
        self._broken: HermesError | None = None
        self._checked_at: object = None
        self._last_offered: tuple[ToolSpec, ...] = ()
        self.asked_for_safe_mode = safe_mode
        try:
            disabled = self.config.section("plugins.disabled", list[str])
        except HermesError as error:  # `hermes config edit` must still start; `check` stops all else
            disabled, safe_mode, self._broken = [], True, error
        self.safe_mode = safe_mode
        self.plugins = Plugins(self, disabled, safe_mode)
        self.hooks = self.plugins.hooks
        self.plugins.start(plugins or {})

    @property
    def command(self) -> str:
        """How a command that acts on this profile begins, for advice that the user will paste.

        It is `hermes -p NAME`, or `hermes` alone for the default profile while no other is the active one.
        In a process that was started as `hermes-kernel`, it has that name, since `hermes` may be the original.
        """
        program = DISTRIBUTION if sys.argv and Path(sys.argv[0]).stem == DISTRIBUTION else "hermes"
        if self.name != "default" or Path(self._inherited_home).parent.name == "profiles":
            return f"{program} -p {self.name}"
        try:
            is_active = read_text(self.root / "active_profile").strip().lower() in ("", "default")
        except (HermesError, OSError):  # a plain `hermes` would stop at that file
            is_active = False
        return program if is_active else f"{program} -p default"

    @property
    def notify(self) -> Callable[[str], None]:
        """The function that tells the user one line.

        A frontend may set another function, which gets the line with secrets masked.
        """
        return self._notify

    @notify.setter
    def notify(self, show: Callable[[str], None]) -> None:
        def show_masked(text: str) -> None:
            masked = self.secrets.mask_output(str(text))
            show(Verbatim(masked) if isinstance(text, Verbatim) else masked)

        self._notify = show_masked

    def sections(self, present_only: bool = False) -> list[tuple[str, type]]:
        """Return the declared config sections, as keys with their types. Several plugins may declare the same key."""
        sections = []
        for plugin, declared in self.hooks.declared("settings"):
            for key, kind in declared.items():
                if present_only and self.config.get(key, raw=True) is None:
                    continue
                try:
                    sections.append((key, bare(self.hooks.resolve(plugin, kind))))
                except HermesError as error:
                    self.notify(str(error))
        return sections

    def check(self) -> None:
        """Raise a `HermesError` that names the file and line if the config or `.env` is broken."""
        self._check_settings()
        self._ask_check_start()

    def _check_for_a_session(self) -> None:
        """Refresh and check. Settings that have passed, with the same plugins, are not gone through again."""
        self.refresh()
        state = self.revision, self.hooks.impls("settings")
        if state != self._checked_at:
            self._check_settings()
            self._checked_at = state
        self._ask_check_start()

    def _check_settings(self) -> None:
        if self._broken:
            raise self._broken
        self.secrets.file_values  # noqa: B018
        for password in secrets_in("", json.dumps(self.config.get(raw=True), ensure_ascii=False, default=str)):
            self.secrets.protect(password)
        for key, kind in self.sections(present_only=True):
            self.config.section(key, kind)

    def _ask_check_start(self) -> None:
        answers = self.hooks.declared("check_start", profile=self)
        problems = [Problem(*each) for _, found in answers for each in found]
        if problems:
            raise InvalidConfig(self.config, problems)

    def problems(self, config: Config | None = None) -> list[Problem]:
        """Return all that is wrong in the config, or in a draft of it: wrong types, then what plugins' checks find."""
        candidate = copy.copy(self)
        candidate.config = config or self.config
        found: list[Problem] = []
        for key, kind in candidate.sections(present_only=True):
            try:
                candidate.config.section(key, kind)
            except InvalidConfig as error:
                found += error.problems
        for impl in (*self.hooks.impls("check_start"), *self.hooks.impls("check_config")):
            try:
                found += [Problem(*each) for each in self.hooks.call_now(impl, profile=candidate) or ()]
            except InvalidConfig as error:
                found += error.problems
            except HermesError as error:  # without its line, which another change may shift
                found.append(Problem((), re.sub(rf"{re.escape(str(self.config.path))}, line \d+: ", "", str(error))))
        return list(dict.fromkeys(found))

    def _refuse_breaking_variable(self, name: str, value: str | None) -> None:
        try:
            is_used = name in str(self.config.get(raw=True))
        except HermesError:  # a key can be stored while the config cannot be parsed
            return
        if is_used:
            value = value or self.environ.get(name)
            changed = Config(self.config.path, lambda asked: value if asked == name else self.secrets.get(asked))
            self.config.refuse_new_problems(self.config, changed)

    def reload(self) -> None:
        """Read the config and `.env` again, for a process that runs long. The plugins stay as they are."""
        self._stamps = self._file_stamps()
        self.secrets.reload()
        self.config.reload()
        self.revision += 1

    def refresh(self) -> None:
        """Reload if the config or a secret was changed on disk. A config that is now broken is not taken up."""
        stamps = self._file_stamps()
        if stamps == self._stamps:
            return
        self._stamps = stamps
        self.secrets.reload()
        self.revision += 1
        candidate = copy.copy(self)
        candidate.config, candidate._broken = Config(self.config.path, self.secrets.get), None
        try:
            candidate.check()
        except HermesError as error:
            self.notify(f"{error} Until then, the earlier settings stay in force.")
            self.config.expand_again()
        else:
            self.config._take_up(candidate.config)

    def _file_stamps(self) -> list[tuple[int, int, int] | None]:
        return [stamp_of(path) for path in (self.config.path, *self.secrets.files)]

    def find(self, kind: type[T]) -> T | None:
        """Return the service of this type, or None if no plugin that is on provides one. It is built on first use."""
        if kind not in self._live:
            name = f"{kind.__module__}:{kind.__qualname__}"
            for plugin, offered in self.plugins.services:
                if factory := offered.get(kind) or offered.get(name):
                    self._keep(kind, self.hooks.resolve(plugin, factory)(self))
                    break
        return cast(T | None, self._live.get(kind))

    def get(self, kind: type[T]) -> T:
        """Return the service of this type. Raises `HermesError` if no plugin that is on provides one."""
        found = self.find(kind)
        if found is None:
            off = ", ".join(sorted(self.plugins.disabled)) or "none"
            raise HermesError(
                f"No plugin that is on provides {kind.__name__}. These are off: {off}. "
                "Turn one on with `hermes plugins enable NAME`."
            )
        return found

    async def store(self) -> Store:
        """Return the store that `database.store` names, opened on first use. Raises `HermesError` if it cannot be."""
        if Store not in self._live:
            async with self._opening_store:
                if Store not in self._live:
                    self._keep(Store, await self._open_store())
        return cast(Store, self._live[Store])

    async def _open_store(self) -> Store:
        name, offered = self.config.section("database.store", str), await self.hooks.named("stores", profile=self)
        if name not in offered:
            raise HermesError(
                f"No plugin offers {f'the store {name!r}' if name else 'a session store'}."
                f"{did_you_mean(name, offered)} Check database.store and plugins.disabled in {self.config.path}."
            )
        store = MaskedStore(self.secrets, offered[name]())
        return cast(Store, await self.hooks.chain("wrap_store", "store", profile=self, store=store))

    async def choose_model(self, wanted: ModelChoice | None = None, task: str = "") -> ModelChoice:
        """Complete a choice of model from the config and the keys. `task` names a side job, which may have its own.

        Raises `HermesError` if no provider can be chosen.
        """
        wanted = wanted or ModelChoice()
        chosen: ModelChoice = await self.hooks.first("choose_model", profile=self, wanted=wanted, task=task) or wanted
        if not chosen.provider:
            raise HermesError(f"No plugin chose a model provider. Check plugins.disabled in {self.config.path}.")
        return chosen

    async def provider(self, choice: ModelChoice) -> Provider:
        """Return the provider for this choice. It is built anew when a key or a setting that it read has changed."""
        return (await self._providers.get(choice)).provider

    async def model_info(self, choice: ModelChoice) -> ModelInfo:
        """Return what the provider knows of this model, such as its context window."""
        return await self._providers.info(choice)

    async def ask(self, request: Request) -> Reply:
        """Send a request through the wrappers to its provider, and return the reply. Raises `ProviderError`."""
        hooks = request.session.hooks if request.session else self.hooks
        with pause_timeout():
            reply = await hooks.wrap("wrap_request", "request", self._providers.send, profile=self, request=request)
        return cast(Reply, reply)

    def run(self, work: Awaitable[T]) -> T:
        """Run `work` on a new event loop, close the profile, and return the result. Commands use this."""
        stubborn: set[asyncio.Task[Any]] = set()

        async def main() -> T:
            try:
                async with self:
                    return await work
            finally:
                stubborn.update(await cancel_other_tasks())

        runner = asyncio.Runner()
        try:
            return runner.run(main())
        finally:
            if stubborn:  # closing the runner would wait for them for ever
                self.notify(f"Left behind, as they did not stop: {', '.join(map(task_name, stubborn))}.")
            else:
                runner.close()

    def _keep(self, key: object, live: object) -> None:
        self._live[key] = live
        self._closable.append(live)

    async def aclose(self) -> None:
        """Close the store, the providers and the services. The profile opens them again if it is used again."""
        while self._closable:
            await close_quietly(self._closable.pop(), self.notify)
        self._live.clear()
        end_idle_threads()
        # A command may use the profile again, on another event loop.
        self._opening_store = asyncio.Lock()
        self._providers = Providers(self, self._closable.append)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
