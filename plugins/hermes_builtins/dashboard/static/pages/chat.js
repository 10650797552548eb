import { composer } from "../chat/composer.js";
import { Transcript } from "../chat/transcript.js";
import { api, follow, get, post, url, watch } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ago, count } from "../lib/format.js";
import { badge, button } from "../lib/parts.js";
import { questionList, refreshQuestions } from "../lib/questions.js";
import { proseReady } from "../lib/text.js";

const ENTRIES_A_PAGE = 60;
const NEAR_THE_END_PX = 80;
let answerToShow = ""; // a command's, when it led to another session

export async function show(view, { id, signal, about }) {
  view.className = "chat";
  await (id ? conversation(view, id, signal) : welcome(view, await about));
}

const commandsOf = async (id) => (await get(url`api/sessions/${id}/commands`)).data;

/** Returns the session to go on in. A message that comes during a turn joins it. */
async function deliver(id, text, attachments, key) {
  const name = /^\/(\S+)/.exec(text)?.[1].toLowerCase();
  if (name && !name.includes("/") && !attachments.length) {
    const result = await post(url`api/sessions/${id}/commands`, { text });
    answerToShow = result.text;
    return result.session_id;
  }
  const headers = { "Idempotency-Key": key };
  await api("POST", url`api/sessions/${id}/messages`, { message: text, attachments, steer: true }, { headers });
  return id;
}

async function welcome(view, about) {
  let made;
  const session = () =>
    (made ??= post("dashboard/sessions").then(({ id }) => id, (error) => ((made = null), Promise.reject(error))));
  const writing = composer("", {
    send: async (...message) => (location.hash = url`#/chat/${await deliver(await session(), ...message)}`),
    commands: async () => commandsOf(await session()),
  });
  const recent = h(".recent");
  fill(view, h(".column.welcome", h("h1", "What shall we do?"), h("p.muted", `Working in ${about.workspace}`), writing.node, recent));
  writing.focus();
  const { data } = await get("api/sessions?limit=8&totals=false");
  const link = (each) =>
    h("a.row.apart", { href: url`#/chat/${each.id}` }, h("span.preview", each.title ?? each.preview), h("span.muted", ago(each.last_active)));
  fill(recent, data.filter((each) => each.message_count).map(link));
}

async function transcriptOf(entries) {
  const transcript = new Transcript();
  for (const entry of entries) transcript.see(entry);
  await proseReady();
  return transcript;
}

/** A page starts at a message where it has one, so that no call is parted from its result. */
async function pageOf(id, before) {
  const page = await get(url`api/sessions/${id}/entries?limit=${ENTRIES_A_PAGE}` + (before ? url`&before=${before}` : ""));
  const start = page.data.findIndex(({ type }) => type === "user_message" || type === "reply");
  return page.has_more && start > 0 ? { ...page, data: page.data.slice(start) } : page;
}

function earlierButton(id, page, scroller) {
  if (!page.has_more) return null;
  const node = button("Show earlier messages", async () => {
    const earlier = await pageOf(id, page.data[0].seq), transcript = await transcriptOf(earlier.data);
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    node.replaceWith(earlierButton(id, earlier, scroller) ?? "", transcript.node);
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
  }, ".earlier");
  return node;
}

function keepAtEnd(scroller, content, signal) {
  let pinned = true, last = 0;
  const toEnd = () => pinned && (scroller.scrollTop = scroller.scrollHeight);
  scroller.addEventListener("scroll", () => {
    const near = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END_PX;
    pinned = near || (pinned && scroller.scrollTop >= last);
    last = scroller.scrollTop;
  });
  const observer = new ResizeObserver(toEnd);
  [scroller, content].forEach((node) => observer.observe(node));
  signal.addEventListener("abort", () => observer.disconnect());
  return () => ((pinned = true), toEnd());
}

function workRow(id, work) {
  const stop = () => post(url`api/sessions/${id}/work/${work.id}/stop`);
  return h(".row", badge(work.status), h("span.preview", `${work.kind}: ${work.label}`), work.can_stop && button("Stop", stop, ".small"));
}

async function conversation(view, id, signal) {
  const [page, session] = await Promise.all([pageOf(id), get(url`dashboard/sessions/${id}`)]);
  const transcript = await transcriptOf(page.data);
  if (signal.aborted) return;
  const showAnswer = () => (answerToShow && transcript.node.append(h("pre.card.answer", answerToShow)), (answerToShow = ""));
  const writing = composer(id, {
    stop: () => post(url`api/sessions/${id}/stop`),
    commands: () => commandsOf(id),
    async send(...message) {
      const next = await deliver(id, ...message);
      if (next !== id) return (location.hash = url`#/chat/${next}`);
      showAnswer();
      toEnd();
    },
  });
  const working = h("p.working", { hidden: true }, "Working"), facts = h("span.muted.facts"), work = h(".stack.work");
  const questions = questionList(signal, (each) => [each.session_id, each.root_session_id].includes(id));
  const scroller = h(".scroller"), isSubagent = session.source === "subagent";
  const content = h(".column", earlierButton(id, page, scroller), transcript.node, working, questions);
  const setBusy = (busy) => ((working.hidden = !busy), writing.setBusy(busy));
  fill(view,
    h("header.row.chat-top", h("h1.preview", session.title || session.preview || "New chat"), facts,
      h("a.button.small", { href: url`#/sessions/${id}` }, "Timeline"), h("a.button.small", { href: "#/chat" }, "New chat")),
    fill(scroller, content),
    h(".column.bottom", work, isSubagent ? h("a", { href: url`#/chat/${session.parent}` }, "This is a subagent. Open its parent's chat.") : writing.node));
  const toEnd = keepAtEnd(scroller, content, signal);
  showAnswer();
  setBusy(page.in_turn);
  writing.focus();
  toEnd();

  follow(id, page.last_seq, signal, (event) => {
    if (event.type === "rewound") return dispatchEvent(new HashChangeEvent("hashchange"));
    transcript.see(event);
    if (["user_message", "reply", "call_started", "turn_ended"].includes(event.type)) setBusy(event.type !== "turn_ended");
    if (["question", "answer", "turn_ended"].includes(event.type)) refreshQuestions();
  });
  if (isSubagent) return;
  watch(signal, () => get(url`api/sessions/${id}/status`), (status) => {
    fill(facts, `${status.model} · ${count(status.tokens)}${status.window ? ` of ${count(status.window)}` : ""} tokens`);
    const active = status.work.filter((each) => ["running", "waiting"].includes(each.status));
    fill(work, active.map((each) => workRow(id, each)), status.queued.map((text) => h(".row", badge("queued"), h("span.preview", text))));
  }, 2);
}
