"""What `hermes doctor` and `hermes gateway status` say about chats."""

from hermes import HermesError, Profile
from hermes_builtins.chats.access import Access
from hermes_builtins.chats.listener import login_problem
from hermes_builtins.chats.record_store import records_of
from hermes_builtins.chats.records import InboundMessage, Refusal
from hermes_builtins.chats.registry import all_platforms, platforms_on
from hermes_builtins.doctor.api import Finding
from hermes_builtins.lib.extras import need_extra

AREA = "gateway"


async def findings(profile: Profile, offline: bool) -> list[Finding]:
    found = []
    on = platforms_on(profile)
    for name, platform in all_platforms(profile).items():
        label = platform.label
        fix = f"hermes gateway setup {name}"
        if name not in on:
            missing = [variable for variable in platform.needs if not profile.secrets.get(variable)]
            if 0 < len(missing) < len(platform.needs):
                found.append(Finding(AREA, "warning", f"{label} is off: it lacks {', '.join(missing)}.", fix))
            continue
        try:
            need_extra(platform.extra, label, *platform.modules)
        except HermesError:
            fix = f"hermes extras install {platform.extra}"
            found.append(Finding(AREA, "fault", f"{label} needs an extra that is not installed.", fix))
            continue
        access = Access(profile, name)
        faults = []
        if not offline and platform.needs and (problem := await login_problem(profile, name)):
            faults.append(Finding(AREA, "fault", problem, fix))
        if problem := access.problem_with(access.own_list()):
            faults.append(Finding(AREA, "warning", problem, fix))
        if access.is_open():
            faults.append(Finding(AREA, "warning", f"Anyone on {label} can use the agent and its tools.", fix))
        found += faults or [Finding(AREA, "ok", f"{label} is set up.")]
    return found


async def backlog(profile: Profile) -> list[str]:
    records = await records_of(profile)
    outbox, _ = await records.outbox()
    counts = {
        "Messages that wait for a session": len(await records.all(InboundMessage)),
        "Messages in the outbox": len(outbox),
    }
    refusals = (await records.all(Refusal))[-5:]
    lines = [f"{what}: {count}" for what, count in counts.items() if count]
    return lines + [f"{refusal.address} refused a message: {refusal.reason}" for refusal in refusals]
