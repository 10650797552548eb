// A tool call, from its start to its result.
import { fill, h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { badge } from "../lib/parts.js";
import { diff, prose } from "../lib/text.js";

const LIVE_CHARACTERS = 20_000;
const LAST_LINES = 4;
const DIAGNOSTIC_LINES = 5;
const COMMANDS = ["terminal", "execute_code"];
const BOXES = { completed: "✓", in_progress: "▸", cancelled: "–" };

export const pictures = (images) =>
  images.map((image) => h("img.picture", { src: `data:${image.media_type};base64,${image.base64}`, alt: "An attached image" }));

export function parsed(text) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? value : { output: text };
  } catch {
    return { output: text };
  }
}

const lines = (values) =>
  Object.entries(values)
    .filter(([, value]) => value !== null && value !== "")
    .map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join("\n");
const block = (text, kind = "") => text && h(`pre${kind}`, { tabindex: 0 }, text);

function checklist(todos) {
  const item = ({ status, content }) =>
    h("li", { "data-status": status }, h("span.box", { role: "img", "aria-label": String(status).replace("_", " ") }, BOXES[status]), h("span", String(content)));
  return h("ul.checklist", todos.map(item));
}

function progress(todos) {
  const kept = todos.filter(({ status }) => status !== "cancelled");
  return `${kept.filter(({ status }) => status === "completed").length} of ${kept.length} done`;
}

function lastLines(output) {
  const all = output.trimEnd().slice(-2000).split("\n");
  return [all.length > LAST_LINES ? "…" : "", ...all.slice(-LAST_LINES)].join("\n").replace(/^\n+/, "");
}

function brief(diagnostics) {
  const more = diagnostics.length - DIAGNOSTIC_LINES;
  return [...diagnostics.slice(0, DIAGNOSTIC_LINES), ...(more > 0 ? [`and ${more} more`] : [])].join("\n");
}

export class Call {
  #given = {};
  #result = null;
  #live = "";
  #frame = ""; // the line that it redraws
  #isChosen = false; // the user has opened or closed it, and it stays so
  #preview = h("span.preview");
  #state = h("span.row");
  #glimpse = h("span.glimpse"); // what shows while it is closed
  #body = h(".body");

  /** `parent` is the call whose script made this one, or "session" for the user's own. */
  constructor(name, parent) {
    this.name = name;
    this.parent = parent;
    const summary = h("summary", { onclick: () => (this.#isChosen = true) }, h("strong", name), this.#preview, this.#state, this.#glimpse);
    this.node = h(parent && parent !== "session" ? "details.call.nested" : "details.call", { ontoggle: () => this.#draw() }, summary, this.#body);
  }

  /** What it was asked to do. A call that is denied never starts, and has only this. */
  describe(given) {
    this.#given = given;
    const { command, path } = this.#given;
    const first = [command, path, ...Object.values(this.#given)].find((value) => typeof value === "string");
    fill(this.#preview, this.#plan ? this.#plan.trim().split("\n")[0].replace(/^#+ */, "") : first?.slice(0, 200));
  }

  start(entry) {
    this.began = entry.time;
    this.describe(entry.arguments);
    fill(this.#state, badge("running"));
  }

  output(text) {
    this.#live = (this.#live + text).slice(-LIVE_CHARACTERS);
    if (!this.#isChosen) this.node.open = true;
    this.#draw();
  }

  progress(frame) {
    this.#frame = frame;
    this.output("");
  }

  finish(entry) {
    this.#result = { values: parsed(entry.content), images: entry.images };
    const { diff, exit_code: code, output, session_id: job, diagnostics, accepted } = this.#result.values;
    const isDetached = this.name === "terminal" && job && code === null;
    if (this.#todos) fill(this.#preview, progress(this.#todos));
    const tail = COMMANDS.includes(this.name) && typeof output === "string" ? lastLines(output) : "";
    const found = Array.isArray(diagnostics) ? brief(diagnostics) : "";
    const refusal = entry.refusal;
    fill(this.#glimpse, tail && h("span.tail", tail), refusal && h("span.tail.refusal", lastLines(refusal)), found && h("span.diagnostics", found));
    const state = entry.status !== "ok" ? badge(entry.status) : code ? h("span.badge.bad", `exit ${code}`) : null;
    const verdict = this.#plan && badge(accepted ? "accepted" : "not accepted");
    fill(this.#state, state, verdict, isDetached && badge("in the background"), this.began && h("span.muted", duration(Math.max(entry.time - this.began, 0))));
    const isWorthOpening = diff || entry.images.length || this.#todos || (this.#plan && accepted) || this.parent === "session";
    if (!this.#isChosen) this.node.open = Boolean(isWorthOpening);
    this.#draw();
  }

  get #plan() {
    return this.name === "propose_plan" && typeof this.#given.plan === "string" ? this.#given.plan : "";
  }

  get #todos() {
    const todos = this.name === "todo" && this.#result?.values.todos;
    return Array.isArray(todos) && todos.length ? todos : null;
  }

  /** Only when open, as most are never looked at. */
  #draw() {
    if (!this.node.open) return;
    if (this.#todos) return fill(this.#body, checklist(this.#todos));
    if (this.#plan) return fill(this.#body, prose(this.#plan));
    const { diff: changes, output, content, ...rest } = this.#result?.values ?? { output: this.#live + this.#frame };
    const images = pictures(this.#result?.images ?? []);
    if (typeof changes === "string" && changes) {
      const more = h("details", h("summary.muted", "Call and result"), block(lines(this.#given), ".muted"), block(lines(rest), ".muted"));
      return fill(this.#body, diff(changes), more);
    }
    const texts = [output, content].map((text) => block(typeof text === "string" ? text : JSON.stringify(text)));
    if (this.parent === "session" && this.name === "terminal" && output) return fill(this.#body, texts);
    fill(this.#body, block(lines(this.#given), ".muted"), texts, block(lines(rest), ".muted"), images);
  }
}
