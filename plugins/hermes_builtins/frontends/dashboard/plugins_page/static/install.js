// Installing: first what the plugin would do, then the user's yes, then what the installer said.
import { ask, button, dialog, field, fill, form, h, toast, worded } from "hermes";

const RESTART = "To use it, start Hermes, or this dashboard, again.";

export function askForSource(server, installed) {
  const hint = "A name in a catalog, a package, `owner/repo`, a git address, or a folder on the dashboard's machine.";
  const source = field("Source", "source", { required: true, hint });
  ask("Install from a source", source, "Look at it", async (typed) => {
    const preview = await server.post("preview", { source: typed.source.trim() });
    showPreview(server, typed.source.trim(), preview, installed);
  });
}

export async function offerInstall(server, source, installed) {
  const waiting = dialog("Looking at the plugin", h("p.muted", "It is being fetched. None of its code runs yet."));
  try {
    const preview = await server.post("preview", { source });
    if (waiting.open) showPreview(server, source, preview, installed);
  } catch (error) {
    if (waiting.open) dialog("It cannot be installed", h("p.problem", { role: "alert" }, worded(error.message)));
  }
  waiting.close();
}

function settingField(setting, index) {
  const description = setting.description.trim().replace(/[^.!?。]$/, "$&."); // a sentence of ours may follow
  const hint = [description, setting.is_set && "It is set already. Leave this empty to keep it."].filter(Boolean).join(" ");
  const isNeeded = setting.required && !setting.is_set && !setting.default;
  return field(setting.title, `setting-${index}`, {
    type: setting.secret ? "password" : "text",
    placeholder: setting.is_set ? "" : setting.default,
    hint: isNeeded ? `${hint} The plugin needs it. You can also set it later.` : hint,
  });
}

function showPreview(server, source, preview, installed) {
  const progress = h("p.muted", { role: "status" });

  async function install(values) {
    const typed = preview.settings.map(({ key }, index) => [key, values[`setting-${index}`].trim()]);
    const settings = Object.fromEntries(typed.filter(([, value]) => value));
    fill(progress, "Installing. This can take a few minutes, and goes on if you close this.");
    try {
      showOutcome(await server.post("install", { source, fingerprint: preview.fingerprint, settings }));
    } catch (error) {
      if (!node.open) toast(`${preview.name} was not installed. ${error.message}`, true);
      throw error;
    } finally {
      fill(progress);
    }
    await installed();
  }

  function showOutcome(said) {
    node.close();
    const news = said.replace(preview.summary.join("\n"), "").trim(); // the installer begins with what was just shown
    const close = h(".row.end", button("Done", () => outcome.close(), ".primary"));
    const outcome = dialog(`Installed ${preview.name}`, h("pre.card", news), h("p.notice", RESTART), close);
  }

  const fields = [preview.settings.map(settingField), h("p.notice", preview.question), progress];
  const [origin, ...facts] = preview.summary;
  const summary = h(".card.summary", h("strong", origin), h("ul", facts.map((fact) => h("li", fact))));
  const node = dialog(`Install ${preview.name}?`, summary, form(fields, "Install", install));
  node.querySelector("button").focus(); // so that it is read from the top, and a stray Enter installs nothing
}
