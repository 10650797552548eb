// Where a message is written: its text, its files and slash commands.
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { acting, button, iconButton, toast } from "../lib/parts.js";
import { draftFiles, draftText, keepFiles, keepText } from "./drafts.js";

const LARGEST_FILE_BYTES = 50_000_000;
const MOST_SUGGESTED = 8;
const HINT = "Message Hermes, or type / for commands";

const asDataUrl = (file) =>
  new Promise((resolve, reject) => {
    const onerror = () => reject(new Error(`${file.name} cannot be read. Attach files, not folders.`));
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror });
    reader.readAsDataURL(file);
  });

const asFile = ({ name, data }) => new File([Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0))], name);

/** `send(text, attachments, key)` may throw, and then nothing typed is lost. `commands()` lists slash commands. */
export function composer(id, { send, stop, commands }) {
  let files = [], key, known;
  const chips = h(".row"), suggested = h(".suggested");
  const text = h("textarea", { rows: 1, "aria-label": "Message", placeholder: HINT });
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => (attach(picker.files), (picker.value = "")) });

  function changed() {
    key = crypto.getRandomValues(new Uint32Array(4)).join("-"); // the same message, sent again, is stored once
    text.style.height = "auto";
    if (text.value) text.style.height = `${text.scrollHeight}px`;
    const remove = (file) => () => setFiles(files.filter((other) => other !== file));
    fill(chips, files.map((file) => h("span.badge", file.name, iconButton("close", `Remove ${file.name}`, remove(file)))));
    suggest();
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
  function restore({ message, attachments }) {
    setText([message, text.value].filter(Boolean).join("\n\n"));
    attach(attachments.map(asFile));
    text.focus();
  }

  async function listCommands() {
    try {
      return await (known ??= commands());
    } catch {
      known = null; // sending the command will say what is wrong
      return [];
    }
  }

  async function suggest() {
    const all = /^\/\S*$/.test(text.value) ? await listCommands() : [];
    const found = all.filter(({ name }) => text.value && `/${name}`.startsWith(text.value.toLowerCase()));
    const pick = (name) => () => (setText(`/${name} `), text.focus());
    fill(suggested, found.slice(0, MOST_SUGGESTED).map(({ name, help }) => button([h("code", `/${name}`), h("span.muted", help)], pick(name), ".plain")));
  }

  async function submit() {
    await loading;
    const [typed, sent] = [text.value, [...files]];
    if (!typed.trim() && !sent.length) return;
    const attachments = await Promise.all(sent.map(async (file) => ({ name: file.name, data: await asDataUrl(file) })));
    await send(typed.trim(), attachments, key);
    if (text.value.startsWith(typed)) setText(text.value.slice(typed.length));
    if (sent.length) setFiles(files.filter((file) => !sent.includes(file)));
  }

  const stopButton = button([icon("stop"), "Stop"], stop, ".small");
  const node = h("form.composer", { onsubmit: acting(submit) }, suggested, chips, text, picker,
    h(".row", iconButton("plus", "Attach files", () => picker.click()), h("span.grow"), stopButton,
      h("button.primary.round", { "aria-label": "Send" }, icon("send"))));
  const take = (event, given) => given.files.length && (event.preventDefault(), attach(given.files));
  node.addEventListener("dragover", (event) => event.preventDefault());
  node.addEventListener("drop", (event) => take(event, event.dataTransfer));
  text.addEventListener("paste", (event) => take(event, event.clipboardData));
  text.addEventListener("input", () => setText(text.value));
  text.addEventListener("keydown", (event) => {
    const hasKeys = matchMedia("not (pointer: coarse)").matches; // a phone's Enter makes a new line
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing && hasKeys) event.preventDefault(), node.requestSubmit();
    else if (event.key === "Tab" && !event.shiftKey && suggested.firstChild) event.preventDefault(), suggested.firstChild.click();
    else if (event.key === "Escape" && !stopButton.hidden) stopButton.click();
  });
  text.value = draftText(id);
  const loading = draftFiles(id).then((kept) => kept.length && setFiles([...kept, ...files]));
  stopButton.hidden = true;
  return {
    node,
    restore,
    focus: () => (text.focus(), changed()),
    setBusy: (busy) => (stopButton.hidden = !busy),
    setHint: (hint) => (text.placeholder = hint || HINT),
  };
}
