import { byId, fact, fill, html, meter, muted, swatch, table } from "./dom.js";
import { count, dayName, isZero, money, percent, share } from "./format.js";
import { amountOf } from "./summary.js";

const KINDS = [["input", "Input"], ["cached_input", "Cached input"], ["output", "Output"]];

const METHODS = {
  measured: "Each request pays for its measured GPU time.",
  engine_time: "Each request pays for its share of the engines’ busy time.",
  "still measuring": "Still measuring: the first price comes after about 250 requests.",
};

const fallback = (method) => `GPU time could not be measured, so the cost is shared by ${method.replace("_", " ")}.`;

function ratesTable(rate, several, currency) {
  const price = (amount) => (amount == null ? null : money(amount, currency, 6));
  const rows = KINDS.filter(([kind]) => rate.charged_per_million?.[kind] != null)
    .map(([kind, name]) => [name, price(rate.charged_per_million[kind]), price(rate.real_per_million?.[kind])]);
  return [
    several && html("h3", {}, `From ${dayName(rate.from)}`, rate.models && `, for ${rate.models.join(", ")}`),
    rate.per_gpu_hour != null && !rate.models && muted(`${money(rate.per_gpu_hour, currency, 2, 6)} per GPU-hour. ${METHODS[rate.method] ?? fallback(rate.method)}`),
    rows.length > 0 && table("Prices", [rate.method ? "Average per million tokens" : "Per million tokens", "Charged", "Real"], rows),
  ];
}

function poolCard(pool, { lines, currency }) {
  const own = lines.filter((line) => line.pool === pool.pool);
  const idle = amountOf(own, "idle"), unmetered = amountOf(own, "unmetered");
  // The lines of an observed pool also have the usage of unmetered hours, and those in a price group the idle hours of other pools.
  const uncounted = (pool.metering && !isZero(pool.unmetered_hours)) || own.some((line) => line.kind === "transfer");
  const idleShare = pool.recovery == null ? null : uncounted ? percent(Math.max(0, 1 - pool.recovery)) : share(idle, pool.cost - unmetered);
  const parts = [
    { name: "Usage", colour: "c1", amount: amountOf(own, "usage", "unattributed", "true_up") },
    { name: "Idle", colour: "idle", amount: idle },
    !isZero(unmetered) && { name: "Unmetered", colour: "unmetered", amount: unmetered },
  ].filter(Boolean).map((part) => ({ ...part, size: Number(part.amount), text: `${part.name} ${money(part.amount, currency)}` }));
  const rates = pool.rates ?? [];
  return html("section", { class: "card pool" },
    html("div", { class: "heading" },
      html("h2", {}, `Pool ${pool.pool}`),
      muted(`${money(pool.cost, currency)}${pool.invoice == null ? "" : " invoiced"} for ${count(pool.gpu_hours)} GPU-hours`)),
    meter(parts.map((part) => part.text).join(", "), parts),
    html("ul", { class: "key" }, parts.map((part) => html("li", {}, swatch(part.colour), part.text))),
    html("dl", { class: "figures" },
      fact("Idle share", idleShare, "of metered cost"),
      fact("Utilisation", percent(pool.utilization), pool.utilization != null ? "of capacity" : rates.some((rate) => rate.method) ? "needs measured GPU time" : "needs throughputs"),
      fact("Coverage", percent(pool.coverage), pool.coverage == null ? "needs engine metrics" : "of engine tokens")),
    rates.map((rate) => ratesTable(rate, rates.length > 1, currency)),
    muted("Idle is the cost that the charged prices did not recover. The real prices would have recovered it."));
}

export function showPools(statement) {
  fill(byId("pools"), statement.pools.map((pool) => poolCard(pool, statement)));
}
