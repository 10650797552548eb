"""Putting the app together."""

from collections.abc import Sequence
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from hermes import HermesError, Profile
from hermes.cli import for_profile
from hermes_builtins.server.api import ApiError, Routes
from hermes_builtins.server.conversations import conversations_of
from hermes_builtins.server.guard import Admits, Guard
from hermes_builtins.server.options import options_of
from hermes_builtins.server.replies import Json, as_api_error, error_reply
from hermes_builtins.server.routes import about, chat, live, responses, runs, sessions

EXPOSED = [f"X-Hermes-{name}" for name in ("Session-Id", "Session-Key", "Run-Id", "Completed", "Partial", "Error")]
MOST_PROBLEMS_TOLD = 3


def make_app(profile: Profile, admits: Admits, more: Sequence[Routes] = ()) -> FastAPI:
    options = options_of(profile)
    # FastAPI's own pages of docs load scripts from another site.
    app = FastAPI(title="Hermes Kernel", version=about.VERSION, docs_url=None, redoc_url=None)
    app.state.conversations = conversations = conversations_of(profile)
    every = [Routes(module.router) for module in (chat, responses, runs, sessions, live)]
    every += [Routes(about.router, dict.fromkeys(("/health", "/v1/health"), lambda _: True))]
    every += [*(routes for _, routes in profile.hooks.declared("server_routes", profile=profile)), *more]
    app.state.paths = {getattr(route, "path", "") for routes in every for route in routes.router.routes}
    for routes in every:
        app.include_router(routes.router, default_response_class=Json)

    async def refuse(request: Request, error: Exception) -> Json:
        known = _to_api_error(request, error)
        message = for_profile(profile, profile.secrets.mask(str(known)))
        return error_reply(ApiError(known.status, known.code, message, known.headers))

    for kind in (HermesError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, refuse)
    access = {path: who for routes in every for path, who in (routes.access or {}).items()}
    app.add_middleware(Guard, admits, access, options.max_body_bytes, conversations.metrics)
    if origins := options.cors_origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"], expose_headers=EXPOSED
        )
    _describe_the_key(app)
    return app


def _describe_the_key(app: FastAPI) -> None:
    plain = app.openapi

    def described() -> dict[str, object]:
        schema = plain()
        schema.setdefault("components", {})["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for operation in (operation for path in schema["paths"].values() for operation in path.values()):
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = {"description": "An `error`, with its `message`, `type` and `code`."}
        return schema | {"security": [{"key": []}]}

    app.openapi = described  # type: ignore[method-assign]


def _to_api_error(request: Request, error: Exception) -> ApiError:
    if isinstance(error, HTTPException):
        status = error.status_code
        code = "body_too_large" if status == 413 else HTTPStatus(status).name.lower()
        lost = f"There is no route {request.method} {request.url.path}. See /openapi.json."
        return ApiError(
            status, code, lost if error.detail == HTTPStatus(status).phrase else error.detail, error.headers
        )
    if not isinstance(error, RequestValidationError):
        return as_api_error(error)
    if isinstance(error.body, bytes):
        return ApiError(400, "invalid_request", "Send the body as JSON, with `Content-Type: application/json`.")
    problems = (
        f"The body is not valid JSON, at character {problem['loc'][-1]}"
        if problem["type"] == "json_invalid"
        else f"{'.'.join(map(str, problem['loc'][1:])) or 'body'}: {problem['msg']}"
        for problem in error.errors()[:MOST_PROBLEMS_TOLD]
    )
    return ApiError(400, "invalid_request", f"{'; '.join(problems)}.")
