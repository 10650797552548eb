import { read, run, watch } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { badge, confirm, empty, heading, matches, searchBox, table, titled, toggle, told } from "../lib/parts.js";

export async function show(view, { signal }) {
  let plugins = [], words = "";
  const list = h("div");
  const offers = (plugin) => [...plugin.tools, ...plugin.commands, ...plugin.providers].join(", ");
  const apply = async ({ name }, on) => (told(await run(on ? "plugins.enable" : "plugins.disable", [name])), refresh());
  function change(plugin, on) {
    if (on || !plugin.builtin) return apply(plugin, on);
    const warning = `It is part of Hermes, and other parts may need it. To turn it on again: hermes plugins enable ${plugin.name}`;
    return confirm(`Turn off ${plugin.name}?`, warning, "Turn off", () => apply(plugin, on));
  }
  const draw = () => fill(list, table(plugins.filter((plugin) => matches(words, plugin.name, offers(plugin))), {
    Plugin: (plugin) => titled(plugin.name, plugin.error ? h("span.problem", plugin.error) : offers(plugin)),
    From: (plugin) => (plugin.builtin ? "built in" : `${plugin.package || plugin.folder} ${plugin.version}`),
    Status: (plugin) => badge(plugin.status),
    On: (plugin) => toggle(plugin.name, !/disabled|not enabled/.test(plugin.status), (on) => change(plugin, on)),
  }, empty("No plugin found", "Add one with `hermes plugins install`.")));
  const refresh = await watch(signal, () => read("plugins.list"), (found) => ((plugins = found.toSorted((a, b) => a.builtin - b.builtin)), draw()));
  const search = searchBox("Filter plugins", (typed) => ((words = typed), draw()));
  fill(view, heading("Plugins", "A change applies the next time that Hermes, or this dashboard, starts.", search), list);
}
