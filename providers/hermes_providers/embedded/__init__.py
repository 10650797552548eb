"""The `embedded` provider: a model that runs on this computer, on llama.cpp, with no server to set up."""

from collections.abc import Callable, Mapping

from hermes import ModelChoice, Profile, Provider, hookimpl
from hermes_builtins.lib.extras import need_extra

EXTRA_MODULES = ("gguf", "huggingface_hub", "numpy", "xllamacpp")


@hookimpl
async def providers(profile: Profile) -> Mapping[str, Callable[[ModelChoice], Provider]]:
    def build(choice: ModelChoice) -> Provider:
        hosted = "Or choose a hosted model or a local server: `hermes setup`." if choice.settings.get("unasked") else ""
        need_extra("embedded", "The embedded model", *EXTRA_MODULES, otherwise=hosted)
        from hermes_providers.embedded.provider import Embedded

        return Embedded(profile, choice)

    return {"embedded": build}
