// A tool call, from its start to its result.
import { fill, h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { badge } from "../lib/parts.js";
import { diff } from "../lib/text.js";

const LIVE_CHARACTERS = 20_000;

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

export class Call {
  #given = {};
  #result = null;
  #live = "";
  #frame = ""; // the line that it redraws
  #isChosen = false; // the user has opened or closed it, and it stays so
  #preview = h("span.preview");
  #state = h("span.row");
  #body = h(".body");

  constructor(name, isNested) {
    const summary = h("summary", { onclick: () => (this.#isChosen = true) }, h("strong", name), this.#preview, this.#state);
    this.node = h(isNested ? "details.call.nested" : "details.call", { ontoggle: () => this.#draw() }, summary, this.#body);
  }

  /** What it was asked to do. A call that is denied never starts, and has only this. */
  describe(given) {
    this.#given = given;
    const { command, path } = this.#given;
    const first = [command, path, ...Object.values(this.#given)].find((value) => typeof value === "string");
    fill(this.#preview, first?.slice(0, 200));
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
    const { diff, exit_code: code } = this.#result.values;
    const state = entry.status !== "ok" ? badge(entry.status) : code ? h("span.badge.bad", `exit ${code}`) : null;
    fill(this.#state, state, this.began && h("span.muted", duration(Math.max(entry.time - this.began, 0))));
    if (!this.#isChosen) this.node.open = Boolean(diff || entry.images.length);
    this.#draw();
  }

  /** Only when open, as most are never looked at. */
  #draw() {
    if (!this.node.open) return;
    const { diff: changes, output, content, ...rest } = this.#result?.values ?? { output: this.#live + this.#frame };
    const images = pictures(this.#result?.images ?? []);
    if (typeof changes === "string" && changes) {
      const more = h("details", h("summary.muted", "Call and result"), block(lines(this.#given), ".muted"), block(lines(rest), ".muted"));
      return fill(this.#body, diff(changes), more);
    }
    const texts = [output, content].map((text) => block(typeof text === "string" ? text : JSON.stringify(text)));
    fill(this.#body, block(lines(this.#given), ".muted"), texts, block(lines(rest), ".muted"), images);
  }
}
