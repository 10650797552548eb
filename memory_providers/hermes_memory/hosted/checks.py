"""What `hermes doctor` says of a memory service."""

from collections.abc import AsyncIterator

from hermes import HermesError, Profile
from hermes_builtins.doctor.api import Finding
from hermes_memory.hosted import Hosted

SECONDS = 20


async def examine(provider: Hosted, profile: Profile, offline: bool) -> AsyncIterator[Finding]:
    try:
        service = provider.service(profile)
        if unused := service.account.unused:
            text = f"{service.account.place} has settings that Hermes Kernel does not act on: {', '.join(unused)}."
            yield Finding("memory", "warning", text, "Only the original reads them. They can stay.")
        try:
            if not offline:
                await service.attempt(SECONDS, service.probe)
        finally:
            await service.aclose()
    except HermesError as error:
        yield Finding("memory", "fault", profile.secrets.mask(str(error)), f"hermes memory setup {provider.name}")
    else:
        yield Finding("memory", "ok", f"{provider.title} {'is set up' if offline else 'answers'} at {service.host}.")
