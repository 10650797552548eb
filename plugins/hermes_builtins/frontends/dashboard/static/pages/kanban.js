import { get, post, read, url, watch } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { ask, badge, button, dialog, field, form, heading, select, titled, toast, worded } from "../lib/parts.js";
import { prose } from "../lib/text.js";

const COLUMNS = { "To do": ["todo"], Ready: ["ready"], Running: ["running"], "Needs you": ["blocked", "triage"], Done: ["done"] };
const MOST_DONE = 50;
const POLL_SECONDS = 2;

const titlesOf = (tasks) => tasks.map((task) => `“${task.title}”`).join(", ");

async function assigneeField(value) {
  const profiles = await read("profile.list");
  return field("Assignee", "assignee", { value, choices: ["", ...profiles.map((each) => each.name)] });
}

/** What its status alone would hide. */
function remarkOn(task) {
  if (task.status === "running") return !task.has_worker && "No worker is at it now. The gateway starts one.";
  if (task.status === "ready") return !task.assignee && "It waits for an assignee.";
  return task.has_worker && task.status !== "done" && "Its worker is finishing a step, and starts nothing new.";
}

function whatClosingDoes(task) {
  const sentences = [];
  if (task.status === "running") sentences.push("Its worker will start nothing new.");
  if (task.releases.length) sentences.push(`These wait only for it, and will then start: ${titlesOf(task.releases)}.`);
  return sentences.join(" ");
}

/** The box keeps its text until that is saved, through a closed dialog and a reload. */
function commentBox(path, saved) {
  const draftName = `comment ${path}`;
  const keep = () => sessionStorage.setItem(draftName, box.value);
  const hint = "The buttons below save it too.";
  const control = field("Comment", "text", { value: sessionStorage.getItem(draftName), lines: 2, required: true, hint, oninput: keep });
  const box = control.querySelector("textarea");

  async function save() {
    const text = box.value;
    if (!text.trim()) return;
    await post(`${path}/comment`, { text });
    box.value = box.value.startsWith(text) ? box.value.slice(text.length) : box.value;
    keep();
  }

  return { save, node: form(control, "Add the comment", () => save().then(saved)) };
}

async function openTask(path, changed) {
  const shown = new AbortController();
  const details = h(".stack");
  const actions = h(".row");
  const comment = commentBox(path, () => refresh());

  /** The comment goes first, so that a worker that the action starts has it. */
  async function act(action, text = "") {
    await comment.save();
    const result = await post(`${path}/${action}`, { text }).finally(() => Promise.all([refresh(), changed()]));
    node.close();
    return result;
  }

  async function block() {
    const hint = "A running command finishes. Nothing new starts.";
    ask("Block", field("Reason", "reason", { required: true, hint }), "Block", ({ reason }) => act("block", reason));
  }

  async function assign(task) {
    ask("Assign", await assigneeField(task.assignee), "Assign", ({ assignee }) => act("assign", assignee));
  }

  async function complete() {
    const fields = [h("p", whatClosingDoes(await get(path))), field("Summary", "summary")];
    ask("Complete", fields, "Complete", ({ summary }) => act("complete", summary));
  }

  async function archive() {
    const task = await get(path);
    const text = `${whatClosingDoes(task)} You can restore it from Archived, below the board.`;
    ask("Archive the task?", h("p", text), "Archive", async () => {
      const { releases } = await act("archive");
      toast(`Archived “${task.title}”.${releases.length ? ` That released ${titlesOf(releases)}.` : ""}`);
    }, ".danger");
  }

  function draw(task) {
    const is = (...states) => states.includes(task.status);
    fill(details,
      h(".row", badge(task.status), h("code", task.id), h("span.muted", task.assignee || "unassigned"), task.parents.map((parent) => badge(`after ${parent}`))),
      is("blocked") && h("p.problem", worded(task.block_reason)),
      h("p.muted", remarkOn(task)),
      [task.body, task.summary, task.result].filter(Boolean).map(prose),
      h(".row", task.attachments.map((file) => badge(file.filename))),
      task.comments.map((each) => titled(`${each.author}, ${ago(each.created_at)}`, h("span.raw", each.body))),
      is("done", "archived") && h("p.muted", "The task is closed, so no worker will read a new comment."));
    fill(actions,
      is("blocked", "triage") && button("Unblock", () => act("unblock")),
      is("todo", "ready", "running") && button("Block", block),
      is("todo", "ready", "blocked", "triage") && button("Assign", () => assign(task)),
      !is("done", "archived") && button("Complete", complete),
      is("archived") ? button("Restore", () => act("unarchive").then(tellRestored)) : button("Archive", archive));
  }

  let title;
  const load = async () => {
    const task = await get(path);
    title = task.title;
    return task;
  };
  const refresh = await watch(shown.signal, load, draw, POLL_SECONDS);
  const node = dialog(title, details, comment.node, actions);
  node.addEventListener("close", () => shown.abort());
}

function tellRestored(task) {
  toast(`Restored “${task.title}”.${task.held.length ? ` These wait for it again: ${titlesOf(task.held)}.` : ""}`);
}

export async function show(view, { id, signal }) {
  const name = id || "default";
  const path = url`dashboard/boards/${name}`;
  const failure = h("p.problem", { role: "alert" });
  const board = h(".board");
  const archived = h("details", { hidden: true });
  const chooser = h("span");
  const open = (task) => openTask(path + url`/${task.id}`, refresh);

  async function create() {
    const fields = [
      field("Title", "title", { required: true }),
      field("Details", "body", { lines: 4 }),
      await assigneeField("default"),
      field("Priority", "priority", { type: "number", value: 0, required: true }),
      field("Waits for", "parents", { hint: "The ids of other tasks, if any." }),
    ];
    ask("New task", fields, "Create", (task) => post(path, { ...task, parents: task.parents.match(/[^\s,]+/g) ?? [] }).then(refresh));
  }

  function card(task) {
    const lines = [
      h("strong", task.title),
      task.status === "blocked" && h("span.problem.clamped", task.block_reason),
      remarkOn(task) && h("span.muted", remarkOn(task)),
      h("span.muted", `${task.assignee || "unassigned"} · ${task.id}`),
    ];
    return button(lines, () => open(task), ".card.task");
  }

  function lane(title, tasks) {
    const shown = title === "Done" ? tasks.toSorted((a, b) => b.completed_at - a.completed_at).slice(0, MOST_DONE) : tasks;
    return h("section.lane", { "aria-label": title },
      h("h2", title, " ", h("span.muted", String(tasks.length))),
      shown.map(card),
      shown.length < tasks.length && h("p.muted", worded("`hermes kanban list` has the older ones.")));
  }

  function archivedRow(task) {
    const restore = () => post(path + url`/${task.id}/unarchive`).then(tellRestored).finally(refresh);
    return h("li.row", { "data-key": task.id }, h("span.grow", task.title), button("Open", () => open(task), ".small"), button("Restore", restore, ".small"));
  }

  function draw({ tasks = [], problem }) {
    const having = (states) => tasks.filter((task) => states.includes(task.status));
    const putAway = having(["archived"]).toSorted((a, b) => b.changed_at - a.changed_at);
    fill(failure, worded(problem));
    fill(board, !problem && Object.entries(COLUMNS).map(([title, states]) => lane(title, having(states))));
    fill(archived, h("summary", `Archived (${putAway.length})`), h("ul.entries", putAway.map(archivedRow)));
    archived.hidden = !putAway.length;
  }

  const load = () => get(path).then((tasks) => ({ tasks }), (error) => ({ problem: error.message }));
  const refresh = await watch(signal, load, draw, POLL_SECONDS);
  const about = "Workers take ready tasks while the gateway or `hermes kanban run` is running.";
  view.classList.add("wide");
  fill(view, heading("Kanban", about, chooser, button("New task", create, ".primary")), failure, board, archived);
  const names = [...new Set(["default", name, ...(await read("kanban.boards"))])];
  const onchange = (event) => (location.hash = url`#/kanban/${event.target.value}`);
  fill(chooser, names.length > 1 && select({ "aria-label": "Board", onchange }, names, name));
}
