"""One model at one endpoint, as a `Provider`."""

import importlib
import json
import re
import time
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from attrs import evolve

from hermes import Delta, ModelInfo, Profile, ProviderError, Reply, Request, UserMessage
from hermes_providers.api import Endpoint
from hermes_providers.capabilities import Capabilities
from hermes_providers.hosts import below, public_form
from hermes_providers.wires.dialects import dialect_of
from hermes_providers.wires.encoding import encode
from hermes_providers.wires.incoming import BaseReader, Json
from hermes_providers.wires.outgoing import MessageCache, Outgoing
from hermes_providers.wires.plan import Plan, images_in
from hermes_providers.wires.planner import Planner
from hermes_providers.wires.tool_schemas import WireTools, digest
from hermes_providers.wires.transport import Transport

if TYPE_CHECKING:
    from hermes_providers.capabilities.finder import CapabilityFinder
    from hermes_providers.wires.repairs import Repairs

_MODULES = {"chat_completions": "chat", "codex_responses": "responses", "anthropic_messages": "anthropic"}
_OVERLOAD_NOTICE = r"(?i)[\w\W]{0,30}servers? (is|are) (currently )?overloaded\W+(please )?try again later\W*"
_WANTS_RESPONSES = r"(?i)/responses\b|responses (api|endpoint)|unsupported_api_for_model"


class HttpWires:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    def connect(self, endpoint: Endpoint) -> "Connection":
        return Connection(self._profile, endpoint)


class Connection:
    """`wire` has `path`, `headers`, `body` and `Reader`, like the modules here, for a cloud's own form of one."""

    DESCRIBES_MODELS = True

    def __init__(
        self, profile: Profile, endpoint: Endpoint, wire: Any = None, transport: Callable[..., Transport] = Transport
    ) -> None:
        self.endpoint = endpoint
        self._profile = profile
        self._wire = wire or importlib.import_module(f"{__package__}.{_MODULES[endpoint.wire]}")
        self._url = below(endpoint.base_url, self._wire.path(endpoint))
        self._issuer = f"{endpoint.wire} {public_form(endpoint.base_url)} {endpoint.model}"
        self._transport = transport(endpoint, self._wire.headers(endpoint), profile.secrets.get)
        self._planner = Planner(profile, endpoint)
        self._toolbox = WireTools((), dialect_of(endpoint), {})
        self._on_responses: Connection | None = None
        self._has_moved = False

    @cached_property
    def _finder(self) -> "CapabilityFinder":
        from hermes_providers.capabilities.endpoint import SILENT_VENDORS, EndpointProbe
        from hermes_providers.capabilities.finder import CapabilityFinder

        is_silent = not self.DESCRIBES_MODELS or dialect_of(self.endpoint).vendor in SILENT_VENDORS
        probe = None if is_silent else EndpointProbe(self._profile, self.endpoint, self._transport)
        return CapabilityFinder(self._profile, self.endpoint, probe)

    async def info(self) -> ModelInfo:
        return ModelInfo((await self._finder.find()).window)

    async def models(self) -> list[str]:
        """The names that the endpoint lists. Raises `ConnectionError` if it is down."""
        return await self.listed_models() or []

    async def listed_models(self) -> list[str] | None:
        """None if the endpoint has no list, or refuses it."""
        url = below(self.endpoint.base_url, "/models")
        if self.endpoint.wire == "anthropic_messages":  # its pages have 20 models unless more are asked for
            root, _, query = self._url.partition("?")
            url = f"{root.removesuffix('/messages')}/models?{query or 'limit=1000'}"
        if dialect_of(self.endpoint).vendor == "opencode":  # it has one list, above the routes of its wires
            url = re.sub(r"/(openai|anthropic)/v1/models", "/v1/models", url)
        listed = await self._transport.fetch(url)
        entries = listed["data"] or [] if isinstance(listed, dict) and "data" in listed else listed
        if not isinstance(entries, list):
            return None
        return [str(entry["id"]) for entry in entries if isinstance(entry, dict) and "id" in entry]

    async def reply(self, request: Request) -> Reply:
        if self._on_responses and self._has_moved:
            return await self._on_responses.reply(request)
        try:
            reply = await self._reply(request)
        except ProviderError as error:
            if not self._asks_for_responses(error):
                raise
            reply = await self._reply_on_responses(request, error)
        self._finder.refresh_later()
        return reply

    async def aclose(self) -> None:
        if self._on_responses:
            await self._on_responses.aclose()
        if "_finder" in vars(self):
            await self._finder.aclose()
        await self._transport.aclose()

    async def _reply(self, request: Request) -> Reply:
        known = self._finder.known()
        first = plan = self._planner.first_plan(request, known)
        repairs: Repairs | None = None
        began = time.monotonic()
        while True:
            if plan.images and request.task and len(request.messages) == 1:  # without its image, such a job is none
                why = repairs.words if repairs else ""
                raise ProviderError(f"{self.endpoint.model} does not take this image. {why}".rstrip(), status=400)
            out = self._outgoing(request, plan, known)
            await self._finder.check_size(out.estimated_tokens)
            body = await self._body(request, out)
            reader: BaseReader = self._wire.Reader(out, request.emit)
            deadline = self.endpoint.timeout if request.task else None
            content = out.shaped.encoder.encode(body)
            try:
                await self._transport.post(self._url, content, reader, deadline, _headers(request, out))
                reply = _with_usage(reader.finished(), out)
                break
            except ProviderError as error:
                if reader.said("text") or reader.said("reasoning") or self._asks_for_responses(error):
                    raise
                if await self._transport.wait_while_loading(error.status, str(error), began):
                    out.warn(f"{self.endpoint.name} is loading its model. Waiting for it.")
                    request.emit(Delta("progress", f"Loading the model: {time.monotonic() - began:.0f} s"))
                    continue
                repairs = repairs or _start_repairs(request)
                plan = repairs.after(error, plan, out, body)
        if repairs:
            self._planner.max_tokens = repairs.lasting_limit or self._planner.max_tokens
        words, is_guess = (repairs.words, repairs.is_guess) if repairs else ("", False)
        await self._planner.learn(request, first, plan, words, is_guess)
        # The mark keeps refused parts out of all later requests too, in this process or another.
        opaque = {**(reply.opaque or {}), "restart": True} if plan.drops_opaque else reply.opaque
        calls = tuple(evolve(call, name=out.tools.names.get(call.name, call.name)) for call in reply.calls)
        return evolve(reply, calls=calls, opaque=opaque, issuer=self._issuer if opaque else "")

    def _asks_for_responses(self, error: ProviderError) -> bool:
        """GPT models from 5.4 on refuse tools on Chat Completions. A deployment's name does not tell that it is one."""
        is_refusal = self.endpoint.wire == "chat_completions" and error.status in (400, 404)
        return is_refusal and bool(re.search(_WANTS_RESPONSES, str(error)))

    async def _reply_on_responses(self, request: Request, refusal: ProviderError) -> Reply:
        if not self._on_responses:
            # Azure has that API only under its newer route, which takes the deployment as the model.
            url = re.sub(r"/openai/deployments/.*", "/openai/v1", self.endpoint.base_url)
            self._on_responses = Connection(self._profile, evolve(self.endpoint, base_url=url, wire="codex_responses"))
        try:
            reply = await self._on_responses.reply(request)
        except ProviderError as error:
            if error.status not in (404, 405, 501):
                raise
            advice = "This endpoint has no /responses. Choose another model, or set reasoning_effort to none."
            raise ProviderError(f"{str(refusal).rstrip('.')}. {advice}", status=refusal.status) from None
        self._has_moved = True
        return reply

    def _outgoing(self, request: Request, plan: Plan, known: Capabilities) -> Outgoing:
        warn = partial(self._planner.tell, request)
        if self._toolbox.made_from != (request.tools, plan.dialect, plan.tools):  # mostly equal in all sessions
            self._toolbox = WireTools(request.tools, plan.dialect, plan.tools)
        for problem in self._toolbox.problems:
            warn(problem)
        session = None if request.task else request.session
        shaped = session.local(MessageCache) if session else MessageCache(request.session)
        cache_key = digest(session.id, 32) if session else ""
        messages = shaped.sendable(plan.shape(request.messages), None if plan.drops_opaque else self._issuer)
        prompt = _with_requests_in_words(request.prompt, self._planner.asked(request), plan.options)
        if request.tools and "tools" in plan.dialect.refused:
            prompt += (
                "\n\nYou have no tools here, whatever is said above. If a task needs one, say that you cannot do it."
            )
        if prompt and plan.dialect.no_system_role:
            messages, prompt = [UserMessage(prompt), *messages], ""
        return Outgoing(
            self.endpoint,
            plan.dialect,
            prompt,
            messages,
            self._toolbox,
            plan.options,
            cache_key,
            warn,
            shaped,
            known.max_output,
        )

    async def _body(self, request: Request, out: Outgoing) -> Json:
        body = {name: value for name, value in self._wire.body(out).items() if name not in out.dialect.refused}
        body = _overlaid(body, self.endpoint.extra_body)
        hooks = (request.session or self._profile).hooks
        if not hooks.impls("edit_body"):
            return body
        # A plugin may edit in place, and the body shares its parts with the session's history.
        edited: Json = await hooks.chain("edit_body", "body", request=request, body=json.loads(encode(body)))
        return edited


def _start_repairs(request: Request) -> "Repairs":
    from hermes_providers.wires.repairs import Repairs  # most runs meet no refusal

    return Repairs(request)


def _with_requests_in_words(prompt: str, asked: Mapping[str, Any], sent: Mapping[str, Any]) -> str:
    """Return the prompt, asking for the schema and the call that the provider would not enforce."""
    if "response_schema" in asked and "response_schema" not in sent:
        schema = json.dumps(asked["response_schema"], default=dict)
        if schema not in prompt:
            prompt += f"\n\nGive your final answer as JSON alone, in this schema: {schema}"
    choice = asked.get("tool_choice", "auto")
    if choice != "auto" and "tool_choice" not in sent:
        wishes = {"required": "Call one of the tools now.", "none": "Call no tool now."}
        prompt += "\n\n" + wishes.get(choice, f"Call the tool {choice} now.")
    return prompt


def _headers(request: Request, out: Outgoing) -> dict[str, str]:
    """Return the headers that differ from one request to the next."""
    if out.dialect.vendor == "opencode":  # it routes by this, and refuses a request without it
        conversation = request.session.id if request.session else request.prompt
        headers = {"x-opencode-session": digest(conversation, 32)}
    elif out.dialect.vendor == "copilot":  # only what the user began counts against the plan
        last = request.messages[-1]
        is_users = isinstance(last, UserMessage) and last.origin == "user" and not request.task
        headers = {"x-initiator": "user" if is_users else "agent"}
        if any(images_in(out.messages)):
            headers["copilot-vision-request"] = "true"
    else:
        return {}
    own = {name.lower() for name in out.endpoint.extra_headers}
    return {name: value for name, value in headers.items() if name not in own}


def _with_usage(reply: Reply, out: Outgoing) -> Reply:
    """The reply, with an estimate if the server counted nothing."""
    if reply.usage.input or reply.usage.output:
        return reply
    if not reply.calls and re.fullmatch(_OVERLOAD_NOTICE, reply.text):  # a proxy's words, which no model wrote
        raise ProviderError(f"{out.endpoint.name} answered with an error: {reply.text.strip()}", retryable=True)
    written = len(reply.text) + len(reply.reasoning) + sum(len(call.arguments) for call in reply.calls)
    return evolve(reply, usage=evolve(reply.usage, input=out.estimated_tokens(), output=-(-written // 4)))


def _overlaid(base: Json, top: Mapping[str, Any]) -> Json:
    return base | {
        name: _overlaid(base[name], value) if isinstance(base.get(name), dict) and isinstance(value, Mapping) else value
        for name, value in top.items()
    }
