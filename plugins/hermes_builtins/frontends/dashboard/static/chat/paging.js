// A long conversation in pages, and the place to show: its end, or what a search found.
import { get, url } from "../lib/api.js";
import { button } from "../lib/parts.js";
import { proseReady } from "../lib/text.js";
import { Transcript } from "./transcript.js";

const ENTRIES_A_PAGE = 60;
const NEAR_THE_END_PX = 80;

const isMessage = ({ type }) => type === "user_message" || type === "reply";

export async function transcriptOf(entries) {
  const transcript = new Transcript();
  for (const entry of entries) transcript.see(entry);
  await proseReady();
  return transcript;
}

/** A page starts at a message where it has one, so that no call is parted from its result. `floor` was shown already. */
export async function pageOf(id, before, floor = 0) {
  const page = await get(url`api/sessions/${id}/entries?limit=${ENTRIES_A_PAGE}` + (before ? url`&before=${before}` : ""));
  if (page.data[0]?.seq <= floor) return { ...page, data: page.data.filter(({ seq }) => seq > floor), has_more: false };
  const start = page.data.findIndex(isMessage);
  return page.has_more && start > 0 ? { ...page, data: page.data.slice(start) } : page;
}

export function earlierButton(id, page, scroller, floor = 0) {
  if (!page.has_more || page.data[0].seq === floor + 1) return null;
  const node = button(floor ? "Show the messages between" : "Show earlier messages", async () => {
    const earlier = await pageOf(id, page.data[0].seq, floor), transcript = await transcriptOf(earlier.data);
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    node.replaceWith(earlierButton(id, earlier, scroller, floor) ?? "", transcript.node);
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
  }, ".earlier");
  return node;
}

/** The entries on both sides of `seq`, which lies before the page `last`. */
export async function pageAround(id, seq, last) {
  const before = Math.min(seq + ENTRIES_A_PAGE / 2, last.data[0].seq);
  const page = await get(url`api/sessions/${id}/entries?limit=${ENTRIES_A_PAGE}&before=${before}`);
  const first = page.data.findIndex((entry) => isMessage(entry) && entry.seq <= seq);
  const next = page.data.findLastIndex((entry) => isMessage(entry) && entry.seq > seq);
  const start = page.has_more ? Math.max(first, 0) : 0;
  const end = before === last.data[0].seq || next < 0 ? undefined : next;
  return { ...page, data: page.data.slice(start, end) };
}

function rangesOf(node, words) {
  const ranges = [], walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT);
  const asked = words.match(/[\p{L}\p{N}]{2,}/gu);
  if (!asked) return ranges;
  const pattern = new RegExp(asked.join("|"), "giu");
  while (walker.nextNode()) {
    for (const match of walker.currentNode.data.matchAll(pattern)) {
      const range = new Range();
      range.setStart(walker.currentNode, match.index);
      range.setEnd(walker.currentNode, match.index + match[0].length);
      ranges.push(range);
    }
  }
  return ranges;
}

/** Mark the nodes of a search's hit, and bring its longest matching word into view. */
export async function showMatch(nodes, words) {
  const closed = nodes.filter((node) => node.matches("details:not([open])"));
  await Promise.all(closed.map((node) => new Promise((drawn) => {
    node.addEventListener("toggle", drawn, { once: true });
    node.open = true;
  })));
  const ranges = nodes.flatMap((node) => rangesOf(node, words));
  const [best] = ranges.toSorted((a, b) => String(b).length - String(a).length);
  const found = nodes.find((node) => best && node.contains(best.startContainer)) ?? nodes[0];
  found.classList.add("found");
  CSS.highlights?.set("found", new Highlight(...ranges));
  if (!best) return found.scrollIntoView({ block: "center" });
  // A range cannot be scrolled to, so each box around it is moved in turn.
  for (let box = best.startContainer.parentElement; !box.matches(".chat"); box = box.parentElement) {
    box.scrollTop += best.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 2;
  }
}

/** It follows new content while the user is at the end. Returns a function that goes there. */
export function keepAtEnd(scroller, content, signal) {
  let pinned = false, last = 0;
  const toEnd = () => pinned && (scroller.scrollTop = scroller.scrollHeight);
  scroller.addEventListener("scroll", () => {
    const near = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END_PX;
    pinned = near || (pinned && scroller.scrollTop >= last);
    last = scroller.scrollTop;
  });
  const observer = new ResizeObserver(toEnd);
  [scroller, content].forEach((node) => observer.observe(node));
  signal.addEventListener("abort", () => observer.disconnect());
  return () => {
    pinned = true;
    toEnd();
  };
}
