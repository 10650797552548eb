"""Calling hooks. pluggy validates and orders them, but cannot await, so the walk is ours."""

import asyncio
import contextlib
import contextvars
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable, Container, Mapping
from functools import partial
from typing import Any

import pluggy

from hermes.errors import HermesError, Waiting

log = logging.getLogger("hermes")


async def invoke(function: Callable[..., Any], *args: Any) -> Any:
    """Await a function of either kind. A blocking one gets a thread of its own, not a pool's, so that
    however many hang, they stall neither other sessions nor the exit."""
    if inspect.iscoroutinefunction(function):
        return await function(*args)
    loop = asyncio.get_running_loop()
    done: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

    def work() -> None:
        outcome: tuple[Any, BaseException | None]
        try:
            outcome = function(*args), None
        except (SystemExit, StopIteration) as error:  # either would tear down the loop
            outcome = None, RuntimeError(repr(error))
        except BaseException as error:
            outcome = None, error
        with contextlib.suppress(RuntimeError):  # the loop has closed, so nobody waits
            loop.call_soon_threadsafe(lambda: None if done.done() else done.set_result(outcome))

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    result, error = await done
    if error:
        raise error
    return await result if inspect.isawaitable(result) else result


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, HermesError) else f"{type(error).__name__}: {error}".rstrip(": ")


async def close_quietly(live: object, report: Callable[[str], None]) -> None:
    """Await an object's `aclose`, if it has one. A failure is reported, so that the others are still closed."""
    try:
        if close := getattr(live, "aclose", None):
            await close()
    except Exception as error:
        log.debug("Closing %r failed", live, exc_info=error)
        report(f"{type(live).__module__}.{type(live).__name__} failed to close: {describe(error)}")


class Hooks:
    """The hooks of a profile or a session. Plugins call their own hook specs through it too."""

    def __init__(self, managers: list[pluggy.PluginManager], report: Callable[[str], None]) -> None:
        self._managers = managers
        self._report = report
        self.own_only: Callable[[], Container[str]] = tuple  # the hooks for which the profile's plugins are left out

    def over(self, manager: pluggy.PluginManager, report: Callable[[str], None]) -> "Hooks":
        laid = Hooks([manager, *self._managers], report)
        laid.own_only = self.own_only
        return laid

    def impls(self, hook: str) -> list[pluggy.HookImpl]:
        """The implementations, in calling order."""
        managers = self._managers[:-1] if hook in self.own_only() else self._managers
        callers = [getattr(manager.hook, hook, None) for manager in managers]
        found = [impl for caller in callers if caller for impl in reversed(caller.get_hookimpls())]
        return sorted(found, key=lambda impl: impl.trylast - impl.tryfirst)

    def declared(self, hook: str, **kwargs: Any) -> list[tuple[str, Any]]:
        """Each plugin's name and answer, for a hook that only declares. One that fails is reported and skipped."""
        answers = []
        for impl in self.impls(hook):
            try:
                answers.append((impl.plugin_name, impl.function(*(kwargs[name] for name in impl.argnames))))
            except Exception as error:
                self._report(self._failure(impl, error))
        return [(plugin, answer) for plugin, answer in answers if answer is not None]

    def call_now(self, impl: pluggy.HookImpl, **kwargs: Any) -> Any:
        """Call one implementation that is a plain function, on this thread."""
        try:
            answer = impl.function(*(kwargs[name] for name in impl.argnames))
            return list(answer) if inspect.isgenerator(answer) else answer
        except HermesError:
            raise
        except Exception as error:
            raise HermesError(self._failure(impl, error)) from error

    async def call(self, impl: pluggy.HookImpl, **kwargs: Any) -> Any:
        """Call one implementation. A crash becomes a `HermesError` that names the plugin."""
        try:
            answer = await invoke(impl.function, *(kwargs[name] for name in impl.argnames))
            return await invoke(list, answer) if inspect.isgenerator(answer) else answer
        except (HermesError, Waiting):
            raise
        except Exception as error:
            raise HermesError(self._failure(impl, error)) from error

    async def collect(self, hook: str, deadline: float | None = None, **kwargs: Any) -> list[tuple[str, Any]]:
        """Each plugin's name and answer. One that fails or misses the deadline is reported and skipped."""
        impls = self.impls(hook)
        if deadline:
            answers = await asyncio.gather(*(self._try(impl, deadline, kwargs) for impl in impls))
        else:
            answers = [await self._try(impl, None, kwargs) for impl in impls]
        return [(impl.plugin_name, answer) for impl, answer in zip(impls, answers, strict=True) if answer is not None]

    async def named(self, hook: str, **kwargs: Any) -> dict[str, Any]:
        """Merge the maps that plugins return. The first of a name wins."""
        return merged(await self.collect(hook, **kwargs))

    def named_now(self, hook: str, **kwargs: Any) -> dict[str, Any]:
        """`named`, for a plain function such as `check_config`. The hooks get an event loop of their own."""
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, self.named(hook, **kwargs)).result()

    async def first(self, hook: str, *, pass_on_errors: bool = False, **kwargs: Any) -> Any:
        for impl in self.impls(hook):
            answer = await (self._try(impl, None, kwargs) if pass_on_errors else self.call(impl, **kwargs))
            if answer is not None:
                return answer
        return None

    async def chain(self, hook: str, key: str, **kwargs: Any) -> Any:
        """Pass the argument `key` through each plugin, which may replace it."""
        for impl in self.impls(hook):
            if (answer := await self.call(impl, **kwargs)) is not None:
                kwargs[key] = answer
        return kwargs[key]

    async def wrap(self, hook: str, key: str, innermost: Callable[[Any], Awaitable[Any]], **kwargs: Any) -> Any:
        """Nest the plugins around `innermost`. Each passes the argument `key` on through `proceed`."""
        impls, loop = self.impls(hook), asyncio.get_running_loop()

        async def enter(depth: int, value: Any) -> Any:
            if depth == len(impls):
                return await innermost(value)
            waits: list[Any] = []

            def blocking(value: Any) -> Any:
                waits.append(asyncio.run_coroutine_threadsafe(enter(depth + 1, value), loop))
                return waits[-1].result()

            impl = impls[depth]
            proceed = partial(enter, depth + 1) if inspect.iscoroutinefunction(impl.function) else blocking
            try:
                answer = await self.call(impl, **kwargs | {key: value, "proceed": proceed})
            finally:
                for wait in waits:  # an interrupt cannot stop a thread, but must stop what it waits for
                    wait.cancel()
            if answer is None:
                raise HermesError(
                    f"Plugin {impl.plugin_name} returned nothing from {hook}; return what proceed() gave."
                )
            return answer

        return await enter(0, kwargs[key])

    async def _try(self, impl: pluggy.HookImpl, deadline: float | None, kwargs: Mapping[str, Any]) -> Any:
        try:
            async with asyncio.timeout(deadline) if deadline else contextlib.nullcontext():
                return await self.call(impl, **kwargs)
        except TimeoutError:
            self._report(f"Plugin {impl.plugin_name} took over {deadline:g} s in {impl.function.__name__}; skipped.")
        except HermesError as error:
            self._report(str(error) if impl.plugin_name in str(error) else self._failure(impl, error))
        return None

    @staticmethod
    def _failure(impl: pluggy.HookImpl, error: Exception) -> str:
        log.debug("Plugin %s failed", impl.plugin_name, exc_info=error)
        return f"Plugin {impl.plugin_name} failed in {impl.function.__name__}: {describe(error)}"


def merged(answers: list[tuple[str, Mapping[Any, Any]]]) -> dict[Any, Any]:
    return {name: value for _, offered in reversed(answers) for name, value in offered.items()}
