"""One run of a job. Its record is in the store from start to end, so a run that a crash cut off is taken up."""

from pathlib import Path
from typing import Any

from hermes import HermesError, ModelChoice, Profile, Session, State, UserMessage
from hermes.files import read_text, write_atomic
from hermes_builtins.cron import SOURCE, jobs
from hermes_builtins.cron.jobs import Job
from hermes_builtins.cron.options import Options
from hermes_builtins.cron.scripts import run_script, wakes_the_agent
from hermes_builtins.cron.times import read_time, written, zone_of
from hermes_builtins.skills.api import load_skill

NAMESPACE = "cron"
SILENT = "[SILENT]"
RESULT_HEADING = "\n## Response\n\n"
CONTEXT_CHARACTERS = 8_000
NOTE = (
    "(This is a scheduled job, and nobody is there to ask. Your final answer is its result. If there is nothing to "
    f"report, answer only {SILENT}.)"
)


def output_folder(profile: Profile, id: str) -> Path:
    return profile.home / "cron" / "output" / (jobs.slug(id) or "job")


async def history(profile: Profile, id: str = "") -> list[dict[str, Any]]:
    """Finished runs, newest first."""
    states = await (await profile.store()).list_state(NAMESPACE, f"run/{id}{id and '/'}")
    return sorted((state.value for state in states), key=lambda run: run["started"], reverse=True)


class Run:
    """`record` holds the job as it was, the time that it was `due`, and how far the run has come."""

    def __init__(self, profile: Profile, state: State) -> None:
        self._profile, self._state = profile, state
        self.record: dict[str, Any] = state.value
        self.job: Job = self.record["job"]

    async def complete(self) -> dict[str, Any]:
        if "status" not in self.record:
            try:
                status, text = await self._result()
            except (HermesError, OSError) as error:
                status, text = "error", self._profile.secrets.mask(str(error))
            await self._note(status=status, text=text)
        output = self._write_output()
        if "delivery_error" not in self.record:
            # Noted first: after a crash, a result that may be lost is better than one that comes twice.
            await self._note(delivery_error="The delivery was cut off, and may not have arrived.")
            await self._note(delivery_error=await self._deliver())
        return await self._finish(output)

    async def _note(self, **facts: Any) -> None:
        self.record |= facts
        await (await self._profile.store()).set_state(self._state)
        self._state = self._state._replace(version=self._state.version + 1)

    async def _result(self) -> tuple[str, str]:
        job, workspace = self.job, Path(self.job.get("workdir") or self._profile.home / "workspace").expanduser()
        workspace.mkdir(exist_ok=True) if not job.get("workdir") else None
        if not workspace.is_dir():
            raise HermesError(f"Its workdir, {workspace}, is not a folder. Change it with `hermes cron edit`.")
        if job.get("script") and "printed" not in self.record:
            if self.record.get("script_started"):
                raise HermesError(
                    "Hermes stopped while the script ran, so it may have run in part. It was not repeated."
                )
            await self._note(script_started=True)
            await self._note(printed=await run_script(self._profile, job["script"], workspace))
        if not wakes_the_agent(printed := self.record.get("printed", "")):
            return "silent", printed
        if jobs.is_true(job.get("no_agent")):
            return "ok" if printed and not _is_silent(printed) else "silent", printed
        async with await self._session(workspace) as session:
            await session.post(await self._message(session, printed), key="prompt")
            ending = await session.run() or (None if session.history.in_turn else session.history.ending)
        if not ending:
            return "parked", "It waits for an approval. See `hermes approvals list`."
        if ending.status != "completed":
            return "error", f"{ending.reason}\n\n{ending.answer}".strip()
        return "silent" if _is_silent(ending.answer) else "ok", ending.answer

    async def _session(self, workspace: Path) -> Session:
        profile, job, id = self._profile, self.job, self.record["session"]
        named = job["model"] if isinstance(job.get("model"), dict) else job
        settings = {"base_url": job["base_url"]} if job.get("base_url") else {}
        model = ModelChoice(named.get("provider") or job.get("provider") or "", named.get("model") or "", settings)
        if await (await profile.store()).read(id, -1):
            session = await Session.resume(profile, id, model=model)
        else:
            options = {"toolsets": toolsets} if (toolsets := jobs.names_in(job.get("enabled_toolsets"))) else {}
            user = job.get("user") or ""
            session = await Session.open(
                profile, workspace=workspace, source=SOURCE, user=user, id=id, model=model, options=options
            )
        session.options["yolo"] = str(profile.config.get("approvals.cron_mode")).lower() in ("approve", "allow")
        return session

    async def _message(self, session: Session, printed: str) -> UserMessage:
        context = [NOTE]
        for name in jobs.skills_of(self.job):
            try:
                context.append(await load_skill(session, name))
            except HermesError as error:
                session.notify(f"The job {self.job['name']} runs without the skill {name}: {error}")
                context.append(f"(The skill {name} could not be loaded. Say so in your answer.)")
        context += [f"The job's script printed:\n<output>\n{printed}\n</output>"] * bool(self.job.get("script"))
        for id in jobs.names_in(self.job.get("context_from")):
            for last in sorted(output_folder(self._profile, id).glob("*.md"))[-1:]:
                text = read_text(last, 20_000_000).rpartition(RESULT_HEADING)[2][:CONTEXT_CHARACTERS]
                context.append(f"The last result of the job {id}:\n<output>\n{text.strip()}\n</output>")
        prompt = self.job.get("prompt") or "Do as the skill or the script's output says."
        return UserMessage(prompt, context="\n\n".join(context))

    def _write_output(self) -> Path:
        record, folder = self.record, output_folder(self._profile, self.job["id"])
        facts = [f"Due: {record['due']}", f"Status: {record['status']}", *filter(None, [record["late"]])]
        path = folder / f"{record['file']}.md"
        write_atomic(path, "\n\n".join([f"# {self.job['name']}", *facts]) + f"\n{RESULT_HEADING}{record['text']}\n")
        return path

    async def _deliver(self) -> str:
        """What went wrong, or nothing."""
        profile, job, record, problems = self._profile, self.job, self.record, []
        wrapped = profile.config.section("cron", Options).wrap_response or record["status"] != "ok"
        heading = f"{job['name']}{' failed' * (record['status'] == 'error')}:\n" * wrapped
        text = f"{heading}{record['text']}\n\n{record['late']}".strip()
        for target in jobs.names_in(job.get("deliver")) if record["status"] != "silent" else ():
            if target.lower() == "local" or (target.lower() == "origin" and not job.get("origin")):
                continue
            try:
                if not await profile.hooks.first("deliver_result", profile=profile, job=job, target=target, text=text):
                    problems.append(f"No plugin delivers to {target}; the result is in cron/output.")
            except HermesError as error:
                problems.append(profile.secrets.mask(f"Not delivered to {target}: {error}"))
        return " ".join(problems)

    async def _finish(self, output: Path) -> dict[str, Any]:
        profile, record, id = self._profile, self.record, self.job["id"]
        failed = record["status"] in ("error", "parked")
        with jobs.changing(profile) as every:
            for job in (job for job in every if job["id"] == id):
                zone = zone_of(profile, job.get("timezone"))
                job["last_run_at"] = written(read_time(record["started"], zone), zone)
                job["last_status"], job["last_error"] = ("error", record["text"][:500]) if failed else ("ok", None)
                job["last_delivery_error"] = record["delivery_error"] or None
        kept = {key: record[key] for key in ("version", "due", "started", "status", "late", "delivery_error")}
        kept |= {"job_id": id, "name": self.job["name"], "output": str(output.relative_to(profile.home))}
        kept |= {"session_id": record["session"], "error": record["text"][:500] if failed else ""}
        store, retention = await profile.store(), profile.config.section("cron", Options).output_retention
        older = sorted(await store.list_state(NAMESPACE, f"run/{id}/"), key=lambda state: state.value["started"])
        dropped = [state._replace(value=None) for state in older[: max(len(older) + 1 - retention, 0)] if retention]
        await store.set_state(self._state._replace(value=None), State(NAMESPACE, record["key"], kept), *dropped)
        for path in sorted(output.parent.glob("*.md"))[:-retention] if retention else ():
            path.unlink()
        return kept | {"text": record["text"]}


def _is_silent(text: str) -> bool:
    lines = text.strip().upper().splitlines() or [""]
    return lines[0].lstrip("*` ").startswith(SILENT) or lines[-1].strip("*`. ") == SILENT
