import { read, watch } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { empty, heading, matches, searchBox, select } from "../lib/parts.js";

const LEVELS = ["debug", "info", "warning", "error"];

export async function show(view, { signal }) {
  let lines = [], words = "";
  const chosen = { log: "hermes", level: "debug" }, text = h("pre.card.log", { tabindex: 0, "aria-label": "Log" });
  function draw() {
    const atEnd = text.scrollHeight - text.scrollTop - text.clientHeight < 40, shown = lines.filter((line) => matches(words, line));
    const tone = (line) => (/^\S+ \S+ (WARNING|ERROR|CRITICAL)/.test(line) ? "span.problem" : "span");
    fill(text, shown.length ? shown.map((line) => h(tone(line), `${line}\n`)) : empty("No line to show"));
    if (atEnd) text.scrollTop = text.scrollHeight;
  }
  const load = () => read("logs.show", [chosen.log], { level: chosen.level });
  const [refresh, logs] = await Promise.all([watch(signal, load, (all) => ((lines = all.split("\n").filter(Boolean)), draw()), 5), read("logs.list")]);
  const chooser = (label, key, choices) =>
    select({ "aria-label": label, onchange: (event) => ((chosen[key] = event.target.value), refresh()) }, choices, chosen[key]);
  fill(view, heading("Logs", "The last 500 lines, kept up to date.", searchBox("Filter lines", (typed) => ((words = typed), draw())),
    chooser("File", "log", [...new Set(["hermes", ...logs.map(({ name }) => name)])]), chooser("Lowest level", "level", LEVELS)), text);
  text.scrollTop = text.scrollHeight;
}
