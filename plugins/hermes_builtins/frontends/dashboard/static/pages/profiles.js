import { read, run, watch } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ask, badge, button, confirm, field, heading, table, titled, told } from "../lib/parts.js";

export async function show(view, context) {
  const { signal } = context, about = await context.about;
  let names = [];
  const list = h("div");
  const change = async (...command) => (told(await run(...command)), refresh());
  const create = () => ask("New profile",
    [field("Name", "name", { required: true }), field("Copy from", "source", { choices: ["", ...names] })], "Create",
    ({ name, source }) => change("profile.create", [name], { "clone-from": source }));
  const rename = ({ name }) => ask(`Rename ${name}`, field("Name", "name", { value: name, required: true }), "Save",
    (typed) => change("profile.rename", [name, typed.name]));
  const remove = ({ name }) => confirm(`Delete ${name}?`, "Its sessions, memory, skills and keys go with it.", "Delete",
    () => change("profile.delete", [name]));
  const marks = (each) =>
    [each.default && "used by default", each.name === about.profile ? "this dashboard" : each.running && "running"].filter(Boolean);
  const refresh = await watch(signal, () => read("profile.list"), (profiles) => {
    names = profiles.map(({ name }) => name);
    fill(list, table(profiles, {
      Profile: (each) => titled(h("span.row", each.name, marks(each).map(badge)), each.error ? h("span.problem", each.error) : each.path),
      Model: (each) => each.model || "–",
      Distribution: (each) => each.distribution || "–",
      "": (each) => h(".row.end",
        !each.default && button("Use by default", () => change("profile.use", [each.name]), ".small"),
        !["default", about.profile].includes(each.name) && [button("Rename", () => rename(each), ".small"), button("Delete", () => remove(each), ".small")]),
    }));
  });
  fill(view, heading("Profiles", "Separate agents. For another one's dashboard, run `hermes -p NAME dashboard`.", button("New profile", create, ".primary")), list);
}
