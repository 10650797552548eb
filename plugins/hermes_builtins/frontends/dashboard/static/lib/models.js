// Choosing a model with its key, and giving one a price.
import { api, read, run } from "./api.js";
import { chatGptPanel, isChatGpt, isSignedIn } from "./chatgpt.js";
import { fill, h } from "./dom.js";
import { ask, button, field, toast } from "./parts.js";

const USUAL = {
  chatgpt: "ChatGPT plan",
  openrouter: "OpenRouter",
  anthropic: "Anthropic",
  "openai-api": "OpenAI",
  gemini: "Gemini",
  ollama: "Ollama",
  lmstudio: "LM Studio",
  embedded: "Built in",
};
const EMBEDDED = "A small model that runs on this computer. The test downloads about 3 GB once, which takes minutes.";

const inputOf = (node) => node.querySelector("input");

/** The fields of a provider and its model. `key` is a field whose value is used to list the models. */
export async function modelFields({ provider, model }, key) {
  const providers = (await read("model.list")).toSorted((a, b) => b.has_key - a.has_key);
  const hint = key ? "A name, or the address of any OpenAI-compatible server." : "Leave both empty to use the main model.";
  const place = field("Provider", "provider", { value: provider, suggest: providers.map((each) => each.provider), required: Boolean(key), hint });
  const name = field("Model", "model", { value: model, suggest: [] });
  const said = h("small.muted", { role: "status" });
  let offered = model ?? ""; // a model that the user did not type gives way to the next provider's

  const plan = chatGptPanel(suggestFirst);

  function showKeyOrLogin() {
    const isPlan = isChatGpt(inputOf(place).value);
    if (key) key.hidden = isPlan;
    plan.show(isPlan);
  }

  async function suggestFirst() {
    const [first] = (await list()) ?? [];
    if (!first || inputOf(name).value || !isChatGpt(inputOf(place).value)) return;
    offered = first;
    inputOf(name).value = first;
  }

  function chosen() {
    showKeyOrLogin();
    const known = providers.find((each) => each.provider === inputOf(place).value.trim());
    if (key && inputOf(name).value === offered) inputOf(name).value = offered = known?.usual_model ?? "";
    if (key) inputOf(key).placeholder = known?.has_key ? "Leave it empty to use the saved key" : "";
    fill(name.querySelector("datalist"));
    fill(said, known?.provider === "embedded" && EMBEDDED);
  }

  async function list() {
    const typedKey = key && !key.hidden ? inputOf(key).value.trim() : "";
    try {
      if (!inputOf(place).value.trim()) throw new Error("Choose a provider first.");
      const names = await read("model.list", [inputOf(place).value.trim()], {}, typedKey);
      fill(name.querySelector("datalist"), names.map((value) => h("option", { value })));
      fill(said, `It has ${names.length}: ${names.slice(0, 5).join(", ")}${names.length > 5 ? ", …" : ""}`);
      inputOf(name).focus();
      return names;
    } catch (error) {
      fill(said, h("span.problem", error.message));
    }
  }

  const pick = (value) => () => {
    inputOf(place).value = value;
    chosen();
  };
  inputOf(place).addEventListener("input", chosen);
  requestAnimationFrame(showKeyOrLogin); // by then the form holds what was typed before
  const usual = key && h(".row", Object.entries(USUAL).map(([value, label]) => button(label, pick(value), ".small")));
  return [usual, place, key, plan.node, name, h(".row", button("List its models", list, ".small"), said)];
}

export function mainModelFields(now) {
  const hint = "It is stored on this computer, and never shown again. A local server may need none.";
  return modelFields(now, field("API key", "key", { type: "password", hint }));
}

async function installEmbedded() {
  const extras = await read("extras.list");
  if (extras.find(({ name }) => name === "embedded").installed) return;
  toast("Installing the packages that run the built-in model.");
  await run("extras.install_embedded");
}

/** Returns what to tell the user. With `test`, nothing is saved unless the model answers. */
export async function saveMainModel({ provider, model, key }, test = true) {
  if (provider.trim().toLowerCase() === "embedded") await installEmbedded();
  // The command would start a sign-in of its own, which nobody sees.
  if (isChatGpt(provider) && !(await isSignedIn())) throw new Error("Press Continue with ChatGPT first.");
  const typedKey = isChatGpt(provider) ? "" : key.trim();
  const { value, warning } = await run(test ? "model.set" : "model.set_untested", [provider.trim(), model.trim()], {}, typedKey);
  return [/^It answered.*/m.exec(value)?.[0], /^The earlier endpoint.*/m.exec(value)?.[0], "Saved.", warning].filter(Boolean).join("\n");
}

function askForPrice(model, saved) {
  const amount = { type: "number", min: 0, step: "any", required: true };
  const fields = [h("p.muted", "In US dollars for a million tokens. A model that costs nothing has 0."), field("Input", "input", amount), field("Output", "output", amount)];
  ask(`Price of ${model}`, fields, "Save", async ({ input, output }) => {
    await api("PUT", "dashboard/price", { model, input: Number(input), output: Number(output) });
    toast("Saved.");
    await saved();
  });
}

/** For each model that the spending limits cannot count. */
export const uncountedNotice = (models, saved) =>
  models.map((model) => h("p.notice.row", { role: "status", "data-key": model },
    h("span.grow", `Your spending limits cannot count ${model}, because it has no known price. Set one to use it.`),
    button("Set its price", () => askForPrice(model, saved), ".small")));
