// Changes to the books, and their history. The service refuses a post from any other origin.
import { post } from "./api.js";
import { csvButton } from "./csv.js";
import { bullets, code, dialog, dialogButtons, field, fill, form, html, muted, notice, select } from "./dom.js";
import { capital, money } from "./format.js";
import { card } from "./panel.js";
import { link, refresh } from "./route.js";
import { table } from "./table.js";
import { moment, monthName } from "./time.js";

/** @import { Caller } from "./api.js" */
/** @import { Content } from "./dom.js" */
/** @import { AuditEvent, Invoice, Party, Statement } from "./types.js" */

/**
 * A dialog that sends one change at a time, and shows a refusal beside what was typed.
 * @param {string} title @param {string} action @param {Caller} caller
 * @param {(values: Record<string, string>) => Promise<unknown>} send resolves to false if the dialog is to stay @param {...Content} fields
 */
function ask(title, action, caller, send, ...fields) {
  const problem = html("p", { class: "notice error", role: "alert" });
  let sending = false;
  return dialog(title, form({ class: "stack" }, async (values) => {
    if (sending) return;
    sending = true;
    fill(problem);
    try {
      if (await send(values) !== false) refresh();
    } catch (error) {
      fill(problem, error.message);
    }
    sending = false;
  }, fields, !caller.verified && field("Your name, for the audit trail", html("input", { name: "by", required: true, autocomplete: "name" })), problem, dialogButtons(action)));
}

/** @param {Invoice} invoice @param {string} currency */
const invoiceText = ({ id, pool, amount, billed, currency: foreign, rate }, currency) =>
  `${id ? `${id}: ` : ""}${money(amount, currency)} for ${pool}${billed && foreign && foreign !== currency ? ` (${money(billed, foreign)} at ${rate} ${foreign} per ${currency})` : ""}`;

/** An invoice is recorded only after a dry run of the same figures was shown. @param {Statement} statement @param {Caller} caller */
function askInvoice({ month, pools, currency }, caller) {
  const preview = html("div", { class: "stack", "aria-live": "polite" });
  let checked = false;
  const setChecked = (/** @type {Content} */ content) => {
    checked = Boolean(content);
    fill(preview, content);
    fill(element.querySelector("[type=submit]"), checked ? "Record" : "Check");
  };
  const element = ask(`Record an invoice for ${monthName(month)}`, "Check", caller, async ({ pool, amount, id, unit, by }) => {
    const invoices = [{ month, id, currency: unit.toUpperCase(), pools: [{ pool, amount }] }], dryRun = !checked, typed = edits;
    const { receipts: [receipt] } = await post("invoices", { by, dry_run: String(dryRun) }, { invoices });
    if (!dryRun) return true;
    const list = (/** @type {Invoice[]} */ some) => some.map((invoice) => invoiceText(invoice, receipt.currency)).join("; ");
    if (typed === edits) {
      setChecked(notice(receipt.unchanged ? "These figures stand already." : `This records ${list(receipt.invoices)}.`,
        receipt.replaced?.length > 0 && ` It replaces ${list(receipt.replaced)}.`, receipt.beside?.length > 0 && ` It adds to ${list(receipt.beside)}.`,
        receipt.closed && " The month is closed, so the difference becomes a correction in the next open month."));
    }
    return false;
  },
  field("Pool", select({ name: "pool" }, pools.map(({ pool }) => [pool, pool]), "")),
  html("div", { class: "pair" },
    field("Amount, such as 7312.40", html("input", { name: "amount", required: true, inputmode: "decimal", autocomplete: "off" })),
    field("Currency", html("input", { name: "unit", required: true, value: currency, maxlength: 3 }))),
  field("Invoice number (without one, the amount is the pool’s whole cost)", html("input", { name: "id", autocomplete: "off" })), preview);
  let edits = 0;
  element.oninput = () => {
    edits++;
    setChecked(null);
  };
}

/** @param {Statement} statement @param {Caller} caller */
const askClose = ({ month, total, currency, blockers = [] }, caller) =>
  ask(`Close ${monthName(month)}`, "Close the month", caller, ({ by, force }) => post(`statements/${month}/close`, { by, force }),
    html("p", {}, `This freezes the statement, now at ${money(total, currency)}. Later changes become corrections in the next open month.`),
    blockers.length > 0 && [bullets(blockers.map(({ message }) => message)), field("Reason for closing anyway", html("input", { name: "force", required: true, autocomplete: "off" }))]);

/** @param {Statement} statement @param {Caller} caller */
const askReopen = ({ month }, caller) =>
  ask(`Reopen ${monthName(month)}`, "Reopen", caller, ({ by, reason }) => post(`statements/${month}/reopen`, { by, reason }),
    html("p", {}, "This revision is kept. The month follows today’s configuration until it is closed again."),
    field("Reason", html("input", { name: "reason", required: true, autocomplete: "off" })));

/** @param {Statement} statement @param {Caller} caller @param {boolean} isCurrent false for a revision asked for by its number */
export function closingCard(statement, caller, isCurrent) {
  const { month, closing, timezone, blockers = [] } = statement, may = caller.role === "close" && !caller.scoped && isCurrent;
  const button = (/** @type {string} */ id, /** @type {string} */ text, /** @type {typeof askClose | typeof askInvoice} */ open, kind = "plain") =>
    html("button", { id, class: kind, onclick: () => open(statement, caller) }, text);
  const mayEnd = !closing && !blockers.some(({ reason }) => reason === "unfinished" || reason === "empty");
  return card({ id: "closing", title: closing ? "Closed" : caller.scoped ? "Still open" : blockers.length > 0 ? "Not ready to close" : "Ready to close" },
    closing && html("p", {}, `By ${closing.by} on ${moment(closing.at, timezone)} (${timezone}).`),
    closing?.force_reason && [muted(`Forced: ${closing.force_reason}`), bullets((closing.overridden ?? []).map(({ message }) => message))],
    blockers.length > 0 && bullets(blockers.map(({ message }) => message)),
    !closing && caller.scoped && muted("Amounts can change until the month is closed."),
    may && html("div", { class: "buttons" },
      mayEnd && button("close", blockers.length > 0 ? "Close anyway" : "Close the month", askClose, blockers.length > 0 ? "plain" : ""),
      statement.pools.length > 0 && button("invoice", "Record an invoice", askInvoice), closing && button("reopen", "Reopen", askReopen)),
    !may && mayEnd && !caller.scoped && muted("It takes the right to close, here or with ", code(`gputoll close ${month}`), "."));
}

/** @param {Party} party */
const partyName = ({ platform, team, team_alias: alias, cost_centre: centre }) => (platform ? "the platform" : [alias || team, centre].filter(Boolean).join(", "));

/** @param {AuditEvent} event */
const detailOf = ({ invoices = [], adjustment, reason, currency }) => [
  ...invoices.map((invoice) => invoiceText(invoice, currency)), adjustment && `From ${partyName(adjustment.from)} to ${partyName(adjustment.to)}`, reason,
].filter(Boolean).join(". ");

/** @param {string} month @param {AuditEvent[]} events */
export const historyCsv = (month, events) => csvButton(`${month}-history`, events.map((event) =>
  ({ at: event.at, action: event.action, by: event.by, verified: event.verified, revision: event.revision, amount: event.amount, currency: event.currency, detail: detailOf(event) })));

/** @param {string} month @param {AuditEvent[]} events oldest first */
export function historyTable(month, events) {
  if (events.length === 0) return muted("No invoice, adjustment or close is recorded.");
  let closed = false;
  const rows = events.map((event) => {
    const isEntry = event.action !== "close" && event.action !== "reopen";
    if (!isEntry) closed = event.action === "close";
    return { ...event, late: isEntry && closed };
  });
  return table("History", [
    { name: "What", cell: (event) => [
      event.action === "close" && event.revision ? ["Closed as ", link({ view: "statement", month, revision: String(event.revision) }, `revision ${event.revision}`)] : capital(event.action),
      html("small", { class: "line" }, detailOf(event), event.late && " (after the close: a correction in the next open month)"),
    ] },
    { name: "Who and when", kind: "text", cell: (event) => [html("bdi", {}, event.by), event.verified && " (verified)", html("small", { class: "line" }, moment(event.at))] },
    { name: "Amount", cell: (event) => money(event.amount, event.currency) },
  ], rows.reverse());
}
