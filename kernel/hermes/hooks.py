"""Calling hooks. pluggy validates and orders them, but cannot await, so the walk is ours."""

import asyncio
import logging
import math
import pkgutil
import sys
import time
import traceback
from collections.abc import Awaitable, Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from types import GeneratorType
from typing import Any, NamedTuple

import pluggy

from hermes.errors import HermesError, Waiting
from hermes.timeouts import Overdue, invoke_now, is_async, pause_timeout, run_isolated
from hermes.timeouts import invoke as invoke

log = logging.getLogger("hermes")

MOST_ITEMS = 100_000  # from a hook that yields, which may never end
SKIP_SECONDS = 600  # for a hook that may be skipped and has hung: it would hold up every step
CLOSING_SECONDS = 30
# To pass over a wrong result of these would lift a guard, or leave nothing to go on with.
_STRICT = ("judge_call", "rewrite_call", "filter_tools", "wrap_call", "wrap_request", "wrap_command", "restrict_spawn")


class Limits(NamedTuple):
    """The seconds that a plugin's code may go without a sign of life. `slow` is for work that takes long by nature."""

    hook: float = math.inf
    slow: float = math.inf


NO_LIMITS = Limits()


class TooSlow(HermesError):
    pass


def describe(error: BaseException) -> str:
    """Return an error as one message for the user. All but a `HermesError` are named by their type."""
    try:
        text = str(error)
    except Exception:  # its `__str__` is faulty too
        return type(error).__name__
    return text if isinstance(error, HermesError) else f"{type(error).__name__}: {text}".rstrip(": ")


def describe_with_line(error: BaseException, callers: Container[str] = ()) -> str:
    """Like `describe`, with the last file and line of the plugin's own package. `callers` are packages to pass over."""
    own = place = ""
    for frame, line in traceback.walk_tb(None if isinstance(error, HermesError) else error.__traceback__):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        is_caller = package in sys.stdlib_module_names or package in ("hermes", "pluggy", "stevedore")
        if not is_caller and package not in callers and own in ("", package):
            own = package
            place = f" ({frame.f_code.co_filename}, line {line})"
    return describe(error) + place


async def close_quietly(live: object, report: Callable[[str], None]) -> None:
    """Await an object's `aclose`, if it has one. A failure is reported, so that the others are still closed."""
    name = f"{type(live).__module__}.{type(live).__name__}"
    try:
        if close := getattr(live, "aclose", None):
            await run_isolated(CLOSING_SECONDS, close)
    except Overdue:
        report(f"{name} took over {CLOSING_SECONDS} s to close.")
    except Exception as error:
        log.debug("Closing %s failed", name, exc_info=error)
        report(f"{name} failed to close: {describe(error)}")


class Manager(pluggy.PluginManager):
    """pluggy's manager, which also keeps each hook's implementations in calling order."""

    def __init__(self) -> None:
        super().__init__("hermes")
        self._ordered: dict[str, list[pluggy.HookImpl]] = {}

    def register(self, plugin: object, name: str | None = None) -> str | None:
        try:
            return super().register(plugin, name)
        finally:
            self._ordered.clear()

    def unregister(self, plugin: object = None, name: str | None = None) -> Any:
        try:
            return super().unregister(plugin, name)
        finally:
            self._ordered.clear()

    def impls(self, hook: str) -> Sequence[pluggy.HookImpl]:
        caller = getattr(self.hook, hook, None)
        if caller is None:
            return ()
        if hook not in self._ordered:
            newest_first = caller.get_hookimpls()[::-1]
            self._ordered[hook] = sorted(newest_first, key=_position)
        return self._ordered[hook]


def _position(impl: pluggy.HookImpl) -> int:
    return impl.trylast - impl.tryfirst


class Hooks:
    """The hooks of a profile or a session. Plugins call their own hook specs through it too.

    `limits_of` takes a plugin's name. It gives None for a built-in plugin, whose results and waits are tested.
    """

    def __init__(
        self,
        managers: list[Manager],
        report: Callable[[str], None],
        limits_of: Callable[[str], Limits | None] = lambda _: None,
    ) -> None:
        self._managers = managers
        self._report = report
        self._limits_of = limits_of
        self._skipped_until: dict[pluggy.HookImpl, float] = {}
        self.on_crash: Callable[[str], object] = lambda text: None
        self.own_only: Callable[[], Container[str]] = tuple  # the hooks for which the profile's plugins are left out

    def over(self, manager: Manager | None, report: Callable[[str], None]) -> "Hooks":
        if manager:
            laid = Hooks([manager, *self._managers], report, partial(self._limits_under, manager))
        else:
            laid = Hooks(self._managers, report, self._limits_of)
        laid.own_only = self.own_only
        laid.on_crash = self.on_crash
        laid._skipped_until = self._skipped_until
        return laid

    def _limits_under(self, manager: Manager, plugin: str) -> Limits | None:
        # A session's own plugins belong to its frontend or program, which sets what limits it wants.
        return NO_LIMITS if manager.has_plugin(plugin) else self._limits_of(plugin)

    def limits(self, plugin: str) -> Limits | None:
        """Return a plugin's time limits, or None for a built-in one."""
        return self._limits_of(plugin)

    def impls(self, hook: str) -> list[pluggy.HookImpl]:
        """Return a hook's implementations, in calling order."""
        managers = self._managers[:-1] if hook in self.own_only() else self._managers
        found: list[pluggy.HookImpl] = []
        for manager in managers:
            more = manager.impls(hook)
            found = sorted([*found, *more], key=_position) if found else list(more)
        return found

    def declared(self, hook: str, **kwargs: Any) -> list[tuple[str, Any]]:
        """Call a hook of plain functions, and return each plugin's name and answer. A failure is reported."""
        answers = []
        for impl in self.impls(hook):
            try:
                answers.append((impl.plugin_name, None if self._is_skipped(impl) else self.call_now(impl, **kwargs)))
            except HermesError as error:
                self._skip(impl, error)
        return [(plugin, answer) for plugin, answer in answers if answer is not None]

    def call_now(self, impl: pluggy.HookImpl, **kwargs: Any) -> Any:
        """Call a hook that is a plain function, as `call` does, but on this thread."""
        arguments = _arguments(impl, kwargs)
        is_checked = self.limits(impl.plugin_name) is not None
        hook = _hook_of(impl) if is_checked else impl.function.__name__
        answer = self.run_now(impl.plugin_name, hook, lambda: _listed(impl.function(*arguments)))
        return self._checked(impl, answer) if is_checked else answer

    def run_now(
        self, plugin: str, doing: str, function: Callable[[], Any], expected: type[Exception] = HermesError
    ) -> Any:
        """Run a plugin's plain function on this thread. A hang, or an error that is not `expected`, names it."""
        seconds = (self.limits(plugin) or NO_LIMITS).hook
        try:
            return invoke_now(seconds, function)
        except (HermesError, expected):
            raise
        except Overdue:
            raise too_slow(f"Plugin {plugin}", doing, seconds) from None
        except Exception as error:
            raise HermesError(self.crashed(plugin, doing, error)) from error

    async def run(self, plugin: str, doing: str, function: Callable[..., Any], *args: Any) -> Any:
        """Await a function that a plugin has offered, for as long as one of its tools may take."""
        seconds = (self.limits(plugin) or NO_LIMITS).slow
        try:
            return await (invoke(function, *args) if seconds == math.inf else run_isolated(seconds, function, *args))
        except Overdue:
            raise too_slow(f"Plugin {plugin}", doing, seconds) from None
        except Exception as error:
            self.crashed(plugin, doing, error)
            raise

    def crashed(self, plugin: str, doing: str, error: BaseException, callers: Container[str] = ()) -> str:
        """Tell `plugin_crashed` of an error that is no `HermesError`, and return a message for the user."""
        log.debug("Plugin %s failed in %s", plugin, doing, exc_info=error)
        reason = describe_with_line(error, callers)
        if not isinstance(error, HermesError | Waiting) and doing != "plugin_crashed":
            place = reason.removeprefix(describe(error))
            self.on_crash(f"Plugin {plugin} failed in {doing}: {type(error).__name__}{place}")
        return f"Plugin {plugin} failed in {doing}: {reason}"

    def resolve(self, plugin: str, offered: object) -> Any:
        """Return what a plugin has offered, and import it if it is a "module:name"."""
        if not isinstance(offered, str):
            return offered
        return self.run_now(plugin, f"loading {offered}", lambda: pkgutil.resolve_name(offered))

    async def call(self, impl: pluggy.HookImpl, **kwargs: Any) -> Any:
        """Call one implementation. A crash, a hang or a wrong result is blamed on its plugin, by name."""
        return await self._call(impl, _arguments(impl, kwargs))

    async def _call(self, impl: pluggy.HookImpl, arguments: list[Any]) -> Any:
        limits = self._limits_of(impl.plugin_name)
        seconds = 0.0
        try:
            if limits is None:
                answer = await invoke(impl.function, *arguments)
                return await invoke(_listed, answer) if isinstance(answer, GeneratorType) else answer
            seconds = limits.slow if self._is_slow(_hook_of(impl)) else limits.hook
            return self._checked(impl, await run_isolated(seconds, _answer, impl.function, arguments))
        except (HermesError, Waiting):
            raise
        except Overdue:
            raise too_slow(f"Plugin {impl.plugin_name}", _hook_of(impl), seconds) from None
        except Exception as error:
            raise HermesError(self.crashed(impl.plugin_name, _hook_of(impl), error)) from error

    async def collect(self, hook: str, deadline: float | None = None, **kwargs: Any) -> list[tuple[str, Any]]:
        """Ask every plugin, and return each one's name and answer, unless that is None.

        One that fails is reported and skipped. With a `deadline` in seconds they run side by side, and a late one
        is skipped too.
        """
        impls = self.impls(hook)
        if deadline:
            answers = await asyncio.gather(*(self._try_within(deadline, impl, kwargs) for impl in impls))
        else:
            answers = [await self._try(impl, kwargs) for impl in impls]
        return [(impl.plugin_name, answer) for impl, answer in zip(impls, answers, strict=True) if answer is not None]

    async def named(self, hook: str, **kwargs: Any) -> dict[str, Any]:
        """Ask every plugin for a map, and merge them. The first of a name wins."""
        return merged(await self.collect(hook, **kwargs))

    def named_now(self, hook: str, **kwargs: Any) -> dict[str, Any]:
        """Do what `named` does, from a plain function such as `check_config`.

        The hooks get an event loop of their own.
        """
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, self.named(hook, **kwargs)).result()

    async def first(self, hook: str, *, pass_on_errors: bool = False, **kwargs: Any) -> Any:
        """Ask the plugins in order, and return the first answer that is not None.

        A plugin's error is raised as a `HermesError`. With `pass_on_errors`, it is reported and the next one is asked.
        """
        for impl in self.impls(hook):
            answer = await (self._try(impl, kwargs) if pass_on_errors else self.call(impl, **kwargs))
            if answer is not None:
                return answer
        return None

    async def chain(self, hook: str, key: str, **kwargs: Any) -> Any:
        """Pass the argument `key` through each plugin, which may replace it, and return its last value."""
        for impl in self.impls(hook):
            answer = await self.call(impl, **kwargs)
            if answer is not None:
                kwargs[key] = answer
        return kwargs[key]

    async def wrap(self, hook: str, key: str, innermost: Callable[[Any], Awaitable[Any]], **kwargs: Any) -> Any:
        """Nest the plugins around `innermost`. Each passes the argument `key` on through `proceed`."""
        impls = self.impls(hook)
        kind = type(kwargs[key])

        async def enter(depth: int, value: Any) -> Any:
            if not isinstance(value, kind):
                raise TypeError(f"proceed() takes the {key}, not {type(value).__name__}")
            with pause_timeout():  # the plugin that proceeds is waiting, and not hanging
                if depth == len(impls):
                    return await innermost(value)
                impl = impls[depth]
                proceed = partial(enter, depth + 1)
                if is_async(impl.function):
                    answer = await self._call(impl, _arguments(impl, kwargs | {key: value, "proceed": proceed}))
                else:
                    answer = await self._call_blocking_wrapper(impl, proceed, kwargs | {key: value})
            if answer is None:
                raise HermesError(
                    f"Plugin {impl.plugin_name} returned nothing from {hook}; return what proceed() gave."
                )
            return answer

        return await enter(0, kwargs[key])

    async def _call_blocking_wrapper(
        self, impl: pluggy.HookImpl, proceed: Callable[[Any], Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """Call a wrapper that is a plain function. It runs on a thread, so its `proceed` blocks."""
        loop = asyncio.get_running_loop()
        waits: list[Any] = []

        def blocking(value: Any) -> Any:
            waits.append(asyncio.run_coroutine_threadsafe(proceed(value), loop))
            return waits[-1].result()

        try:
            return await self.call(impl, **kwargs, proceed=blocking)
        finally:
            for wait in waits:  # an interrupt cannot stop a thread, but must stop what it waits for
                wait.cancel()

    async def _try(self, impl: pluggy.HookImpl, kwargs: Mapping[str, Any]) -> Any:
        try:
            return None if self._is_skipped(impl) else await self._call(impl, _arguments(impl, kwargs))
        except HermesError as error:
            self._skip(impl, error)
            return None

    async def _try_within(self, deadline: float, impl: pluggy.HookImpl, kwargs: Mapping[str, Any]) -> Any:
        try:
            async with asyncio.timeout(deadline):
                return await self._try(impl, kwargs)
        except TimeoutError:
            self._report(f"Plugin {impl.plugin_name} took over {deadline:g} s in {_hook_of(impl)}; skipped.")
            return None

    def _is_skipped(self, impl: pluggy.HookImpl) -> bool:
        return impl in self._skipped_until and time.monotonic() < self._skipped_until[impl]

    def _skip(self, impl: pluggy.HookImpl, error: HermesError) -> None:
        if isinstance(error, TooSlow):
            self._skipped_until[impl] = time.monotonic() + SKIP_SECONDS
            self._report(f"{error} That hook is skipped for {SKIP_SECONDS // 60} minutes.")
        elif impl.plugin_name in str(error):
            self._report(str(error))
        else:
            self._report(self.crashed(impl.plugin_name, _hook_of(impl), error))

    def _spec(self, hook: str) -> Any:
        caller = getattr(self._managers[-1].hook, hook, None)
        return caller and caller.spec and caller.spec.function

    def _is_slow(self, hook: str) -> bool:
        """Return whether the hook gets the longer time limit.

        The kernel cannot know how long the work of another plugin's hook may take.
        """
        is_ours = getattr(self._spec(hook), "__module__", "") == "hermes.hookspecs"
        return hook in ("answer_question", "compact", "learn") or not is_ours

    def _checked(self, impl: pluggy.HookImpl, answer: Any) -> Any:
        """Return the answer if the hook's spec allows it. Any other is reported and passed over, or is an error."""
        hook = _hook_of(impl)
        if answer is None or not (spec := self._spec(hook)):
            return answer
        from hermes.typecheck import declared_result, type_mismatch

        problem = type_mismatch(answer, declared_result(spec))
        if not problem:
            return answer
        text = f"Plugin {impl.plugin_name} returned {problem} from {hook}, which the hook does not allow."
        if hook in _STRICT:
            raise HermesError(text)
        if answer:
            self._report(f"{text} It is ignored.")
        return None


def too_slow(who: str, doing: str, seconds: float) -> TooSlow:
    return TooSlow(f"{who} did not answer within {seconds:g} s in {doing}. See plugins.timeouts in the config.")


def _hook_of(impl: pluggy.HookImpl) -> str:
    """Return the name of the hook that `impl` implements.

    The function may have any name, and pluggy does not record it.
    """
    if name := impl.opts.get("specname"):
        return name
    names = [name for name, member in getattr(impl.plugin, "__dict__", {}).items() if member is impl.function]
    own = impl.function.__name__
    return own if own in names or not names else names[0]


def _arguments(impl: pluggy.HookImpl, kwargs: Mapping[str, Any]) -> list[Any]:
    return [kwargs[name] for name in impl.argnames]


def _listed(answer: Any) -> Any:
    if not isinstance(answer, Iterator):
        return answer
    items = list(islice(answer, MOST_ITEMS + 1))
    if len(items) > MOST_ITEMS:
        raise ValueError(f"it yields more than {MOST_ITEMS:,} items")
    return items


async def _answer(function: Callable[..., Any], arguments: list[Any]) -> Any:
    answer = await invoke(function, *arguments)
    return await invoke(_listed, answer) if answer is not None and isinstance(answer, Iterator) else answer


def merged(answers: list[tuple[str, Mapping[Any, Any]]]) -> dict[Any, Any]:
    """Merge the maps from `Hooks.collect` or `Hooks.declared` into one. The first of a name wins."""
    return {name: value for _, offered in reversed(answers) for name, value in offered.items()}
