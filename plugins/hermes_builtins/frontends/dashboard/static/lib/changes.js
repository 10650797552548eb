// What the agent changed in its memory or skills, and undoing it.
import { read, run, url, watch } from "./api.js";
import { fill, h } from "./dom.js";
import { ago } from "./format.js";
import { badge, button, dialog, empty, table, titled, told } from "./parts.js";
import { diff } from "./text.js";

export async function changes(signal, kind, undone) {
  const list = h("div");
  const load = async () => (await read("learning.list")).filter((change) => change.kind.startsWith(kind));
  const show = async ({ id, summary }) => dialog(summary, diff((await read("learning.show", [id])).replace(/.*\n/, "")));
  const undo = async ({ id }) => (told(await run("learning.undo", [id])), Promise.all([refresh(), undone()]));
  const refresh = await watch(signal, load, (found) => fill(list, table(found, {
    Change: (change) => titled(change.summary, change.by === "review" && "by the background review"),
    When: (change) => h("a", { href: url`#/chat/${change.session}` }, ago(change.time)),
    "": (change) => h(".row.end", button("Diff", () => show(change), ".small"),
      change.undone ? badge("undone") : button("Undo", () => undo(change), ".small")),
  }, empty("The agent has changed nothing here"))));
  return [h("h2", "What the agent changed"), list];
}
