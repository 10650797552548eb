import { fill } from "../lib/dom.js";
import { empty, heading } from "../lib/parts.js";
import { onQuestions, questionList, refreshQuestions } from "../lib/questions.js";

export async function show(view, { signal }) {
  await refreshQuestions();
  const nothing = empty("Nothing waits for you", "When the agent needs a yes or an answer, it shows here.");
  onQuestions(signal, ({ length }) => (nothing.hidden = length > 0));
  fill(view, heading("Inbox", "Approvals and questions from every chat, job and worker."), nothing, questionList(signal));
}
