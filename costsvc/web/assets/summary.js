import { address } from "./api.js";
import { byId, code, fact, fill, html, muted, swatch, table } from "./dom.js";
import { compact, isZero, moment, money, plural, share, sum, teamName } from "./format.js";
import { colourOf } from "./series.js";

export const amountOf = (lines, ...kinds) => sum(lines.filter((line) => kinds.includes(line.kind)).map((line) => line.amount));

const total = (rows, field) => rows.reduce((n, row) => n + row[field], 0);

export function showHeadline(statement, rows) {
  const { currency, lines, forecast, external_cost: providers } = statement;
  const costOf = (month) => sum([month.pool_cost, month.external_cost ?? "0"]);
  const cost = costOf(statement);
  const ofCost = (amount) => share(amount, cost) && `${share(amount, cost)} of the cost`;
  const used = amountOf(lines, "usage", "unattributed", "true_up"), idle = amountOf(lines, "idle"), unmetered = amountOf(lines, "unmetered");
  const hasPrices = statement.pools.length > 0 || Boolean(statement.team ?? providers); // a team is not shown the pools
  const priced = (amount) => (hasPrices ? money(amount, currency) : null);
  const state = statement.status === "closed" ? "Closed" : forecast ? `Open, through ${moment(statement.through)}` : "Ended, not yet closed";
  fill(byId("period"), `${state} · ${statement.timezone} · ${statement.issuer}`);
  fill(byId("headline"),
    fact(forecast ? "Cost so far" : "Cost", priced(cost), hasPrices && forecast && `Heading for ${money(costOf(forecast), currency)}`),
    fact("Charged for usage", priced(used), [ofCost(used), providers && `; another ${money(providers, currency)} at providers`]),
    fact("Idle", priced(idle), [ofCost(idle), !isZero(unmetered) && `; another ${money(unmetered, currency)} is unmetered`]),
    fact("Tokens", compact(total(rows, "input_tokens") + total(rows, "output_tokens")), `in ${plural(total(rows, "requests"), "request")}`));
}

export function showNotices(statement) {
  const notice = (...text) => html("p", { class: "notice" }, text);
  const unpriced = (statement.unpriced ?? []).filter((entry) => !entry.cause);
  const measuring = (statement.unpriced ?? []).filter((entry) => entry.cause && entry.pool);
  const uncharged = Map.groupBy((statement.unpriced ?? []).filter((entry) => entry.cause && !entry.pool), (entry) => entry.cause);
  const models = [...new Set(unpriced.map((entry) => entry.model || "an unnamed model"))];
  fill(byId("notices"),
    statement.pools.length === 0 && !statement.team && notice("No pool is configured for this month, so nothing has a price. Add one under ", code("pools"), " in the configuration."),
    [...uncharged].map(([cause, entries]) => notice(`There is ${cause} for ${plural(total(entries, "requests"), "call")} to providers, so they are in no amount here.`)),
    measuring.length > 0 && notice(
      `Pool ${[...new Set(measuring.map((entry) => entry.pool))].join(", ")} had no price yet for ${plural(total(measuring, "requests"), "request")}, so they are in no amount here. `,
      statement.status === "closed" ? "The month was closed while it was still measuring." : "It is still measuring, and prices them after about 250 requests."),
    (statement.pools.length > 0 || Boolean(statement.team)) && unpriced.length > 0 && notice(
      `No pool prices ${plural(total(unpriced, "requests"), "request")} to ${models.slice(0, 5).join(", ")}${models.length > 5 ? " and others" : ""}. `,
      "They are in no amount here. Add the models to a pool’s ", code("models"), "."));
}

function footnotesOf(statement, usage) {
  const missing = total(usage, "missing_usage"), external = statement.external ?? [];
  const byTime = statement.lines.some((line) => line.per_gpu_hour != null);
  return [
    missing > 0 && muted(`${plural(missing, "call")} reported no token counts, so their cost is unknown${byTime ? " unless their pool charges by time or by request" : ""}.`),
    external.length > 0 && muted(`Outside providers, at LiteLLM’s prices and not included: ${money(sum(external.map((entry) => entry.gateway_cost_usd ?? "0")), "USD")}.`),
  ];
}

const PARTS = [["usage", "Usage"], ["idle", "Idle"], ["true_up", "True-up"], ["external", "Providers"], ["adjustments", "Adjustments"], ["corrections", "Corrections"]];

export function showTeams(statement, series, usage) {
  const footnotes = footnotesOf(statement, usage);
  const { currency } = statement;
  const teams = statement.teams.map((team) => ({ external: "0", adjustments: "0", ...team }));
  if (teams.length === 0) {
    fill(byId("teams"), muted("Nothing is charged in this month."), footnotes);
    return;
  }
  // Idle time that stays with the platform has a row of its own, and needs no column.
  const charged = teams.filter((team) => team.team !== "");
  const extras = PARTS.slice(1).filter(([field]) => charged.some((team) => !isZero(team[field])));
  const parts = extras.length > 0 ? PARTS.filter(([field]) => teams.some((team) => !isZero(team[field]))) : [];
  const cells = (entry) => [...parts.map(([field]) => money(entry[field], currency)), share(entry.total, statement.total) ?? "–", money(entry.total, currency)];
  const label = (colour, name, remark) => html("span", { class: "who" }, swatch(colour), html("span", {}, html("bdi", {}, name), remark && html("small", {}, remark)));
  const rows = charged.toSorted((a, b) => b.total - a.total).map((team) =>
    [label(colourOf(series, team.team), teamName(team), [team.team_alias && team.team, team.cost_centre].filter(Boolean).join(" · ")), ...cells(team)]);
  for (const platform of teams.filter((team) => team.team === "")) {
    rows.push([label("idle", "Platform", "idle, unmetered and unattributed"), ...cells(platform)]);
  }
  const all = Object.fromEntries(PARTS.map(([field]) => [field, sum(teams.map((team) => team[field]))]));
  fill(byId("teams"),
    table("Totals by team", ["Team", ...parts.map(([, name]) => name), "Share", "Total"], rows, ["Total", ...cells({ ...all, total: statement.total })]),
    footnotes);
}

export function showStatement({ month, team, closing, blockers = [], method }) {
  for (const link of byId("downloads").querySelectorAll("a")) {
    link.href = address(`statements/${month}`, { format: link.dataset.format });
    link.download = `gputoll-${month}${link.dataset.extension}`;
  }
  const list = (texts) => html("ul", {}, texts.map((text) => html("li", {}, text)));
  fill(byId("closing"),
    closing && muted(`Closed by ${closing.by} on ${moment(closing.at)}.`, closing.force_reason && ` Forced: ${closing.force_reason}`),
    !closing && !team && blockers.length === 0 && muted("Ready to close: ", code(`gputoll close ${month}`)),
    blockers.length > 0 && html("div", {}, html("h3", {}, "Not ready to close"), list(blockers.map((blocker) => blocker.message))),
    method?.length > 0 && html("details", {}, html("summary", {}, "How the figures come about"), list(method)));
}
