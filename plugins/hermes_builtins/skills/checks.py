"""The skills' part of `hermes doctor`."""

import shlex

from hermes import Profile
from hermes_builtins.doctor.api import Finding
from hermes_builtins.lib.wording import counted
from hermes_builtins.skills.catalog import discover


def examine(profile: Profile) -> list[Finding]:
    skills = discover(profile, None)
    broken = [
        Finding(
            "skills",
            "warning" if skill.description else "fault",
            f"{skill.name}: {skill.problem}",
            f"hermes skills lint {shlex.quote(str(skill.folder))}",
        )
        for skill in skills
        if skill.problem
    ]
    return broken or [Finding("skills", "ok", f"{counted(len(skills), 'skill')} can be read.")]
