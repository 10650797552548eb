// Where a message is written: its text, its files and slash commands.
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { acting, button, iconButton, toast, toggle } from "../lib/parts.js";
import { draftFiles, draftText, keepFiles, keepText } from "./drafts.js";
import { suggestions } from "./suggestions.js";

const LARGEST_FILE_BYTES = 50_000_000;
const LONG_PASTE_LINES = 5;
const LONG_PASTE_CHARACTERS = 1000;
const HINT = "Message Hermes, or type / for commands, @ for files, ! for the shell";

const asDataUrl = (file) =>
  new Promise((resolve, reject) => {
    const onerror = () => reject(new Error(`${file.name} cannot be read. Attach files, not folders.`));
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror });
    reader.readAsDataURL(file);
  });

const asFile = ({ name, data }) => new File([Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0))], name);

/**
 * `send({text, mentions, attachments, key})` may throw, and then nothing typed is lost. It may return a draft.
 * `setPlan(on)` switches plan mode. `takeBack()` and `detach()` return whether there was anything to do.
 * `commands` and `mentions` are for the suggestions.
 */
export function composer(id, { send, stop, setPlan, takeBack, detach, ...sources }) {
  let files = [], key, cameBack;
  const pastes = new Set(); // the long ones: the user may not have read them, so an @ in them attaches nothing
  const chips = h(".row");
  const text = h("textarea", { rows: 1, "aria-label": "Message", placeholder: HINT });
  const suggested = suggestions(text, setText, sources);
  const planSwitch = h("label.row.plan-switch");
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => (attach(picker.files), (picker.value = "")) });

  function changed() {
    key = crypto.getRandomValues(new Uint32Array(4)).join("-"); // the same message, sent again, is stored once
    text.style.height = "auto";
    if (text.value) text.style.height = `${text.scrollHeight}px`;
    const remove = (file) => () => setFiles(files.filter((other) => other !== file));
    fill(chips, files.map((file) => h("span.badge", file.name, iconButton("close", `Remove ${file.name}`, remove(file)))));
    suggested.refresh();
  }

  function setText(value) {
    if (text.value !== value) text.value = value;
    keepText(id, value);
    changed();
  }

  function setFiles(chosen) {
    files = chosen;
    keepFiles(id, files);
    changed();
  }

  function attach(given) {
    const chosen = [...given], large = chosen.filter((file) => file.size > LARGEST_FILE_BYTES);
    if (large.length) toast(`${large.map(({ name }) => name).join(", ")} is too large to attach. Give the agent its path instead.`, true);
    setFiles([...files, ...chosen.filter((file) => !large.includes(file))]);
  }

  /** A message that was taken back joins what is being written. */
  function restore({ message, attachments = [] }) {
    setText([message, text.value].filter(Boolean).join("\n\n"));
    cameBack = message;
    attach(attachments.map(asFile));
    text.focus();
  }

  async function submit() {
    await loading;
    const [typed, sent] = [text.value, [...files]];
    if (!typed.trim() && !sent.length) return;
    const attachments = await Promise.all(sent.map(async (file) => ({ name: file.name, data: await asDataUrl(file) })));
    const mentions = [...pastes].reduce((rest, pasted) => rest.replaceAll(pasted, " "), typed);
    const draft = await send({ text: typed.trim(), mentions, attachments, key });
    if (text.value.startsWith(typed)) setText(text.value.slice(typed.length));
    if (sent.length) setFiles(files.filter((file) => !sent.includes(file)));
    if (draft) restore({ message: draft });
  }

  function showMode(mode) {
    const change = async (on) => {
      await setPlan(on);
      showMode(on ? "plan" : "");
    };
    node.classList.toggle("planning", mode === "plan");
    const meaning = mode === "plan" && h("span.meaning", ": nothing is changed until you accept a plan");
    fill(planSwitch, toggle("Plan mode", mode === "plan", change), h("span", "Plan mode", meaning));
  }

  /** A command takes the place of an untouched message that came back, unless that ends in a path or a mention. */
  function giveWayTo(added) {
    const givesWay = text.value === cameBack && text.selectionStart === text.value.length && !/[@/]\S*$/.test(cameBack.slice(-500));
    if (givesWay && /^\/[\w:-]*(\s|$)/.test(added)) text.select();
  }

  function notePaste(pasted) {
    giveWayTo(pasted);
    const isLong = pasted.length > LONG_PASTE_CHARACTERS || pasted.trimEnd().split("\n").length > LONG_PASTE_LINES;
    if (isLong) pastes.add(pasted.replace(/\r\n?/g, "\n").trim());
  }

  /** Returns whether the key has been dealt with. */
  function press(event) {
    if (event.isComposing) return false;
    if (suggested.press(event)) return true;
    giveWayTo(event.key);
    const hasKeys = matchMedia("not (pointer: coarse)").matches; // a phone's Enter makes a new line
    if (event.key === "Enter" && !event.shiftKey && hasKeys) node.requestSubmit();
    else if (event.key === "Escape" && !stopButton.hidden) stopButton.click();
    else if (event.key === "ArrowUp" && !text.value) return takeBack?.();
    else if (event.key === "b" && event.ctrlKey) return detach?.();
    else return false;
    return true;
  }

  const stopButton = button([icon("stop"), "Stop"], stop, ".small");
  const node = h("form.composer", { onsubmit: acting(submit) }, suggested.node, chips, text, picker,
    h(".row", iconButton("plus", "Attach files", () => picker.click()), planSwitch, h("span.grow"), stopButton,
      h("button.primary.round", { "aria-label": "Send" }, icon("send"))));
  const take = (event, given) => given.files.length && (event.preventDefault(), attach(given.files));
  node.addEventListener("dragover", (event) => event.preventDefault());
  node.addEventListener("drop", (event) => take(event, event.dataTransfer));
  text.addEventListener("paste", (event) => take(event, event.clipboardData));
  text.addEventListener("paste", (event) => notePaste(event.clipboardData.getData("text")));
  text.addEventListener("input", () => setText(text.value));
  text.addEventListener("keydown", (event) => press(event) && event.preventDefault());
  text.value = draftText(id);
  const loading = draftFiles(id).then((kept) => kept.length && setFiles([...kept, ...files]));
  stopButton.hidden = true;
  showMode("");
  return {
    node,
    restore,
    showMode,
    focus: () => (text.focus(), changed()),
    setBusy: (busy) => (stopButton.hidden = !busy),
    setHint: (hint) => (text.placeholder = hint || HINT),
  };
}
