"""One run of a job. Its record is in the store from start to end, so a run that a crash cut off is taken up."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from hermes import HermesError, History, Profile, Session, SessionBusy, State, StateConflict, TurnEnded, UserMessage
from hermes.files import read_text, write_atomic
from hermes.store import read_state
from hermes_builtins.approvals.api import describe_question
from hermes_builtins.driver.api import Driver
from hermes_builtins.lib.clock import zone_of
from hermes_builtins.lib.heartbeats import SILENT, is_silent
from hermes_builtins.skills.api import load_skill
from hermes_builtins.work.cron import SOURCE, heartbeat, heartbeat_context, jobs, owner, preflight
from hermes_builtins.work.cron.jobs import Job
from hermes_builtins.work.cron.jobs_file import JobsFile
from hermes_builtins.work.cron.options import Options
from hermes_builtins.work.cron.outputs import (
    NAMESPACE,
    PARKED,
    RESULT_HEADING,
    output_files,
    output_folder,
    run_records,
)
from hermes_builtins.work.cron.questions import put_questions
from hermes_builtins.work.cron.scripts import run_script, wakes_the_agent
from hermes_builtins.work.cron.times import read_time, written

CONTEXT_CHARACTERS = 8_000
NOTE = (
    "(This is a scheduled job, and nobody is there to ask. Your final answer is its result. If there is nothing to "
    f"report, answer only {SILENT}.)"
)


def first_ending(history: History) -> TurnEnded | None:
    """Return the end of the run's own turn. A user may go on talking in its session."""
    return next(history.entries(TurnEnded), None)


class Run:
    """One run of a job. `record` holds the job as it was, the time that it was `due`, and how far the run has come."""

    def __init__(self, profile: Profile, state: State) -> None:
        self._profile = profile
        self._state = state
        self.record: dict[str, Any] = state.value
        self.job: Job = self.record["job"]

    async def complete(self) -> dict[str, Any]:
        if "status" not in self.record:
            try:
                status, text = await self._result()
            except (HermesError, OSError) as error:
                status = "error"
                text = self._profile.secrets.mask(str(error))
            await self._save(status=status, text=text)
        return await self._publish()

    async def resume(self) -> None:
        """Run a parked turn further, unless another process does."""
        with suppress(SessionBusy):
            async with await self._session() as session:
                await self._profile.get(Driver).run(session)
            for target in preflight.targets_of(self.job):  # it may have parked again
                await put_questions(self._profile, self.job, session.id, target)

    async def conclude(self, history: History) -> dict[str, Any]:
        """Finish a parked run whose turn has ended, or whose session is gone."""
        if "status" not in self.record:
            ending = first_ending(history) or TurnEnded("failed", reason="Its session was deleted while it waited.")
            status, text = _result_of(ending)
            await self._save(status=status, text=text)
        return await self._publish()

    async def _publish(self) -> dict[str, Any]:
        output = self._write_output()
        if "delivery_error" not in self.record:
            was_cut_off = bool(self.record.get("delivery_begun"))
            await self._save(delivery_begun=True)
            await self._save(delivery_error=await self._deliver(was_cut_off))
        if not await self._is_overtaken():
            await self._profile.get(JobsFile).change(self.job["id"], self._mark_job)
        return await self._finish(output)

    async def _save(self, **facts: Any) -> None:
        self.record |= facts
        await (await self._profile.store()).set_state(self._state)
        self._state = self._state._replace(version=self._state.version + 1)

    async def _result(self) -> tuple[str, str]:
        job = self.job
        if jobs.is_reminder(job):
            return "ok", str(job.get("prompt") or job["name"])
        identity = await self._profile.hooks.first("job_identity", profile=self._profile, job=job)
        if identity:  # the record holds a copy of the job, so jobs.json stays as it is
            job["runs_as"], job["workspace"] = identity
        workspace = preflight.workspace_of(self._profile, job)
        workspace.mkdir(parents=True, exist_ok=True)
        if job.get("script") and "printed" not in self.record:
            if self.record.get("script_started"):
                raise HermesError(
                    "Hermes stopped while the script ran, so it may have run in part. It was not repeated."
                )
            await self._save(script_started=True)
            await self._save(printed=await run_script(self._profile, job["script"], workspace))
        printed = self.record.get("printed", "")
        if not wakes_the_agent(printed):
            return "silent", printed
        if jobs.is_true(job.get("no_agent")):
            return "ok" if printed and not is_silent(printed) else "silent", printed
        if job.get("heartbeat") and "conversation" not in self.record:
            await self._save(conversation=await heartbeat.conversation_to_join(self._profile, job))
        if self.record.get("conversation"):
            return await self._take_turn_in_conversation(printed)
        async with await self._session() as session:
            await session.post(self._message(await self._notes(session), printed), key="prompt")
            await self._profile.get(Driver).run(session)
        ending = first_ending(session.history)
        return _result_of(ending) if ending else ("parked", self._what_it_waits_for(session.history))

    async def _take_turn_in_conversation(self, printed: str) -> tuple[str, str]:
        id = self.record["conversation"]
        message = self._message([heartbeat.NOTE], printed)
        beat = await heartbeat.take_turn(self._profile, self.job, id, self.record["session"], message)
        self.record["shown_by"] = beat.shown_by  # it is saved with the status
        if not beat.ending:
            return "ok", f"{self.job['name']} waits for you in its conversation: {self._profile.command} -r {id}"
        return ("silent", beat.ending.reason) if beat.ending.status == "interrupted" else _result_of(beat.ending)

    def _what_it_waits_for(self, history: History) -> str:
        command = f"{self._profile.command} approvals"
        how = f"It waits for an approval. Answer in the dashboard's Inbox, or see `{command} list`."
        asked = map(describe_question, history.open_questions.values())
        return self._profile.secrets.mask("\n".join([how, *asked]))

    async def _session(self) -> Session:
        profile = self._profile
        job = self.job
        id = self.record["session"]
        model = preflight.model_of(job)
        if await (await profile.store()).read(id, -1):
            session = await Session.resume(profile, id, model=model)
        else:
            session = await Session.open(
                profile,
                workspace=preflight.workspace_of(profile, job),
                source=SOURCE,
                user=job.get("runs_as") or job.get("user") or "",
                id=id,
                model=model,
                options=await preflight.options_of(profile, job),
            )
        session.options["yolo"] = preflight.approves_all(profile)
        return session

    async def _notes(self, session: Session) -> list[str]:
        """Return what a run with a session of its own is told before its prompt."""
        context = [NOTE]
        if self.job.get("heartbeat"):
            context.append(await heartbeat_context.context_of(self._profile, self.job))
        for name in jobs.skills_of(self.job):
            try:
                context.append(await load_skill(session, name))
            except HermesError as error:
                session.notify(f"The job {self.job['name']} runs without the skill {name}: {error}")
                context.append(f"(The skill {name} could not be loaded. Say so in your answer.)")
        return context

    def _message(self, notes: list[str], printed: str) -> UserMessage:
        context = list(notes)
        if self.job.get("script"):
            context.append(f"The job's script printed:\n<output>\n{printed}\n</output>")
        for id in jobs.names_in(self.job.get("context_from")):
            for last in output_files(self._profile, id)[-1:]:
                text = read_text(last, 20_000_000).rpartition(RESULT_HEADING)[2][:CONTEXT_CHARACTERS]
                context.append(f"The last result of the job {id}:\n<output>\n{text.strip()}\n</output>")
        prompt = self.job.get("prompt") or "Do as the skill or the script's output says."
        return UserMessage(prompt, context="\n\n".join(context))

    def _write_output(self) -> Path:
        record = self.record
        folder = output_folder(self._profile, self.job["id"])
        facts = [f"Due: {record['due']}", f"Status: {record['status']}", *filter(None, [record["late"]])]
        path = folder / f"{record['file']}.md"
        write_atomic(path, "\n\n".join([f"# {self.job['name']}", *facts]) + f"\n{RESULT_HEADING}{record['text']}\n")
        return path

    def _announcement(self) -> str:
        """Return the result as the user gets it, or "" if there is nothing to say."""
        job = self.job
        record = self.record
        text = f"{record['text']}\n\n{record['late']}".strip()
        if record["status"] == "silent" or record.get("shown_by") == "chat":
            return ""
        if record["status"] == "error":
            return f"{job['name']} failed:\n{text}"
        is_wrapped = self._profile.config.section("cron", Options).wrap_response and not job.get("heartbeat")
        if record["status"] == "ok" and not is_wrapped:
            return text
        return f"Reminder: {text}" if jobs.is_reminder(job) else f"{job['name']}:\n{text}"

    async def _deliver(self, was_cut_off: bool) -> str:
        """Send the result to each target, and return what went wrong, or ""."""
        profile = self._profile
        job = self.job
        record = self.record
        text = self._announcement()
        problems = []
        for target in preflight.targets_of(job) if text else ():
            try:
                if record["status"] == "parked" and await put_questions(profile, job, record["session"], target):
                    continue
                key = f"{record['session']}/{record['status']}/{target}"
                if target.lower() == owner.OWNER:
                    await owner.tell(profile, job, text, key, is_on_screen=record.get("shown_by") == "screen")
                elif problem := await self._deliver_by_plugin(target, text, key, was_cut_off):
                    problems.append(problem)
            except HermesError as error:
                problems.append(profile.secrets.mask(f"Not delivered to {target}: {error}"))
        return " ".join(problems)

    async def _deliver_by_plugin(self, target: str, text: str, key: str, was_cut_off: bool) -> str:
        hooks = self._profile.hooks
        given: dict[str, Any] = {"profile": self._profile, "job": self.job, "target": target, "text": text, "key": key}
        if not was_cut_off:
            is_sent = await hooks.first("deliver_result", **given)
            return "" if is_sent else f"No plugin delivers to {target}; the result is in cron/output."
        for impl in hooks.impls("deliver_result"):
            if "key" in impl.argnames and await hooks.call(impl, **given):  # any other might send it twice
                return ""
        return f"The delivery to {target} was cut off, and may not have arrived."

    async def _is_overtaken(self) -> bool:
        """Return whether the job has run again while this run was parked."""
        if not self._state.key.startswith(PARKED):
            return False
        return any(state.key != self.record["key"] for state in (await run_records(self._profile, self.job["id"]))[:1])

    def _mark_job(self, job: Job) -> None:
        record = self.record
        zone = zone_of(self._profile, job.get("timezone"))
        job["last_run_at"] = written(read_time(record["started"], zone), zone)
        job["last_status"] = "ok" if record["status"] == "silent" else record["status"]
        job["last_error"] = record["text"][:500] if record["status"] == "error" else None
        job["last_delivery_error"] = record["delivery_error"] or None

    async def _finish(self, output: Path) -> dict[str, Any]:
        profile = self._profile
        record = self.record
        id = self.job["id"]
        kept = {key: record[key] for key in ("version", "due", "started", "status", "late", "delivery_error")}
        kept |= {"job_id": id, "name": self.job["name"], "output": str(output.relative_to(profile.home))}
        kept["session_id"] = record.get("conversation") or record["session"]
        kept["error"] = record["text"][:500] if record["status"] in ("error", "parked") else ""
        store = await profile.store()
        writes = [self._state._replace(value=None)]
        writes.append((await read_state(store, NAMESPACE, record["key"]))._replace(value=kept))
        if record["status"] == "parked":
            of_this_ending = ("status", "text", "delivery_begun", "delivery_error")
            begun = {key: value for key, value in record.items() if key not in of_this_ending}
            writes.append(State(NAMESPACE, PARKED + record["session"], begun))
        await store.set_state(*writes)
        await self._drop_old_runs()
        # A result for the owner reaches an open chat by itself, and another user's is not for this screen.
        is_for_the_screen = not owner.is_target(self.job) and not self.job.get("user")
        return kept | {"text": record["text"], "for_the_screen": self._announcement() if is_for_the_screen else ""}

    async def _drop_old_runs(self) -> None:
        profile = self._profile
        id = self.job["id"]
        retention = profile.config.section("cron", Options).output_retention
        if not retention:
            return
        records = await run_records(profile, id)
        spared = [state for state in records if state.key == self.record["key"] or state.value["status"] == "parked"]
        if self.job.get("heartbeat"):  # what it last said must outlast many silent beats
            spared += [state for state in records if state.value["status"] == "ok"][: heartbeat_context.EARLIER_RESULTS]
        old = [state._replace(value=None) for state in records[retention:] if state not in spared]
        with suppress(StateConflict):  # a parked run of this job has ended at the same moment, and drops them
            await (await profile.store()).set_state(*old)
        in_use = {profile.home / state.value["output"] for state in spared}
        for path in set(output_files(profile, id)[:-retention]) - in_use:
            path.unlink(missing_ok=True)


def _result_of(ending: TurnEnded) -> tuple[str, str]:
    if ending.status != "completed":
        return "error", f"{ending.reason}\n\n{ending.answer}".strip()
    return "silent" if is_silent(ending.answer) else "ok", ending.answer
