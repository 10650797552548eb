// The catalogs and marketplaces that a search covers.
import { ask, button, confirm, empty, field, fill, h, table, titled, toast, url, watch, worded } from "hermes";

export async function show(view, { server, signal }) {
  let offline = false; // the catalogs are fetched once a visit, and not whenever the window gets the focus
  let notes = new Map(); // from the last fetch, since a read of the cache only says that it is offline
  const list = h("div");

  async function load() {
    const isFetch = !offline;
    const catalogs = await server.get(url`catalogs?offline=${offline}`);
    if (isFetch) notes = new Map(catalogs.map((catalog) => [catalog.name, catalog.notes]));
    offline = true;
    return catalogs.map((catalog) => ({ ...catalog, notes: notes.get(catalog.name) ?? [] }));
  }

  async function change(action, body) {
    toast(await server.post(`catalogs/${action}`, body));
    offline = false;
    await refresh();
  }

  function add() {
    const hint = "A Claude or Codex marketplace: `owner/repo`, a git address or a folder.";
    const source = field("Source", "source", { required: true, hint });
    ask("Add a catalog", source, "Add", (typed) => change("add", { source: typed.source.trim() }));
  }

  function remove({ name }) {
    confirm(`Remove ${name}?`, "The plugins that you installed from it stay.", "Remove", () => change("remove", { name }));
  }

  function draw(catalogs) {
    const columns = {
      Catalog: ({ name, source, notes }) => titled(name, [source, notes.map((note) => h(".problem", worded(note)))]),
      Plugins: ({ plugins }) => plugins,
      "": (catalog) => !catalog.builtin && button("Remove", () => remove(catalog), ".small"),
    };
    fill(list, table(catalogs, columns, empty("No catalog", "Add one, and its plugins are under Browse.")));
  }

  const refresh = await watch(signal, load, draw);
  fill(view, list, h(".row.end", button("Add a catalog", add, ".primary")));
  return refresh;
}
