import { api, get, replacingToken, url, watch } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ask, badge, button, confirm, empty, field, heading, table, toast } from "../lib/parts.js";

const USUAL = ["OPENROUTER_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "TELEGRAM_BOT_TOKEN"];

export async function show(view, { signal }) {
  const list = h("div"), path = (name) => url`dashboard/keys/${name}`;
  async function change(method, name, body) {
    const result = await replacingToken(api(method, path(name), body));
    await refresh();
    return result;
  }
  const set = (name) => ask(name ? "Replace the key" : "Add a key", [
    field("Name", "name", { value: name, readonly: Boolean(name), required: true, suggest: USUAL, pattern: "\\s*\\w+\\s*", title: "Letters, digits and underscores" }),
    field("Value", "value", { type: "password", required: true }),
  ], "Save", async ({ name, value }) => toast(`Saved in ${(await change("PUT", name, { value })).place}.`));
  const remove = (name) => confirm(`Remove ${name}?`, "It cannot be read back first.", "Remove", () => change("DELETE", name));
  const refresh = await watch(signal, () => get("dashboard/keys"), (keys) => fill(list, table(keys, {
    Name: (key) => h("code", key.name),
    "Kept in": (key) => badge(key.place),
    "": ({ name, place }) => place !== "environment" &&
      h(".row.end", button("Replace", () => set(name), ".small"), button("Remove", () => remove(name), ".small")),
  }, empty("No keys yet", "The Models page takes a provider with its key, and tests them."))));
  fill(view, heading("Keys", "You can set a key here, and never read one.", button("Add a key", () => set(), ".primary")), list);
}
