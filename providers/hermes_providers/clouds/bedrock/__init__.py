"""Amazon Bedrock, on its Converse API."""

from collections.abc import Callable, Mapping

from hermes import ModelChoice, Profile, Provider, hookimpl
from hermes_builtins.lib.extras import need_extra


@hookimpl(trylast=True)
async def providers(profile: Profile) -> Mapping[str, Callable[[ModelChoice], Provider]]:
    def build(choice: ModelChoice) -> Provider:
        need_extra("bedrock", "The provider bedrock", "botocore")
        from hermes_providers.clouds.bedrock.provider import connect

        return connect(profile, choice)

    return {"bedrock": build}
