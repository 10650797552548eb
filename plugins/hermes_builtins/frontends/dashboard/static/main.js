// Signing in, the frame, and choosing the page. A page's module exports `show(view, context)`.
import { get, hasToken, keepToken, post } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { showJobResults } from "./lib/job-results.js";
import { button, dismissToast, empty, field, form, iconButton, ignoreDoubleClicks, toast, toasts } from "./lib/parts.js";
import { showPluginPage } from "./lib/plugin-pages.js";
import { onQuestions, pollQuestions } from "./lib/questions.js";
import * as chat from "./pages/chat.js";

const GROUPS = {
  Work: ["Chat", "Inbox", "Away", "Sessions", "Subagents", "Kanban", "Jobs"],
  Agent: ["Skills", "Memory", "Profiles"],
  System: ["Models", "Keys", "Config", "Usage", "Logs"],
};
const PAGES = Object.values(GROUPS).flat().map((title) => title.toLowerCase());
const THEMES = ["auto", "light", "dark"];
const root = document.documentElement;
let signedIn = new AbortController(), visit = new AbortController();

const logo = () => h("img.logo", { src: new URL("icon.svg", import.meta.url), alt: "" });

function themeButton() {
  const label = () => [icon("theme"), `Theme: ${root.dataset.theme}`];
  const node = button(label(), () => {
    root.dataset.theme = THEMES[(THEMES.indexOf(root.dataset.theme) + 1) % THEMES.length];
    localStorage.setItem("theme", root.dataset.theme);
    fill(node, label());
  }, ".plain.repeats");
  return node;
}

/** `about` is a promise, so that the page's own requests need not wait for it. */
function frame(about) {
  const { signal } = (signedIn = new AbortController());
  const waiting = h("span.count"), profile = h("span.badge"), main = h("main", { tabindex: -1 });
  const away = h(".away", { role: "alert", hidden: true }, "The server does not answer. Trying again…");
  const results = h(".job-results.stack", { role: "status", "aria-label": "Results of jobs" });
  const link = (title, page = title.toLowerCase(), picture = icon(page)) =>
    h("a", { href: `#/${page}`, "data-page": page, onclick: () => showMenu(false) }, picture, title, page === "inbox" && waiting);
  const groupOf = (name, ...links) => h("section", h(".group", name), links);
  const groups = new Map(Object.entries(GROUPS).map(([name, titles]) => [name, groupOf(name, titles.map((title) => link(title)))]));
  const nav = h("nav", { "aria-label": "Pages" },
    h(".brand", logo(), h("strong", "Hermes"), profile),
    [...groups.values()],
    themeButton());
  const menu = iconButton("menu", "Menu", () => showMenu(menu.ariaExpanded !== "true"));
  const inboxLink = h("a.count", { href: "#/inbox" });
  function showMenu(open) {
    menu.ariaExpanded = String(open);
    nav.classList.toggle("open", open);
  }
  const skip = button("Skip to the page", () => main.focus(), ".skip");
  fill(document.body, skip, h(".topbar", menu, logo(), h("strong.grow", "Hermes"), inboxLink), nav, h(".content", results, main), away, toasts);

  function addToMenu({ name, title, group, icon: path }) {
    if (!groups.has(group)) {
      groups.set(group, groupOf(group));
      nav.lastChild.before(groups.get(group));
    }
    groups.get(group).append(link(title, name, icon("plugins", path || undefined)));
  }

  function markCurrent() {
    const [, page = "chat"] = location.hash.split("/");
    for (const each of nav.querySelectorAll("a")) each.ariaCurrent = each.dataset.page === page ? "page" : null;
  }

  async function showPage(name, view, context) {
    if (PAGES.includes(name)) {
      const { show } = name === "chat" ? chat : await import(`./pages/${name}.js`);
      return show(view, { ...context, about });
    }
    const added = (await about).pages?.find((page) => page.name === name);
    if (!added) throw new Error("There is no such page. Choose one from the menu.");
    return showPluginPage(added, view, context);
  }

  async function route() {
    visit.abort();
    const { signal } = (visit = new AbortController());
    const [, page = "chat", id = "", ...rest] = location.hash.split("/");
    const view = h(".page", { "aria-busy": "true" });
    dismissToast();
    markCurrent();
    for (const open of document.querySelectorAll("dialog")) open.close();
    showMenu(false);
    fill(main, view);
    queueMicrotask(() => main.focus()); // it lays the page out, which can happen while its requests are under way
    try {
      await showPage(page, view, { id: decodeURIComponent(id), rest: rest.map(decodeURIComponent), signal });
    } catch (error) {
      const toConfig = page !== "config" && error.message.includes("config.yaml") && h("a.button", { href: "#/config" }, "Mend the config");
      fill(view, empty("This page cannot be shown", error.message), toConfig);
    }
    view.ariaBusy = null;
  }

  addEventListener("hashchange", () => location.hash.startsWith("#/") && route(), { signal });
  addEventListener("keydown", (event) => event.key === "Escape" && showMenu(false), { signal });
  onQuestions(signal, ({ length }) => {
    fill(waiting, length || "");
    fill(inboxLink, length ? `${length} waiting` : "");
    document.title = length ? `(${length}) Hermes` : "Hermes";
  });
  route();
  return about.then((known) => {
    fill(profile, known.profile).title = `Version ${known.version}`;
    if (known.is_mending) {
      for (const each of nav.querySelectorAll(".group, a:not([data-page=config])")) each.remove();
      location.hash = "#/config";
    } else {
      known.pages.forEach(addToMenu);
      markCurrent();
      pollQuestions(signal, (connected) => (away.hidden = connected));
      showJobResults(results, signal);
    }
  });
}

function askForToken() {
  signedIn.abort();
  visit.abort();
  if (document.querySelector(".sign-in")) return;
  for (const open of document.querySelectorAll("dialog")) open.close(); // so that it keeps what was typed
  const token = field("Token", "token", { type: "password", required: true, hint: "Or open the link that `hermes dashboard` printed." });
  const signIn = form(token, "Sign in", async ({ token }) => {
    keepToken(/^[!-~]+$/.test(token.trim()) ? token.trim() : "");
    const about = get("dashboard/about");
    await about.catch((error) => {
      throw error.status === 401 ? new Error("That is not this dashboard's token.") : error;
    });
    frame(about);
  });
  fill(document.body, h(".card.sign-in.stack", h(".row", logo(), h("h1", "Hermes")), signIn), toasts);
}

async function start() {
  signedIn.abort();
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("token") || given.has("ticket")) {
    history.replaceState(null, "", "#/chat");
    // A used ticket changes nothing: this browser may be signed in already.
    const token = given.get("token") ?? (await post("dashboard/ticket", { ticket: given.get("ticket") }).catch(() => ({}))).token;
    if (token) keepToken(token);
  }
  if (!hasToken()) return askForToken();
  try {
    await frame(get("dashboard/about"));
  } catch (error) {
    if (error.status !== 401) fill(document.body, empty("The dashboard cannot start", error.message));
  }
}

root.dataset.theme = localStorage.getItem("theme") ?? THEMES[0];
addEventListener("click", ignoreDoubleClicks, { capture: true });
addEventListener("signed-out", askForToken);
addEventListener("hashchange", () => /^#(token|ticket)=/.test(location.hash) && start());
addEventListener("unhandledrejection", ({ reason }) => reason?.status !== 401 && toast(reason?.message ?? String(reason), true));
start();
