"""Google's Vertex AI, logged in through google-auth: Claude on Anthropic's wire, all else on Chat Completions."""

import json
import math
import re
import warnings
from collections.abc import Callable, Mapping
from datetime import UTC
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

from hermes import HermesError, ModelChoice, Profile, Provider, ProviderError, hookimpl
from hermes.files import read_text
from hermes_builtins.lib.extras import need_extra
from hermes_providers.api import Endpoint, Wire
from hermes_providers.clouds.common import CloudConnection, RenewingToken, checked_region, own_url, variable
from hermes_providers.clouds.sections import Vertex
from hermes_providers.endpoints.resolve import settings_for, tuning
from hermes_providers.endpoints.table import CLOUDS
from hermes_providers.wires import anthropic
from hermes_providers.wires.incoming import Json
from hermes_providers.wires.outgoing import Outgoing

SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_FILE_VARIABLES = ("VERTEX_CREDENTIALS_PATH", "GOOGLE_APPLICATION_CREDENTIALS")
_LOG_IN = "Run `gcloud auth application-default login`, or set VERTEX_CREDENTIALS_PATH to a service account's key."
_REFUSED = "Check that the Vertex AI API is on in this project, and that the account has the role Vertex AI User."


@hookimpl(trylast=True)
async def providers(profile: Profile) -> Mapping[str, Callable[[ModelChoice], Provider]]:
    return {"vertex": partial(_build, profile)}


class _Connection(CloudConnection):
    async def listed_models(self) -> None:
        """Neither endpoint has a list."""


def _build(profile: Profile, choice: ModelChoice) -> Provider:
    for module in ("google", "google.auth", "requests"):  # in turn, since the first is only a namespace
        need_extra("vertex", "The provider vertex", module)
    settings = settings_for(profile, "vertex", choice)
    section = profile.config.section("vertex", Vertex)
    region = variable(profile, "VERTEX_REGION") or section.region or "global"
    region = checked_region(region, "vertex.region", "global or us-central1")
    url = own_url(profile, "vertex", settings) or _host(region)
    credentials, own_project = _credentials(profile)
    if "/projects/" not in url:
        project = variable(profile, "VERTEX_PROJECT_ID") or section.project_id.strip()
        project = project or variable(profile, "GOOGLE_CLOUD_PROJECT") or own_project
        if not project:
            raise HermesError("The provider vertex needs a project. Run `hermes config set vertex.project_id ID`.")
        if not re.fullmatch(r"[a-z0-9][a-z0-9.:-]*", project):
            raise HermesError(f"{project!r} is not a project's id. Set vertex.project_id to one like my-project-123.")
        url = f"{url.removesuffix('/v1')}/v1/projects/{project}/locations/{region}"
    url = url.removesuffix("/endpoints/openapi")
    model = choice.model or settings.get("default") or CLOUDS["vertex"].model
    wire: Wire = "chat_completions"
    if is_claude := bool(re.match("(anthropic/)?claude", model)):
        url = f"{url}/publishers/anthropic"
        model = model.removeprefix("anthropic/")
        wire = "anthropic_messages"
    else:
        url = f"{url}/endpoints/openapi"
        model = model if "/" in model else f"google/{model}"
    fields = tuning(settings)
    if credentials.quota_project_id:
        fields["extra_headers"] = {"x-goog-user-project": credentials.quota_project_id, **fields["extra_headers"]}
    token = RenewingToken(profile, partial(_fetch, profile, [credentials]))
    endpoint = Endpoint("vertex", url, model, wire, key_hint=_REFUSED, token=token, **fields)
    return _Connection(profile, endpoint, _CLAUDE if is_claude else None)


def _host(region: str) -> str:
    if region in ("us", "eu"):
        return f"https://aiplatform.{region}.rep.googleapis.com"
    prefix = "" if region == "global" else f"{region}-"
    return f"https://{prefix}aiplatform.googleapis.com"


def _credentials(profile: Profile) -> tuple[Any, str]:
    """And the project that they name."""
    import google.auth
    from google.auth.exceptions import GoogleAuthError, OAuthError, RefreshError, TransportError

    source = next((name for name in _FILE_VARIABLES if variable(profile, name)), "")
    if not source:
        try:
            credentials, project = google.auth.default(SCOPES)
        except GoogleAuthError as error:
            raise HermesError(f"The provider vertex found no Google login ({error.args[0]}). {_LOG_IN}") from None
        return credentials, project or credentials.quota_project_id or ""
    path = Path(variable(profile, source)).expanduser()
    if not path.is_file():
        raise HermesError(f"There is no file {path}, which {source} names. {_LOG_IN}")
    try:
        info = json.loads(read_text(path))
        for name in ("private_key", "refresh_token", "client_secret"):
            profile.secrets.protect(str(info.get(name, "")))
        with warnings.catch_warnings(action="ignore"):  # it warns of files from strangers; this is the user's own
            credentials, project = google.auth.load_credentials_from_dict(info, SCOPES)
    except (OAuthError, RefreshError, TransportError) as error:  # a federated identity logs in to find its project
        raise _failure(profile, error) from None
    except (GoogleAuthError, ValueError, AttributeError, TypeError):
        raise HermesError(f"{path}, which {source} names, is not a Google credentials file. {_LOG_IN}") from None
    return credentials, project or credentials.quota_project_id or ""


def _fetch(profile: Profile, unused: list[Any]) -> tuple[str, float]:
    """Each later token is from the credentials as they are then, so a new `gcloud` login needs no restart."""
    import requests
    from google.auth.exceptions import GoogleAuthError
    from google.auth.transport.requests import Request

    credentials = unused.pop() if unused else _credentials(profile)[0]
    try:
        with requests.Session() as session:
            credentials.refresh(Request(session))
    except GoogleAuthError as error:
        raise _failure(profile, error) from None
    return credentials.token, credentials.expiry.replace(tzinfo=UTC).timestamp() if credentials.expiry else math.inf


def _failure(profile: Profile, error: Any) -> ProviderError:
    from google.auth.exceptions import TransportError

    words = profile.secrets.mask(str(error.args[0] if error.args else error))[:1000].rstrip(".")
    if isinstance(error, TransportError) or error.retryable:
        return ProviderError(f"Google's login server failed: {words}.", retryable=True)
    return ProviderError(f"Google gave no token: {words}. {_LOG_IN}", status=401)


def _claude_body(out: Outgoing) -> Json:
    """The model is in the address, the version in the body, and a cache marker must be on a block."""
    body: Json = anthropic.body(out) | {"anthropic_version": "vertex-2023-10-16"}
    del body["model"]
    marker = body.pop("cache_control", None)
    if marker and "cache_control" not in out.dialect.refused:
        *earlier, last = body["messages"]  # the next request uses them too, so they are not changed in place
        *blocks, final = last["content"]
        body["messages"] = [*earlier, last | {"content": [*blocks, final | {"cache_control": marker}]}]
    return body


_CLAUDE = SimpleNamespace(
    path=lambda endpoint: f"/models/{quote(endpoint.model, safe='@')}:streamRawPredict",
    headers=lambda endpoint: {},
    body=_claude_body,
    Reader=anthropic.Reader,
)
