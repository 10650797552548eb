// What a text from the message box is: a slash command, an answer or a message.
import { api, get, post, url } from "../lib/api.js";
import { answer } from "../lib/questions.js";

const YES = /^(y|yes|allow|allow once|once)[.!]?$/i;
const NO = /^(n|no|deny)[.!]?$/i;

export const commandsOf = async (id) => (await get(url`api/sessions/${id}/commands`)).data;

export function hintFor([first]) {
  if (!first) return "";
  return first.kind === "approval" ? "Type yes to allow it, or say why not" : "Type your answer";
}

/** A message that comes during a turn joins it. */
const postMessage = (id, message, attachments, key) =>
  api("POST", url`api/sessions/${id}/messages`, { message, attachments, steer: true }, { headers: { "Idempotency-Key": key } });

/** The turn is parked on these, so a message alone would wait for ever. */
async function reply(id, questions, text, attachments, key) {
  const [first] = questions, approvals = questions.filter(({ kind }) => kind === "approval");
  const isWord = YES.test(text) || NO.test(text);
  if (first.kind !== "approval" || isWord) {
    if (first.kind === "approval" && approvals.length > 1) throw new Error("Several approvals wait. Answer each on its card.");
    if (attachments.length) await postMessage(id, "", attachments, key);
    if (first.kind === "approval") return answer(first, YES.test(text) ? "once" : "deny");
    return answer(first, text || "See the attached files.");
  }
  await postMessage(id, text, attachments, key);
  for (const approval of approvals) await answer(approval, "deny", "The user sent a message instead.");
}

/** `questions` are the session's own that wait. Returns the session to go on in, and a command's answer. */
export async function deliver(id, questions, text, attachments, key) {
  const name = /^\/(\S+)/.exec(text)?.[1].toLowerCase();
  if (name && !name.includes("/") && !attachments.length) {
    const result = await post(url`api/sessions/${id}/commands`, { text });
    return { next: result.session_id, said: result.text };
  }
  if (questions.length) await reply(id, questions, text, attachments, key);
  else await postMessage(id, text, attachments, key);
  return { next: id, said: "" };
}
