import { api, get, pause, read, run, watch } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ask, button, confirm, empty, field, form, heading, matches, searchBox, table, toast, told } from "../lib/parts.js";

const HIDDEN = "[secret]";
const RESTART_MS = 300;
const MARKS = "A mark such as <hidden-1> stands for a value that may be secret, and is put back when you save.";

/** A name that holds more than letters is quoted, so that its dots are not taken for those between names. */
const keyOf = (path) => path.map((name) => (/^[\w-]+$/.test(name) ? name : name.includes('"') ? `'${name}'` : `"${name}"`)).join(".");

function flatten(value, path = []) {
  const isSection = value?.constructor === Object && Object.keys(value).length;
  if (isSection) return Object.entries(value).flatMap(([key, inner]) => flatten(inner, [...path, key]));
  return [{ name: keyOf(path), text: typeof value === "string" ? value : JSON.stringify(value) }];
}

function fileFields(file, text = file.text) {
  const editor = field("config.yaml", "text", { value: text, lines: 18, spellcheck: "false", wrap: "off", class: "file", hint: MARKS });
  const remove = h("label.row", { hidden: true }, h("input", { type: "checkbox", name: "remove" }), "Remove the hidden values that I deleted");
  async function save(values) {
    try {
      await api("PUT", "dashboard/config-file", { text: values.text, version: file.version, may_remove_secrets: Boolean(values.remove) });
    } catch (error) {
      if (error.status === 422) remove.hidden = false;
      throw error;
    }
  }
  return { nodes: [editor, remove], box: editor.querySelector("textarea"), save };
}

function goToLine(box, number) {
  const lines = box.value.split("\n"), start = lines.slice(0, number - 1).join("\n").length + Number(number > 1);
  box.focus();
  box.setSelectionRange(start, start + (lines[number - 1]?.length ?? 0));
  box.scrollTop = (box.scrollHeight * (number - 1)) / lines.length - box.clientHeight / 2;
}

let unsavedEdit = null; // of a broken file, while the user looks at another page

function mender(file, saved) {
  const { nodes, box, save } = fileFields(file, unsavedEdit?.version === file.version ? unsavedEdit.text : file.text);
  box.addEventListener("input", () => (unsavedEdit = { version: file.version, text: box.value }));
  const problem = (text) => {
    const line = Number((/from line (\d+)/.exec(text) ?? /, line (\d+)/.exec(text))?.[1]);
    return h(".row", h("p.problem", text), line > 0 && button(`Go to line ${line}`, () => goToLine(box, line), ".small"));
  };
  return h("section.card.stack", { "aria-label": "Mend the file" }, h("h2", "config.yaml needs mending"), file.problems.map(problem),
    form(nodes, "Save the file", async (values) => {
      await save(values);
      unsavedEdit = null;
      toast("Saved.");
      await saved();
    }));
}

/** The server that mends has no other page. Once the file loads, the whole dashboard takes its place. */
async function showMending(view, signal) {
  const place = h("div");
  const draw = async () => {
    const file = await get("dashboard/config-file");
    fill(place, file.problems.length ? mender(file, () => draw().catch(() => fill(place, starting))) : starting);
  };
  const starting = h("p.muted", "The file is mended. Starting…");
  await draw();
  fill(view, heading("Config", "Hermes cannot start until its config loads."), place);
  (async () => {
    while (!signal.aborted) {
      await pause(RESTART_MS);
      const about = await get("dashboard/about").catch(() => null); // no server answers between the two
      if (about && !about.is_mending) return location.reload();
    }
  })();
}

export async function show(view, { signal, about }) {
  if ((await about).is_mending) return showMending(view, signal);
  let settings = [], words = "", shownVersion;
  const list = h("div"), mending = h(".stack");

  async function change(...command) {
    told(await run(...command));
    await refresh();
  }

  function edit({ name, text = "" } = {}) {
    const isHidden = text.includes(HIDDEN); // saving it as shown would overwrite the secret
    const hint = isHidden ? "It holds a secret, so write the whole value again." : "A list is written [a, b], and a section {a: 1, b: 2}.";
    ask(name ? "Change the setting" : "Add a setting", [
      field("Key", "key", { value: name, readonly: Boolean(name), required: true, hint: !name && 'Quote a name that has dots: spending.prices."my-model-3.5"' }),
      field("Value", "value", { value: isHidden ? "" : text, required: true, hint, lines: text.includes("\n") && 6 }),
    ], "Save", ({ key, value }) => change("config.set", [key.trim(), value]));
  }

  function reset({ name, text }) {
    const unset = () => change("config.unset", [name]);
    if (!text.includes(HIDDEN) && !text.includes("${")) return unset();
    return confirm(`Reset ${name}?`, "A secret that was saved for it is removed too, and cannot be read back first.", "Reset", unset);
  }

  async function editFile() {
    const { nodes, save } = fileFields(await get("dashboard/config-file"));
    ask("Edit the file", nodes, "Save", async (values) => {
      await save(values);
      toast("Saved.");
      await refresh();
    });
  }

  const draw = () => fill(list, settings.length > 0 && table(settings.filter(({ name }) => matches(words, name)), {
    Setting: ({ name }) => h("code", name),
    Value: ({ text }) => h("code.value", text),
    "": (setting) => h(".row.end", button("Edit", () => edit(setting), ".small"), button("Reset", () => reset(setting), ".small")),
  }, empty("No setting matches", "One with no default shows once it is set.")));

  async function load() {
    const [file, all] = await Promise.allSettled([get("dashboard/config-file"), read("config.show")]);
    if (file.reason) throw file.reason;
    if (all.reason && !file.value.problems.length) throw all.reason;
    return [file.value, all.value ?? {}];
  }

  const refresh = await watch(signal, load, ([file, all]) => {
    settings = Object.entries(all).flatMap(([key, value]) => flatten(value, [key])).sort((a, b) => a.name.localeCompare(b.name));
    draw();
    const isBeingEdited = shownVersion && unsavedEdit?.version === shownVersion;
    if (isBeingEdited) return;
    shownVersion = file.problems.length ? file.version : null;
    fill(mending, shownVersion && mender(file, () => refresh()));
  });
  const search = searchBox("Filter settings", (typed) => ((words = typed), draw()));
  const actions = [search, button("Edit the file", editFile), button("Add a setting", () => edit(), ".primary")];
  fill(view, heading("Config", "config.yaml over the defaults. Your comments in it are kept.", actions), mending, list);
}
