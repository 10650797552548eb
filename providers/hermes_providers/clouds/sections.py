"""Their sections of the config."""

from typing import Literal

from attrs import frozen


@frozen
class Guardrail:
    guardrail_identifier: str = ""
    guardrail_version: str = ""
    stream_processing_mode: Literal["sync", "async"] = "async"
    trace: Literal["enabled", "disabled", "enabled_full"] = "disabled"


@frozen
class Bedrock:
    region: str = ""
    profile: str = ""
    guardrail: Guardrail = Guardrail()


@frozen
class Vertex:
    project_id: str = ""
    region: str = ""


@frozen
class Nous:
    client_id: str = ""
    portal_url: str = "https://portal.nousresearch.com"
    scope: str = "inference:invoke"
