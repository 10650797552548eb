"""Working in a home of the original: its sessions, and a word on what does not carry over.

See docs/guides/switching.md.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

from hermes import Profile, Store, hookimpl

if TYPE_CHECKING:
    from hermes_builtins.doctor.api import Finding
    from hermes_builtins.usage.api import Spent

requires = ["sessions"]
DATABASE = "state.db"
WELCOMED = "sessions/welcomed.json"


def _is_the_originals(profile: Profile) -> bool:
    marks = (DATABASE, "auth.json", "hermes-agent")
    return any((profile.home / mark).exists() for mark in marks) or bool(profile.config.get("_config_version"))


@hookimpl
def provides() -> Mapping[str, str]:
    return {f"{__name__}.api:OriginalDatabases": f"{__name__}.reader:OriginalService"}


@hookimpl
def explain_command(name: str) -> str | None:
    from hermes_builtins.admin.from_original.missing_commands import explain

    return explain(name)


@hookimpl
async def wrap_store(profile: Profile, store: Store) -> Store | None:
    if _is_the_originals(profile) and not (profile.home / WELCOMED).exists():
        from hermes_builtins.admin.from_original.leftovers import welcome

        welcome(profile)
    from hermes_builtins.admin.from_original.lazy_store import ImportingStore

    # Always wrapped: the original may write its first session while this process runs.
    return cast(Store, ImportingStore(profile, store))


@hookimpl(optionalhook=True)
async def doctor_checks(profile: Profile) -> "list[Finding] | None":
    if not _is_the_originals(profile):
        return None
    from hermes_builtins.admin.from_original.importer import checks
    from hermes_builtins.admin.from_original.leftovers import leftovers

    return [*await checks(profile), *leftovers(profile)]


@hookimpl(optionalhook=True)
def more_usage(profile: Profile, since: float) -> "list[Spent] | None":
    if not (profile.home / DATABASE).exists():
        return None
    from hermes_builtins.admin.from_original.reader import Original

    return Original(profile.home / DATABASE).usage(since)
