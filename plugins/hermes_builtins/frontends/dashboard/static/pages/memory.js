import { read, run, watch } from "../lib/api.js";
import { changes } from "../lib/changes.js";
import { fill, h } from "../lib/dom.js";
import { ask, button, confirm, field, heading, titled, worded } from "../lib/parts.js";

const TITLES = { memory: "The agent's notes", user: "About you", project: "This project" };
const ARCHIVED_A_PAGE = 200;
const POLL_SECONDS = 10; // each look starts a process

/** A card that outlives redrawing, so that its archive stays open. */
function notebook(target, refresh) {
  const title = TITLES[target] ?? target;
  const node = h("section.card.stack", { "aria-label": title });
  const archive = h("details");
  const moved = h(".stack", { role: "status" });
  let mostArchived = ARCHIVED_A_PAGE;

  async function save(remove, add = "") {
    const { warning } = await run("memory.edit", [target], { remove, add }).finally(refresh);
    fill(moved, warning && h("p.notice.raw", worded(warning)));
  }

  function edit(old = "") {
    const entry = field("Entry", "text", { value: old, lines: 4, required: true });
    ask(old ? "Edit the entry" : `New entry: ${title}`, entry, "Save", ({ text }) => save(old, text));
  }

  const row = (text, isArchived) => h("li.row", { "data-key": text },
    h("span.raw.grow", text),
    isArchived && button("Restore", () => save(text, text), ".small"),
    button("Edit", () => edit(text), ".small"),
    button("Forget", () => confirm("Forget this?", text, "Forget", () => save(text)), ".small"));

  function draw(book) {
    const older = book.archived.length - mostArchived;
    const showOlder = () => {
      mostArchived += ARCHIVED_A_PAGE;
      draw(book);
    };
    fill(archive,
      h("summary", `Archive (${book.archived.length}): recalled only when a message bears on it`),
      h("ul.entries", book.archived.slice(-mostArchived).reverse().map((text) => row(text, true))),
      older > 0 && button(`Show older entries (${older})`, showOlder, ".small"));
    return fill(node,
      h(".row.apart", h(".grow", titled(title, book.path)), button("Add", () => edit(), ".small")),
      h("p.muted", `${book.used.toLocaleString("en")} of ${book.limit.toLocaleString("en")} characters. When it is full, the oldest entries move to its archive.`),
      moved,
      book.entries.length > 0 && h("ul.entries", book.entries.map((text) => row(text, false))),
      book.archived.length > 0 && archive);
  }

  return draw;
}

export async function show(view, { signal }) {
  const books = h(".stack");
  const cards = {};

  function draw({ found, problem }) {
    if (problem) return fill(books, h("p.problem", { role: "alert" }, worded(problem)));
    return fill(books, Object.entries(found).map(([target, book]) => (cards[target] ??= notebook(target, () => refresh()))(book)));
  }

  const load = () => read("memory.show").then((found) => ({ found }), (error) => ({ problem: error.message }));
  const [refresh, changed] = await Promise.all([watch(signal, load, draw, POLL_SECONDS), changes(signal, "memory", () => refresh())]);
  fill(view, heading("Memory", "What every new session starts out knowing."), books, changed);
}
