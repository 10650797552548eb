import { api, get, read, url, watch } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { mainModelFields, modelFields, saveMainModel } from "../lib/models.js";
import { ask, button, heading, table, titled, toast } from "../lib/parts.js";

export async function show(view, { signal }) {
  const content = h(".stack");

  async function changeMain(main) {
    const test = h("label.row", h("input", { type: "checkbox", name: "test", checked: true }), "Send a test request first");
    ask("Main model", [await mainModelFields(main), test], "Save", async (values) => {
      toast(await saveMainModel(values, Boolean(values.test)));
      await refresh();
    });
  }

  async function changeSide(job) {
    ask(`Model for ${job.task}`, await modelFields(job), "Save", async ({ provider, model }) => {
      await api("PUT", url`dashboard/auxiliary/${job.task}`, { provider: provider.trim(), model: model.trim() });
      toast("Saved.");
      await refresh();
    });
  }

  // A broken choice is what one comes here to mend, so it must not take the page down.
  const load = () => Promise.all([read("model.show").catch(() => ({})), get("dashboard/auxiliary"), get("dashboard/model")]);
  const refresh = await watch(signal, load, ([main, jobs, { problem }]) => fill(content,
    h(".card.row.apart", titled(main.model || main.provider || "No model is set up", problem ? h("span.problem", problem) : main.provider),
      button("Change the main model", () => changeMain(main), ".primary")),
    h("h2", "Side jobs"),
    table(jobs.map((job) => ({ ...job, id: job.task })), {
      Job: (job) => h("strong", job.task),
      Model: (job) => [job.provider, job.model].filter(Boolean).join(" · ") || h("span.muted", "the main model"),
      "": (job) => button("Change", () => changeSide(job), ".small"),
    })));
  fill(view, heading("Models", "The main model talks with you. Side jobs can use cheaper ones."), content);
}
