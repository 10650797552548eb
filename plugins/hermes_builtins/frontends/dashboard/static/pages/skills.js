import { api, get, read, url, watch } from "../lib/api.js";
import { changes } from "../lib/changes.js";
import { fill, h } from "../lib/dom.js";
import { badge, button, dialog, empty, heading, matches, searchBox, table, titled, toggle } from "../lib/parts.js";
import { prose } from "../lib/text.js";

const DISABLED = "disabled in the config";

export async function show(view, { signal }) {
  let skills = [], words = "";
  const list = h("div");
  const open = async ({ name, path }) => dialog(name, h("code.muted", path), prose((await get(url`dashboard/skill?path=${path}`)).text));
  const draw = () => fill(list, table(skills.filter((skill) => matches(words, skill.name, skill.description, skill.category)), {
    Skill: (skill) => titled(skill.name, [skill.description, skill.problem && h("span.problem", ` ${skill.problem}`)]),
    From: (skill) => h(".row", badge(skill.origin), skill.status !== "on" && !skill.status.includes(DISABLED) && badge(skill.status)),
    On: ({ name, status }) => toggle(name, !status.includes(DISABLED), (on) => api("PUT", "dashboard/skill", { name, on }).then(refresh)),
    "": (skill) => button("Read", () => open(skill), ".small"),
  }, empty("No skill found", "Add one with `hermes skills install`.")));
  const [refresh, changed] = await Promise.all([
    watch(signal, () => read("skills.list"), (found) => ((skills = found), draw())),
    changes(signal, "skill", () => refresh()),
  ]);
  const search = searchBox("Filter skills", (typed) => ((words = typed), draw()));
  fill(view, heading("Skills", "Instructions that the agent loads when a task calls for them.", search), list, changed);
}
