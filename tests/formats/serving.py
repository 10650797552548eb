import httpx2

from hermes_builtins.server.api import make_app


def served(profile):
    """A client of the profile's API server, in this process."""
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(make_app(profile, lambda _: True)), base_url="http://app")
