// A session's entries and live deltas, as nodes.
import { h } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { worded } from "../lib/parts.js";
import { prose, setProse } from "../lib/text.js";
import { Call, parsed, pictures } from "./calls.js";

const folded = (title, text) => h("details.aside", h("summary", title), h("p.raw", text));
const ATTACHED = /^<attached (?:name|path)="([^"\n]+)"(?: lines="([\d-]+)")?>$|^The user attached a file, which is saved as .*[\\/](.+)$/gm;

// A heartbeat is a turn that a job begins. These two follow lib/heartbeats.py.
const beginsHeartbeat = (entry) => entry.sender.startsWith("heartbeat:");
const isSilent = (answer) => /^[*` ]*\[SILENT\]|(^|\n)[*`. ]*\[SILENT\][*`. ]*$/i.test(answer.trim());

function said(entry) {
  if (entry.origin !== "user") return folded(entry.origin === "summary" ? "Summary" : "Message from a plugin", entry.text);
  const label = ([, name, lines, saved]) => saved ?? (lines ? `${name}:${lines}` : name);
  const files = [...entry.context.matchAll(ATTACHED)].map((match) => h("span.badge", label(match)));
  const onpointerenter = ({ target }) => (target.title = when(entry.time));
  return h(".said", { onpointerenter }, h("p.raw", entry.text), h(".row", files, pictures(entry.images)));
}

export class Transcript {
  node = h(".transcript", { role: "log", "aria-label": "Conversation" });
  #calls = new Map();
  #asked = new Map(); // the arguments of each call that has no result yet
  #nodes = new Map(); // by sequence number
  #draft = null;
  #lastText = ""; // of this turn's last reply
  #inHeartbeat = false;

  note(text, kind = "") {
    return this.node.appendChild(h(`p.note.raw${kind}`, text));
  }

  /** Whether a command is running that could go to the background. */
  get runsCommand() {
    return [...this.#calls.values()].some((call) => call.name === "terminal" && ["", "session"].includes(call.parent));
  }

  get runsUsersCommand() {
    return [...this.#calls.values()].some((call) => call.parent === "session");
  }

  /** The nodes that show an entry. */
  nodesOf(seq) {
    return this.#nodes.get(seq) ?? [];
  }

  see(entry) {
    if (entry.type === "user_message") this.#inHeartbeat = entry.origin !== "user" && (this.#inHeartbeat || beginsHeartbeat(entry));
    if (this.#inHeartbeat) return entry.type === "turn_ended" && this.#endHeartbeat(entry);
    switch (entry.type) {
      case "delta":
        return this.#delta(entry);
      case "user_message":
        return this.#place(entry.seq, this.node.appendChild(said(entry)));
      case "reply":
        return this.#reply(entry);
      case "question":
        return this.#asked.set(entry.call_id, { given: entry.arguments, seq: this.#asked.get(entry.call_id)?.seq });
      case "call_started":
        return this.#call(entry).start(entry);
      case "call_finished":
        this.#call(entry).finish(entry);
        this.#place(entry.seq, this.#call(entry).node);
        this.#asked.delete(entry.call_id);
        return this.#calls.delete(entry.call_id);
      case "answer":
        return this.note(`Answered: ${entry.text}${entry.note && `. ${entry.note}`}`);
      case "note":
        return entry.plugin === "user_input" && this.note("The model gets that output with your next message.");
      case "compacted":
        return this.note("Earlier messages were shortened for the model.");
      case "turn_ended":
        return this.#end(entry);
    }
  }

  #place(seq, node) {
    this.#nodes.set(seq, [...this.nodesOf(seq), node]);
  }

  #reply(entry) {
    const text = this.#draft?.prose ?? h(".prose");
    this.#dropDraft();
    for (const call of entry.calls) this.#asked.set(call.id, { given: parsed(call.arguments), seq: entry.seq });
    if (entry.reasoning) this.node.append(folded("Reasoning", entry.reasoning));
    const isRepeated = entry.text === this.#lastText && !entry.calls.length; // the model stands by it after a reminder
    this.#lastText = entry.text;
    if (entry.text && !isRepeated) this.#place(entry.seq, this.node.appendChild(setProse(text, entry.text)));
  }

  #endHeartbeat(entry) {
    this.#inHeartbeat = false;
    if (!isSilent(entry.answer)) this.#reply({ seq: entry.seq, text: entry.answer, calls: [] });
    this.#end(entry);
  }

  #end(entry) {
    this.#lastText = "";
    this.#dropDraft();
    for (const [id, call] of this.#calls) {
      if (call.parent === "session") continue; // the user's own command is no part of the turn
      call.finish({ ...entry, status: "interrupted", content: "", images: [] });
      this.#calls.delete(id);
    }
    if (entry.status === "interrupted") this.note("Stopped.");
    else if (entry.status !== "completed") this.note(worded(entry.reason || entry.status), ".problem");
    if (entry.receipt) this.note(entry.receipt.text, ".receipt");
  }

  #call({ call_id: id, name, parent }) {
    if (!this.#calls.has(id)) {
      const call = new Call(name, parent), asked = this.#asked.get(id);
      call.describe(asked?.given ?? {});
      if (asked?.seq) this.#place(asked.seq, call.node);
      this.#calls.set(id, call);
      this.node.append(call.node);
    }
    return this.#calls.get(id);
  }

  #delta({ kind, text, call_id: id }) {
    if (kind === "output") this.#calls.get(id)?.output(text);
    else if (kind === "progress") this.#calls.get(id)?.progress(text);
    else if (kind === "notice") this.note(text);
    else if (kind === "reset") this.#dropDraft();
    else if (kind === "text") setProse(this.#openDraft().prose, (this.#draft.text += text));
    else if (kind === "reasoning") this.#openDraft().thought.append(text);
  }

  #openDraft() {
    if (!this.#draft) {
      const draft = (this.#draft = { text: "", thought: h("p.note.raw"), prose: prose("") });
      draft.node = this.node.appendChild(h(".draft", { "aria-busy": "true" }, draft.thought, draft.prose));
    }
    return this.#draft;
  }

  #dropDraft() {
    this.#draft?.node.remove();
    this.#draft = null;
  }
}
