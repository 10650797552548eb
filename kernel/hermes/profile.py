"""A profile: one home folder with its config, secrets and plugins. It is passed in; nothing is global."""

import asyncio
import os
import pkgutil
import re
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from attrs import evolve

from hermes.config import Config
from hermes.convert import did_you_mean
from hermes.entries import Reply
from hermes.errors import HermesError
from hermes.files import read_text
from hermes.hooks import describe, invoke, log, merged
from hermes.model import ModelChoice, Provider, Request
from hermes.plugins import Plugins
from hermes.secrets import Secrets
from hermes.store import Store

T = TypeVar("T")


def find_home(environ: Mapping[str, str], name: str | None = None) -> Path:
    """The home of the profile called `name`, or of the active one."""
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


class Profile:
    """Loads the home's plugins. Close it with `aclose`, or use it in `async with`.

    plugins: more plugins by name, asked before all others. safe_mode: built-in plugins only.
    notify: where warnings for the user go; by default the `hermes` logger.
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
        self.environ["HERMES_HOME"] = str(self.home)  # for `${HERMES_HOME}`, and for the programs that it starts
        named = self.home.parent.name == "profiles"
        self.name, self.root = (self.home.name, self.home.parent.parent) if named else ("default", self.home)
        self.notify = notify
        self.secrets = Secrets(self.home, self.environ, notify)
        self.config = Config(self.home / "config.yaml", self.secrets.get)
        self._live: dict[Any, Any] = {}
        self._built_with: dict[Any, dict[str, str | None]] = {}
        self._cleanup = AsyncExitStack()
        self._broken: HermesError | None = None
        try:
            disabled = self.config.section("plugins.disabled", list[str])
        except HermesError as error:  # `hermes config edit` must still start; `check` stops all else
            disabled, safe_mode, self._broken = [], True, error
        self.safe_mode = safe_mode
        self.plugins = Plugins(self, disabled, safe_mode)
        self.hooks = self.plugins.hooks
        self.plugins.start(plugins or {})

    def sections(self, present_only: bool = False) -> list[tuple[str, type]]:
        """The config sections that plugins declare. Several may each declare their part of one."""
        return [
            (key, pkgutil.resolve_name(kind) if isinstance(kind, str) else kind)
            for _, declared in self.hooks.declared("settings")
            for key, kind in declared.items()
            if not present_only or self.config.get(key, raw=True) is not None
        ]

    def check(self) -> None:
        """Raise an error that names file and line if the config or `.env` is broken."""
        if self._broken:
            raise self._broken
        self.secrets.file_values  # noqa: B018
        for key, kind in self.sections(present_only=True):
            self.config.section(key, kind)

    def reload(self) -> None:
        """Read the config and `.env` again, for a process that runs long. The plugins stay as they are."""
        self.secrets.reload()
        self.config.reload()

    def find(self, kind: type[T]) -> T | None:
        """The live object of this type, if a plugin that is on provides one."""
        if kind not in self._live and (factory := merged(self.hooks.declared("provides")).get(kind)):
            self._keep(kind, factory(self))
        return cast(T | None, self._live.get(kind))

    def get(self, kind: type[T]) -> T:
        if (found := self.find(kind)) is None:
            raise HermesError(f"No plugin that is on provides {kind.__name__}. Check plugins.disabled in the config.")
        return found

    async def store(self) -> Store:
        if Store not in self._live:
            name, offered = self.config.section("database.store", str), await self.hooks.named("stores", profile=self)
            if name not in offered:
                raise HermesError(
                    f"No plugin offers {f'the store {name!r}' if name else 'a session store'}."
                    f"{did_you_mean(name, offered)} Check database.store and plugins.disabled in {self.config.path}."
                )
            store = await self.hooks.chain("wrap_store", "store", profile=self, store=offered[name]())
            if Store in self._live:  # another task came first
                await store.aclose()
            else:
                self._keep(Store, store)
        return cast(Store, self._live[Store])

    async def choose_model(self, wanted: ModelChoice | None = None, task: str = "") -> ModelChoice:
        wanted = wanted or ModelChoice()
        chosen: ModelChoice = await self.hooks.first("choose_model", profile=self, wanted=wanted, task=task) or wanted
        if not chosen.provider:
            raise HermesError(f"No plugin chose a model provider. Check plugins.disabled in {self.config.path}.")
        return chosen

    async def provider(self, choice: ModelChoice) -> Provider:
        key = (choice.provider, choice.model, repr(choice.settings))
        if any(self.secrets.get(name) != value for name, value in self._built_with.get(key, {}).items()):
            self._live.pop(key, None)  # a key was replaced; requests under way keep the old provider
        if key not in self._live:
            self.plugins.load("hermes.providers", choice.provider)
            offered = await self.hooks.named("providers", profile=self)
            if choice.provider not in offered:
                hint = did_you_mean(choice.provider, [*offered, *self.plugins.names("hermes.providers")])
                raise HermesError(
                    f"No plugin offers the provider {choice.provider!r}.{hint} Check --provider or model.provider."
                )
            built = await invoke(offered[choice.provider], choice)
            if key not in self._live:
                self._keep(key, built)
                self._built_with[key] = {name: self.secrets.get(name) for name in [*self.secrets.asked_for]}
        return cast(Provider, self._live[key])

    async def ask(self, request: Request) -> Reply:
        """Send a request through the wrappers to its provider."""

        async def send(request: Request) -> Reply:
            choice = request.model
            try:
                reply = await (await self.provider(choice)).reply(request)
            except HermesError:
                raise
            except Exception as error:
                log.debug("Provider %s failed", choice.provider, exc_info=error)
                raise HermesError(f"The provider {choice.provider} failed: {describe(error)}") from error
            return evolve(reply, provider=reply.provider or choice.provider, model=reply.model or choice.model)

        hooks = request.session.hooks if request.session else self.hooks
        return cast(Reply, await hooks.wrap("wrap_request", "request", send, profile=self, request=request))

    def run(self, work: Awaitable[T]) -> T:
        """For a command: run `work` on a new event loop, then close the profile."""

        async def main() -> T:
            async with self:
                return await work

        return asyncio.run(main())

    def _keep(self, key: object, live: object) -> None:
        self._live[key] = live
        if close := getattr(live, "aclose", None):
            self._cleanup.push_async_callback(close)

    async def aclose(self) -> None:
        await self._cleanup.aclose()
        self._live.clear()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
