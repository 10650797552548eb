// Showing what models and tools wrote.
import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { button, toast } from "./parts.js";

const TAGS = new Set("p br hr em strong s code blockquote ul ol li table thead tbody tr th td".split(" "));
const MOST_DIFF_LINES = 2000;
const TEXTS_A_REQUEST = 500;

function build(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, children] = node;
  if (tag === "pre") return codeBlock(children[0], attributes.language);
  const inside = children.map(build);
  if (tag === "a" && /^(https?:\/\/|mailto:)/i.test(attributes.href)) {
    return h("a", { href: attributes.href, title: attributes.href, target: "_blank", rel: "noopener noreferrer" }, inside);
  }
  if (/^h[1-6]$/.test(tag)) return h(`h${Math.min(Number(tag[1]) + 2, 6)}`, inside);
  const textAlign = /right|center/.exec(attributes.style)?.[0] ?? "";
  return TAGS.has(tag) ? h(tag, { start: attributes.start, style: { textAlign } }, inside) : inside;
}

function codeBlock(text, language) {
  const copy = async () => (await navigator.clipboard.writeText(text), toast("Copied."));
  const body = language === "diff" ? diff(text) : h("pre", { tabindex: 0 }, text);
  return h(".code", body, navigator.clipboard && button("Copy", copy, ".small"));
}

let waiting = [], parsing = Promise.resolve();

async function parseWaiting() {
  while (waiting.length) {
    const batch = waiting.splice(0, TEXTS_A_REQUEST);
    const trees = await post("dashboard/markdown", batch.map(([, text]) => text)).catch(() => null);
    batch.forEach(([node, text], at) => {
      node.classList.toggle("raw", !trees);
      fill(node, trees ? trees[at].map(build) : text);
    });
  }
}

/** Texts that come together share a request, and a node's newer text replaces one that still waits. */
export function setProse(node, text) {
  waiting = [...waiting.filter(([other]) => other !== node), [node, text]];
  if (waiting.length === 1) parsing = parsing.then(parseWaiting);
  return node;
}

export const prose = (text) => setProse(h(".prose"), text);
export const proseReady = () => parsing;

export function diff(text) {
  const lines = text.trimEnd().split("\n");
  const kind = (line) => (/^(@@|--- |\+\+\+ )/.test(line) ? ".place" : { "+": ".added", "-": ".removed" }[line[0]] ?? "");
  const shown = lines.slice(0, MOST_DIFF_LINES).map((line) => h(`span${kind(line)}`, `${line}\n`));
  return h("pre.diff", { tabindex: 0 }, shown, lines.slice(MOST_DIFF_LINES).join("\n"));
}
