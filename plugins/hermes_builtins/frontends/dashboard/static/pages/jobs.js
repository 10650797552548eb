import { api, get, post, url, watch } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ask, badge, button, confirm, dialog, empty, field, heading, table, titled, toggle, worded } from "../lib/parts.js";
import { prose } from "../lib/text.js";

const POLL_SECONDS = 2;
const RUNS_A_PAGE = 20;
const ONLY_WHILE_OPEN = "No scheduler is running, so jobs fire only while the dashboard or a terminal chat is open. Start one with `hermes gateway run`.";
const NO_SCHEDULER = "No scheduler is running, so no job fires. Start one with `hermes gateway run`.";
const NO_MODEL = "No model is set up, so a job that needs one will fail.";
const TONES = { undelivered: "bad", "cut off": "bad", overdue: "warn", parked: "warn", queued: "busy", answered: "busy" };
const UNDER_WAY = ["queued", "running", "cut off"];

const mark = (word) => (TONES[word] ? h(`span.badge.${TONES[word]}`, word) : badge(word));
const problem = (text) => text && h("p.problem", worded(text));

/** The server writes a time in its job's zone, which need not be the browser's. */
const onItsClock = (time) =>
  new Date(`${time.slice(0, 19)}Z`).toLocaleString([], { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" });
const withOffset = (time) => `${onItsClock(time)} (UTC${time.slice(19).replace("+00:00", "")})`;

/** A job that was written by hand may have no `schedule_display`. */
function scheduleOf({ schedule_display: display, schedule }) {
  if (display || !schedule) return display;
  if (typeof schedule === "string") return schedule;
  return schedule.display ?? schedule.expr ?? schedule.run_at ?? `every ${schedule.minutes}m`;
}

const notesOn = (run) => [run.late, run.error, run.delivery_error].filter(Boolean).join("\n");
const inbox = (run) => run.result === "parked" && h("a", { href: "#/inbox" }, "Answer in the Inbox");

async function showOutput(run) {
  const { text } = await get(url`dashboard/job-output?path=${run.output}`);
  dialog(`${run.name}, ${withOffset(run.due)}`, h(".row", mark(run.result), inbox(run)), problem(run.delivery_error), prose(text));
}

export async function show(view, { signal }) {
  const notices = h(".stack");
  const list = h(".stack");
  const runs = h(".stack");
  const chooser = h("select", { "aria-label": "Runs of", onchange: () => choose(chooser.value) });
  const runsHeading = h(".row.apart", h("h2", "Runs"), chooser);
  const path = (job) => url`api/jobs/${job.id}`;
  let chosen = "";
  let limit = RUNS_A_PAGE;
  let profileZone = "";
  let isZoneChosen = true;

  function edit(job = {}) {
    // With no zone set, "at 9" means the clock that the user sees, and the server may keep another.
    const browserZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    const zone = job.id || isZoneChosen || browserZone === profileZone ? job.timezone : browserZone;
    const zoneHint = `If empty: ${profileZone}, ${isZoneChosen ? "the zone in your settings" : "the zone of the computer that Hermes runs on"}.`;
    const fields = [
      field("Name", "name", { value: job.name }),
      field("Schedule", "schedule", { value: scheduleOf(job), required: true, hint: "Such as: every 2h, every weekday at 08:30, 0 9 * * 1" }),
      field("Time zone", "timezone", { value: zone, placeholder: profileZone, hint: zoneHint, suggest: Intl.supportedValuesOf("timeZone") }),
      field("Prompt", "prompt", { value: job.prompt, lines: 4 }),
      field("Deliver to", "deliver", { value: job.deliver ?? "owner", placeholder: "local", hint: "owner tells you in your chat app or on the desktop; local keeps results here. Or name a platform, such as telegram." }),
    ];
    // An unchanged schedule is not sent, as that would move the next run.
    const before = { ...job, schedule: scheduleOf(job) };
    ask(job.id ? "Edit the job" : "New job", fields, "Save", async (values) => {
      const changed = Object.fromEntries(Object.entries(values).filter(([key, value]) => value !== (before[key] ?? "")));
      if (Object.keys(changed).length) await (job.id ? api("PATCH", path(job), changed) : post("api/jobs", changed));
      await refresh();
    });
  }

  function choose(id) {
    chosen = id;
    limit = RUNS_A_PAGE;
    return refresh();
  }

  async function showRunsOf(job) {
    await choose(job.id);
    runsHeading.scrollIntoView();
  }

  function card(job, last, willFire) {
    const act = (action) => post(`${path(job)}/${action}`).then(refresh);
    const remove = () => confirm("Delete the job?", `${job.name}. Its results stay.`, "Delete", () => api("DELETE", path(job)).then(refresh));
    const runNow = button("Run now", () => act("run"), ".small");
    runNow.disabled = UNDER_WAY.includes(job.activity);
    const state = job.activity === "scheduled" && !willFire ? h("span.badge.warn", "no scheduler") : mark(job.activity);
    const fact = (name, ...value) => h("span", h("span.muted", `${name} `), value);
    return h("section.card.stack.job", { "aria-label": job.name, "data-key": job.id },
      h(".row.apart",
        h(".row.grow", h("strong", job.name), state),
        job.activity !== "completed" && toggle(job.name, job.enabled, (on) => act(on ? "resume" : "pause"))),
      job.prompt !== job.name && h("p.muted.clamped", job.prompt),
      h(".row.facts",
        fact("Schedule", scheduleOf(job)),
        job.next_run_at && fact("Next", `${onItsClock(job.next_run_at)} (${job.zone})`),
        fact("Delivers to", job.deliver || "local"),
        last && fact("Last run", withOffset(last.due), " ", mark(last.result), " ", inbox(last))),
      problem(job.problem),
      last?.result !== "parked" && problem(last?.error || last?.delivery_error),
      h(".row", runNow, last && button("Runs", () => showRunsOf(job), ".small"), button("Edit", () => edit(job), ".small"), button("Delete", remove, ".small")));
  }

  function drawChooser({ jobs, last_runs: lastRuns }) {
    const names = new Map(Object.values(lastRuns).map((run) => [run.job_id, `${run.name} (deleted)`]));
    for (const job of jobs) names.set(job.id, job.name);
    const choices = [["", "All jobs"], ...names];
    const offered = [...chooser.options].map((option) => [option.value, option.textContent]);
    // Replacing the options would close the list under the user's pointer.
    if (String(choices) !== String(offered)) fill(chooser, choices.map(([id, name]) => h("option", { value: id }, name)));
    chooser.value = chosen;
  }

  function drawRuns({ runs: shown, older_runs: older }) {
    const showOlder = () => {
      limit += RUNS_A_PAGE;
      return refresh();
    };
    const rows = shown.map((run) => ({ ...run, id: run.output }));
    fill(runs, table(rows, {
      Job: (run) => [titled(run.name, withOffset(run.due)), notesOn(run) && h("p.muted.clamped", worded(notesOn(run))), inbox(run)],
      Status: (run) => mark(run.result),
      "": (run) => button("Output", () => showOutput(run), ".small"),
    }, empty(chosen ? "This job has not run yet" : "No job has run yet")),
    older > 0 && h(".row", button(`Show older runs (${older})`, showOlder)));
  }

  function draw(state) {
    if (state.failure) {
      fill(notices, h("p.problem", { role: "alert" }, worded(state.failure)));
      fill(list);
      fill(runs);
      return;
    }
    profileZone = state.timezone;
    isZoneChosen = state.is_timezone_chosen;
    const isNeeded = state.jobs.some((job) => job.enabled || UNDER_WAY.includes(job.activity));
    const lacksModel = !state.model.ready && state.jobs.some((job) => job.enabled && !job.no_agent && !job.provider);
    fill(notices,
      isNeeded && !state.scheduler_running && h("p.notice", worded(state.runs_here ? ONLY_WHILE_OPEN : NO_SCHEDULER)),
      lacksModel && h("p.notice", worded(state.model.problem || NO_MODEL), " ", h("a", { href: "#/models" }, "Choose a model")));
    const cards = state.jobs.map((job) => card(job, state.last_runs[job.id], state.scheduler_running || state.runs_here));
    fill(list, cards.length ? cards : empty("No jobs yet", "A job gives the agent a prompt on a schedule."));
    drawChooser(state);
    drawRuns(state);
  }

  const load = () => Promise.all([get(url`dashboard/jobs?job=${chosen}&limit=${limit}`), get("dashboard/model")]).then(
    ([state, model]) => ({ ...state, model, chosen }),
    (error) => ({ failure: error.message }));
  const refresh = await watch(signal, load, draw, POLL_SECONDS);
  fill(view, heading("Jobs", "Prompts that run on a schedule.", button("New job", () => edit(), ".primary")), notices, list, runsHeading, runs);
}
