import { dropDraft } from "../chat/drafts.js";
import { api, get, post, url, watch } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ago, cost, count, duration, plural, when } from "../lib/format.js";
import { ask, badge, button, confirm, empty, field, figures, heading, searchBox, table, titled, toast } from "../lib/parts.js";

const SESSIONS_A_PAGE = 50;
const TYPING_MS = 200;
const POLL_SECONDS = 3;
let words = ""; // kept, so that Back leads from a hit to the same search

export const show = (view, { id, signal }) => (id ? timeline(view, id, signal) : listing(view, signal));

async function listing(view, signal) {
  let offset = 0, timer;
  const list = h(".stack");
  const search = searchBox("Search every message", (typed) => {
    [words, offset] = [typed, 0];
    clearTimeout(timer);
    timer = setTimeout(() => refresh(), TYPING_MS);
  });
  search.value = words;
  const place = ({ id, seq }) => (seq ? url`#/chat/${id}/${seq}/${words}` : url`#/chat/${id}`);
  const turn = (pages) => () => ((offset += pages * SESSIONS_A_PAGE), refresh());
  const load = () => get(url`api/sessions?totals=false&limit=${SESSIONS_A_PAGE}&offset=${offset}&q=${words}`);
  const refresh = await watch(signal, load, ({ data, has_more }) => fill(list,
    table(data, {
      Session: (each) => titled(h("a", { href: place(each) }, each.title || each.preview || "New chat"), each.snippet),
      Source: (each) => badge(each.source),
      Messages: (each) => count(each.message_count),
      Active: (each) => ago(each.last_active),
      "": (each) => h("a.button.small", { href: url`#/sessions/${each.id}` }, "Timeline"),
    }, empty("No session found", "Start a chat, or try other words.")),
    h(".row.end", offset > 0 && button("Previous", turn(-1)), has_more && button("Next", turn(1)))));
  fill(view, heading("Sessions", "Every conversation, from any frontend.", search), list);
}

function stepRow(turn, step) {
  const share = (seconds) => `${(100 * seconds) / (turn.seconds || 1)}%`;
  const facts = step.kind === "model" ? `${count(step.input)} in · ${count(step.output)} out · ${cost(step)}` : step.status;
  return h(".step", h("span.preview", step.name || "model"),
    h(".track", h(`.span.${step.kind}`, { style: { left: share(step.at), width: share(step.seconds) } })),
    h("span", duration(step.seconds)), h("span.muted", facts));
}

const turnCard = (turn) =>
  h("section.card.stack.turn",
    h(".row", h("span.muted", `#${turn.number}`), h("strong.preview", turn.message), badge(turn.status)),
    h("p.muted", `${when(turn.time)} · ${duration(turn.seconds)} · ${count(turn.input)} in · ${count(turn.output)} out · ${cost(turn)}`),
    h("div", turn.steps.map((step) => stepRow(turn, step))));

function turnCards(id, turns) {
  const oldest = turns.at(-1)?.number;
  const more = button("Show earlier turns", async () =>
    more.replaceWith(...turnCards(id, (await get(url`dashboard/sessions/${id}/turns?before=${oldest}`)).turns)));
  return [...turns.map(turnCard), oldest > 1 ? more : ""];
}

const besideCard = (beside) =>
  beside.requests > 0 && h("section.card.stack.turn", h("strong", "Side jobs and subagents"),
    h("p.muted", `${plural(beside.requests, "request")} · ${count(beside.input)} in · ${count(beside.output)} out · ${cost(beside)}`));

async function timeline(view, id, signal) {
  const path = url`api/sessions/${id}`;
  let all, readAt;

  function rename(title) {
    ask("Rename the session", field("Title", "title", { value: title, required: true }), "Save", async (values) => {
      await api("PATCH", path, values);
      await refresh();
    });
  }

  async function branch() {
    const isInTurn = ["running", "waiting", "paused"].includes(all.turns[0]?.status);
    location.hash = url`#/chat/${(await post(`${path}/fork`)).session.id}`;
    if (isInTurn) toast("The branch leaves out the turn that is under way.");
  }

  const remove = () => confirm("Delete the session?", "Its messages and uploads, and its subagents', are removed for good.", "Delete", async () => {
    await api("DELETE", path);
    await dropDraft(id);
    location.hash = "#/sessions";
  });

  // The turns need the whole log, so they are read again only when it has changed.
  async function load() {
    const session = await get(url`dashboard/sessions/${id}`), now = `${session.last_seq} ${session.is_held}`;
    if (now !== readAt) all = await get(url`dashboard/sessions/${id}/turns`);
    readAt = now;
    return [session, all];
  }

  const refresh = await watch(signal, load, ([session]) => fill(view,
    heading(session.title || session.preview || "New chat", id, h("a.button", { href: url`#/chat/${id}` }, "Open the chat"),
      button("Rename", () => rename(session.title)), button("Branch", branch), button("Delete", remove)),
    figures({ Turns: count(all.count), Time: duration(all.seconds), "Tokens in": count(all.input), "Tokens out": count(all.output), Cost: cost(all) }),
    turnCards(id, all.turns),
    besideCard(all.beside)), POLL_SECONDS);
}
