import hashlib
import json

import pytest

from hermes import State
from hermes.hooks import invoke


@pytest.fixture(autouse=True)
def manual(home):
    home.configure(approvals={"mode": "manual"})


async def test_always_covers_what_was_shown_until_it_is_revoked(home, attended, attempt, person, victim):
    person.answers = ["always"]
    await attempt(await attended(), f"rm -r {victim().name}")
    later = await attended()
    await attempt(later, f"rm -r {victim().name}", timeout=9)
    assert len(person.asked) == 1 and not (home.workspace / "victim").exists()

    await attempt(later, f"rm -r {victim('other').name}")
    await attempt(later, "rm -r victim", workdir="other")
    assert len(person.asked) == 3

    [grant] = json.loads((await invoke(home.run, "approvals", "grants", "--json")).stdout)
    assert (grant["covers"], grant["directory"]) == ("rm -r victim", str(home.workspace))
    assert (await invoke(home.run, "approvals", "revoke", grant["id"][:6])).returncode == 0
    await attempt(later, "rm -r victim")
    assert len(person.asked) == 4


@pytest.mark.parametrize(("answer", "lasting"), [("session", True), ("always", False)])
async def test_a_grant_for_the_session_outlives_a_resume_only(home, attended, attempt, person, answer, lasting):
    home.configure(approvals={"mode": "manual", "lasting_grants": lasting})
    person.answers = [answer]
    await attempt(first := await attended(), "rm -rf victim")
    await attempt(await attended(resume=first.id), "rm -rf victim")
    assert len(person.asked) == 1
    await attempt(await attended(), "rm -rf victim")
    assert len(person.asked) == 2


async def test_a_command_whose_target_can_change_is_never_remembered(attended, attempt, person):
    person.answers = ["always"]
    session = await attended()
    await attempt(session, 'rm -rf "./victim$SUFFIX"')
    await attempt(session, 'rm -rf "./victim$SUFFIX"')
    assert len(person.asked) == 2


async def test_one_users_grant_is_not_anothers(attended, attempt, person):
    person.answers = ["always"]
    await attempt(await attended(user="a"), "rm -rf victim")
    await attempt(await attended(user="b"), "rm -rf victim")
    assert len(person.asked) == 2


@pytest.mark.parametrize(("user", "asked"), [("telegram:7", 1), ("", 0)])
async def test_a_guests_own_grant_to_leave_the_sandbox_is_asked_again(attended, attempt, person, user, asked):
    session = await attended(user=user)
    await attempt(session, tool="write_file", path="~/.config/app/x", content="")
    [verdict] = person.asked.pop().verdicts
    covered = {"tool": "write_file", "covers": verdict.detail["scope"], "directory": "", "backend": "local"}
    covered |= {"user": user, "guard": "sandbox", "reason": verdict.reason}
    id = hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()[:16]  # as earlier releases stored it
    await session.store.set_state(State("approvals", f"grant/{id}", {"version": 1, **covered, "granted": 0}))
    person.answers = ["always"]
    for _ in range(2):
        await attempt(await attended(user=user), tool="write_file", path="~/.config/app/x", content="")
    assert len(person.asked) == asked
