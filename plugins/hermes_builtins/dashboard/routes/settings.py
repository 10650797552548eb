"""Keys, skills, usage and jobs' output."""

import re
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query

from hermes import HermesError
from hermes.files import read_text
from hermes.plugins import DISTRIBUTION
from hermes.secrets import is_secret_name
from hermes_builtins.dashboard.routes import Served
from hermes_builtins.server.api import ApiError
from hermes_builtins.skills.api import list_skills
from hermes_builtins.usage.api import Insights

router = APIRouter()
LARGEST_SHOWN_BYTES = 5_000_000


@router.get("/about")
async def about(profile: Served) -> dict[str, str]:
    return {"profile": profile.name, "version": version(DISTRIBUTION), "workspace": str(Path.cwd())}


@router.get("/keys")
def list_keys(profile: Served) -> list[dict[str, Any]]:
    """Names only. No route gives a value, or any part of one."""
    profile.secrets.reload()
    places = dict.fromkeys(profile.secrets.keyring_names, "keyring")
    places |= {name: "environment" for name, value in profile.environ.items() if value and is_secret_name(name)}
    places |= {name: ".env" for name, value in profile.secrets.file_values.items() if value}
    return [{"name": name, "place": place} for name, place in sorted(places.items())]


@router.put("/keys/{name}")
def set_key(profile: Served, name: str, value: Annotated[str, Body(embed=True, max_length=20_000)]) -> dict[str, str]:
    if not (value := value.strip()) or not value.isprintable():
        raise HermesError("A key is one line of text. Paste it again.")
    profile.secrets.reload()
    return {"place": profile.secrets.set(name.strip().upper(), value)}


@router.delete("/keys/{name}")
def remove_key(profile: Served, name: str) -> dict[str, bool]:
    profile.secrets.reload()
    if not profile.secrets.unset(name):
        raise ApiError(404, "key_not_found", f"{name} is in neither .env nor the keyring.")
    return {"removed": True}


@router.get("/auxiliary")
async def list_side_jobs(profile: Served) -> list[dict[str, str]]:
    profile.reload()
    declared = {key.split(".")[1] for key, _ in profile.sections() if key.startswith("auxiliary.")}

    def written(task: str, key: str) -> str:
        return profile.secrets.mask(str(profile.config.get(("auxiliary", task, key), "", raw=True)))

    return [
        {"task": task, "provider": written(task, "provider"), "model": written(task, "model")}
        for task in sorted(declared)
    ]


@router.get("/skill")
def read_skill(profile: Served, path: str) -> dict[str, str]:
    if all(skill.path != path for skill in list_skills(profile, Path.cwd())):
        raise ApiError(404, "skill_not_found", "That skill is gone. Load the page again.")
    text = profile.secrets.mask(read_text(Path(path), LARGEST_SHOWN_BYTES))
    return {"text": re.sub(r"\A\s*---\s.*?\n---\s", "", text, flags=re.S)}


@router.put("/skill")
def switch_skill(profile: Served, name: Annotated[str, Body()], on: Annotated[bool, Body()]) -> dict[str, bool]:
    if not (skill := next((skill for skill in list_skills(profile, Path.cwd()) if skill.name == name), None)):
        raise ApiError(404, "skill_not_found", f"There is no skill {name}. Load the page again.")

    def changed(written: Any) -> list[str] | None:
        listed = written if isinstance(written, list) else [written] if written else []
        kept = [each for each in listed if str(each).casefold() not in (name.casefold(), skill.folder.name.casefold())]
        return (kept if on else [*kept, name]) or None

    profile.config.update("skills.disabled", changed)
    return {"on": on}


@router.get("/usage")
async def usage(profile: Served, days: Annotated[int, Query(ge=1, le=3660)] = 30) -> dict[str, Any]:
    profile.reload()
    limits = {name: profile.config.get(("spending", name)) for name in ("per_turn", "per_job", "per_day", "per_month")}
    return await profile.get(Insights).summary(days) | {"limits": limits}
