"""The life of one connection. A single task opens, holds and closes it, as the SDK's task groups demand."""

import asyncio
import re
from contextlib import AsyncExitStack, ExitStack
from importlib import import_module
from typing import TYPE_CHECKING

from hermes import HermesError
from hermes.hooks import describe, invoke, log
from hermes_builtins.tools.mcp.child import Child, command_lines, running
from hermes_builtins.tools.mcp.sandboxed import running_in_sandbox
from hermes_builtins.tools.mcp.server import Server

if TYPE_CHECKING:
    from mcp import Client

RELISTING_PAUSE_SECONDS = 1


class Connection:
    """One connection to an MCP server. `settled` is done once it is open, or has failed to open."""

    client: "Client"

    def __init__(self, server: Server, after: "Connection | None") -> None:
        self.server = server
        self.failure = ""
        self.is_over = False
        self.child: Child | None = None
        self.refusal = ""  # what the transport knows of the last failure, which the SDK does not pass on
        self.in_doubt = False  # a call was given up, and the server may be stuck in it
        self.changed = asyncio.Event()
        self.settled: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._opening = ExitStack()
        self._opening.enter_context(server.throttle.awaited())
        self._task = asyncio.create_task(self._live(after))
        self._task.add_done_callback(lambda _: self._settle())

    def check(self) -> None:
        if self.failure or not hasattr(self, "client"):
            raise HermesError(
                f"The MCP server {self.server.name} is not available: {self.failure or 'it was stopped.'}"
            )

    def end(self) -> None:
        if not self.is_over:
            self.is_over = True
            self._task.cancel()

    def lost(self) -> None:
        """End the connection, because the other side has gone.

        One that is still opening fails by itself, with a reason.
        """
        if self.settled.done():
            self.end()

    async def aclose(self) -> None:
        self.end()
        await asyncio.wait([self._task])

    def _settle(self) -> None:
        self._opening.close()
        if not self.settled.done():
            self.settled.set_result(None)

    async def _live(self, after: "Connection | None") -> None:
        try:
            if after:
                await after.aclose()
                del after
            is_local = self.server.entry.transport == "stdio"
            *first, last = await asyncio.to_thread(command_lines, self.server) if is_local else [[]]
            for command_line in first:
                try:
                    return await self._hold(command_line)
                except Exception:
                    said = "\n".join(self.child.stderr_tail if self.child else ())
                    if self.settled.done() or not re.search(r"No module named|ImportError|SyntaxError", said):
                        raise
            await self._hold(last)
        except Exception as error:
            log.debug("MCP server %s failed", self.server.name, exc_info=error)
            self.failure = self.server.profile.secrets.mask(self._explain(error))
            self.server.log(self.failure, always=True)
        finally:
            self.is_over = True

    async def _hold(self, command_line: list[str]) -> None:
        async with AsyncExitStack() as cleanup:
            if command_line:  # first, so that it starts up while the SDK loads
                start = running_in_sandbox if self.server.entry.sandbox else running
                self.child = await cleanup.enter_async_context(start(self.server, command_line))
            protocol = await invoke(import_module, "hermes_builtins.tools.mcp.protocol")
            async with asyncio.timeout(self.server.entry.connect_timeout) as opening, protocol.opened(self) as client:
                self.server.remember(await protocol.listing(client))
                opening.reschedule(None)
                self.client = client
                if self.child:
                    self.child.polite = True
                self._settle()
                while await self.changed.wait():
                    self.changed.clear()
                    try:
                        async with asyncio.timeout(self.server.entry.timeout):
                            self.server.remember(await protocol.listing(client))
                    except (protocol.MCPError, HermesError, ValueError, TimeoutError) as error:  # calls must not pay
                        self.server.log(f"Its new list of tools could not be read: {describe(error)}")
                    await asyncio.sleep(RELISTING_PAUSE_SECONDS)

    def _explain(self, error: BaseException) -> str:
        from hermes_builtins.lib.wording import visible

        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        entry = self.server.entry
        child = self.child
        cause = str(error) if type(error).__module__.startswith("mcp") else describe(error)
        if isinstance(error, TimeoutError):
            cause = f"it did not answer in {entry.connect_timeout:g} s. If it is only slow, raise its connect_timeout"
        elif child and self.refusal:
            cause = self.refusal
        elif child and (child.exit_code() or 0) >= 0 and "closed" in cause.lower():
            cause = f"it exited with status {child.exit_code()}"
        elif self.refusal and (hasattr(error, "code") or hasattr(error, "response")):
            cause = self.refusal
        elif "Connect" in type(error).__name__ and not child:
            cause = f"its url cannot be reached ({cause}). Check that the server runs"
        cause = f"{cause[:500].rstrip('.')}."
        if child and child.stderr_tail:
            telling = [line for line in child.stderr_tail if "error" in line.lower()] or child.stderr_tail
            said = self.server.profile.secrets.mask(telling[-1]).strip()[:300]
            cause += f" It said: {said} (more in {self.server.log_path})."
        if entry.sandbox and child:
            cause += f" If it cannot work in the sandbox, set mcp_servers.{entry.name}.sandbox to false."
        if entry.unset_variables:
            command = f"{self.server.profile.command} config set NAME VALUE"
            cause += f" Not set: {', '.join(entry.unset_variables)}. Use `{command}`."
        return visible(cause)
