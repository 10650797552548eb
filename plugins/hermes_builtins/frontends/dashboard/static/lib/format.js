// Made on first use: a tab's first formatter loads the locale's data, which is slower than all the rest of the start.
const once = (make, made) => () => (made ??= make());
const compact = once(() => new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }));
const relative = once(() => new Intl.RelativeTimeFormat("en", { numeric: "auto" }));
const calendar = once(() => new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" }));
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

const dateOf = (time) => new Date(typeof time === "number" ? time * 1000 : time);

export const count = (number) => compact().format(number);
export const plural = (number, word) => `${number.toLocaleString("en")} ${word}${number === 1 ? "" : "s"}`;
export const dollars = (amount) => `$${amount.toFixed(amount && amount < 0.1 ? 4 : 2)}`;
export const when = (time) => (time ? calendar().format(dateOf(time)) : "–");

/** A sum that leaves out requests with no known price says so. */
export function cost({ cost, unpriced_requests: unpriced }) {
  if (cost === null || (unpriced && !cost)) return "no price";
  return dollars(cost) + (unpriced ? "+" : "");
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function ago(time) {
  if (!time) return "–";
  const seconds = (dateOf(time) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  return unit ? relative().format(Math.round(seconds / size), unit) : "now";
}
