import { api, get, url, watch } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { cost, count, dollars } from "../lib/format.js";
import { uncountedNotice } from "../lib/models.js";
import { ask, button, empty, field, figures, heading, select, table, titled } from "../lib/parts.js";

const LIMITS = { per_turn: "Per turn", per_job: "Per job run", per_day: "Per day", per_month: "Per month" };
const SUMS = { Requests: (row) => count(row.requests), In: (row) => count(row.input), Out: (row) => count(row.output), Cost: cost };

/** Stacked bars. `series` maps each name to a function from a day to its amount. */
function chart(title, days, series, format) {
  const parts = Object.entries(series), total = (day) => parts.reduce((sum, [, of]) => sum + of(day), 0);
  const top = Math.max(...days.map(total));
  const bar = (day) => h(".bar", { title: `${day.day}: ${parts.map(([name, of]) => `${format(of(day))} ${name}`).join(", ")}` },
    parts.map(([, of], at) => h(`.series-${at}`, { style: { height: `${(100 * of(day)) / (top || 1)}%` } })));
  const legend = parts.length > 1 && parts.map(([name], at) => h("span.muted", h(`span.dot.series-${at}`), name));
  return h("figure.card", h("figcaption.row", h("strong.grow", title), legend), h("small.muted", format(top)),
    h(".bars", { role: "img", "aria-label": `${title}, at most ${format(top)}` }, days.map(bar)),
    h(".row.apart", h("small.muted", days[0].day), h("small.muted", days.at(-1).day)));
}

export async function show(view, { signal }) {
  let period = "30 days";
  const content = h(".stack");
  const setLimits = (limits) => ask("Spending limits, in US dollars",
    Object.entries(LIMITS).map(([key, label]) => field(label, key, { value: limits[key], type: "number", min: 0, step: "any", placeholder: "No limit" })),
    "Save", async (values) => {
      const amounts = Object.entries(values).map(([key, value]) => [key, value ? Number(value) : null]);
      await api("PUT", "dashboard/limits", Object.fromEntries(amounts));
      await refresh();
    });
  const load = () => get(url`dashboard/usage?days=${parseInt(period)}`);
  const refresh = await watch(signal, load, ({ total, days, models, tasks, limits, uncounted_models: uncounted }) => {
    const written = Object.entries(LIMITS).filter(([key]) => limits[key] !== null).map(([key, label]) => `${label}: $${limits[key]}`);
    fill(content,
      figures({ Cost: cost(total), Requests: count(total.requests), "Tokens in": count(total.input), "Tokens out": count(total.output), "Cache hits": `${Math.round(total.cache_hit_rate * 100)}%` }),
      h(".charts",
        chart("Tokens a day", days, { input: (day) => day.input - day.cache_read, cached: (day) => day.cache_read, output: (day) => day.output }, count),
        chart("Cost a day", days, { spent: (day) => day.cost }, dollars)),
      h(".card.stack",
        h(".row.apart", titled("Spending limits", written.join(" · ") || "None is set."), button("Set limits", () => setLimits(limits))),
        uncountedNotice(uncounted, () => refresh())),
      table(models, { Model: (row) => titled(row.model, row.provider), ...SUMS }, empty("No requests in this period")),
      table(tasks, { Purpose: (row) => h("strong", row.task || "conversation"), ...SUMS }));
  });
  const onchange = (event) => ((period = event.target.value), refresh());
  fill(view, heading("Usage", "Every request, side jobs and subagents included.", select({ "aria-label": "Period", onchange }, ["7 days", "30 days", "90 days"], period)), content);
}
