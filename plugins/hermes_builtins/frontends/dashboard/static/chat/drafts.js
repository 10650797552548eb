// What was written and not yet sent. It outlasts the page and the tab.
import { toast } from "../lib/parts.js";

const FILES = "files";
let opening;

const outcome = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function files(mode) {
  if (!opening) {
    const request = indexedDB.open("drafts");
    request.onupgradeneeded = () => request.result.createObjectStore(FILES);
    opening = outcome(request);
  }
  return (await opening).transaction(FILES, mode).objectStore(FILES);
}

const warn = (error) => toast(`The browser cannot keep this draft (${error.name}). Send it before you leave the page.`, true);

export const draftText = (id) => localStorage.getItem(`draft/${id}`) ?? "";

export function keepText(id, text) {
  try {
    if (text) localStorage.setItem(`draft/${id}`, text);
    else localStorage.removeItem(`draft/${id}`);
  } catch (error) {
    warn(error);
  }
}

// A browser that has no database has kept no files.
export const draftFiles = async (id) => (await files("readonly").then((kept) => outcome(kept.get(id))).catch(() => null)) ?? [];

export const keepFiles = (id, given) =>
  files("readwrite").then((kept) => outcome(given.length ? kept.put(given, id) : kept.delete(id))).catch(warn);

export function dropDraft(id) {
  keepText(id, "");
  return keepFiles(id, []);
}
