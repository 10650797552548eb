"""Their sections of the config."""

from typing import Annotated, Literal

from attrs import frozen

from hermes.effects import LOOSENS, RESTRICTS, SENDS_DATA


@frozen
class Guardrail:
    guardrail_identifier: Annotated[str, RESTRICTS] = ""
    guardrail_version: Annotated[str, RESTRICTS] = ""
    stream_processing_mode: Literal["sync", "async"] = "async"
    trace: Literal["enabled", "disabled", "enabled_full"] = "disabled"


@frozen
class Bedrock:
    region: Annotated[str, SENDS_DATA] = ""
    profile: Annotated[str, SENDS_DATA] = ""
    guardrail: Guardrail = Guardrail()


@frozen
class Vertex:
    project_id: Annotated[str, SENDS_DATA] = ""
    region: Annotated[str, SENDS_DATA] = ""


@frozen
class Nous:
    client_id: Annotated[str, SENDS_DATA] = ""
    portal_url: Annotated[str, SENDS_DATA] = "https://portal.nousresearch.com"
    scope: Annotated[str, LOOSENS] = "inference:invoke"
