import { get, post, url, watch } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ago, count } from "../lib/format.js";
import { ask, badge, button, empty, field, heading, table, titled, toast } from "../lib/parts.js";

export async function show(view, { signal }) {
  const list = h("div");
  const act = (child, action, body) =>
    post(url`api/sessions/${child.parent}/work/${child.id}/${action}`, body).catch((error) => {
      throw error.status === 404 ? new Error("It has ended, or another process runs it. Use the chat that started it.") : error;
    });
  const steer = (child) => ask("Steer the subagent", field("Message", "text", { required: true, lines: 3 }), "Send",
    async (values) => (await act(child, "steer", values), toast("It reads that before its next step.")));
  function actions(child) {
    if (child.status === "paused") return h("a.button.small", { href: url`#/chat/${child.parent}` }, "Open its chat");
    if (!["queued", "running", "waiting"].includes(child.status)) return null;
    return h(".row.end", button("Steer", () => steer(child), ".small"), button("Stop", () => act(child, "stop").then(refresh), ".small"));
  }
  const refresh = await watch(signal, () => get("dashboard/subagents"), (children) => fill(list, table(children, {
    Goal: (child) => titled(h("a", { href: url`#/chat/${child.id}` }, child.goal), child.doing),
    Status: (child) => badge(child.status),
    Calls: (child) => count(child.calls),
    Tokens: (child) => count(child.tokens),
    Started: (child) => ago(child.started),
    "": actions,
  }, empty("No subagents yet", "Ask the agent to delegate a task, and watch it here."))), 2);
  fill(view, heading("Subagents", "Open one to watch it work."), list);
}
