"""A model provider, for a service that speaks a wire protocol that Hermes knows."""

from collections.abc import Callable

from hermes import HermesError, ModelChoice, Profile, Provider, hookimpl
from hermes_providers.api import Endpoint, Wires

BASE_URL = "https://api.example.com/v1"
requires_env = ["MY_PLUGIN_API_KEY"]


@hookimpl
def providers(profile: Profile) -> dict[str, Callable[[ModelChoice], Provider]]:
    def connect(choice: ModelChoice) -> Provider:
        if not (key := profile.secrets.get("MY_PLUGIN_API_KEY")):
            raise HermesError("my-plugin needs a key. Run `hermes config set MY_PLUGIN_API_KEY`.")
        url = choice.settings.get("base_url") or BASE_URL
        endpoint = Endpoint("my-plugin", url, choice.model or "default", api_key=key, context_length=128_000)
        return profile.get(Wires).connect(endpoint)

    return {"my-plugin": connect}
