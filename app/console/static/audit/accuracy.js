// Above the grid: how right each column is, by the newest audit, and the ways to make the table better.

import { get, runPath, send } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { filterBy, go, runLink } from "../lib/links.js";
import { may } from "../lib/session.js";
import { button, field } from "../lib/widgets.js";
import { cellsIn, REVIEWED, specOf, STATES } from "../review/cells.js";
import { reaskLikeRows, startTryout, tryoutView } from "./improvements.js";

const USUAL_SIZE = 60;
const LARGEST_SIZE = 5000;

const hasRowsOfCells = (step) => !step.parent && step.total > 1 && cellsIn(step, Object.keys(STATES)) > 0;

function isOneCallForEachRow(run, step) {
  const { strategy = "call", for_each, fields } = specOf(run, step.id) ?? {};
  return strategy === "call" && Boolean(for_each && fields);
}

/** The step's newest audit, or the one that is being judged, and its newest tryout. */
export async function loadAccuracy(threadId, step, auditId) {
  if (!hasRowsOfCells(step)) return {};
  const path = runPath(threadId);
  const newest = async (what, query) => (await get(`${path}/${what}`, { step: step.id, ...query })).data[0];
  const [audit, tryout] = await Promise.all([
    auditId ? get(`${path}/audits/${encodeURIComponent(auditId)}`) : newest("audits", { limit: 1 }),
    newest("tryouts", { limit: 1 }),
  ]);
  return { audit, tryout };
}

/** Shows the sample, with its first open cell in the table's order. */
async function judge(run, audit) {
  const query = { step: audit.step, audit: audit.id };
  const { data } = await get(`${runPath(run.thread_id)}/items`, { ...query, limit: 50 });
  const key = data.find((item) => Object.hasOwn(audit.open, item.key))?.key;
  go(runLink(run.thread_id, "results", { ...query, key, cell: key && audit.open[key][0] }));
}

function drawAudit(run, step, size) {
  const rows = h("input", { name: "size", type: "number", min: 1, max: LARGEST_SIZE, value: size, required: true });
  ask({
    title: "Audit the table",
    about: "Rows are drawn at random. Confirm or correct each of their cells, the empty ones too. No model is asked.",
    body: field("Rows to draw", rows, "More rows give narrower bounds. What people have judged already counts."),
    action: "Draw the sample",
    async submit(values) {
      const body = { step: step.id, size: Number(values.size) };
      await judge(run, await send("POST", `${runPath(run.thread_id)}/audits`, body));
    },
  });
}

export function auditButton(run, step, { audit }) {
  return hasRowsOfCells(step) && !audit && may("reviewer") && button("Audit", () => drawAudit(run, step, USUAL_SIZE));
}

function auditTools(run, step, audit, query) {
  const figures = Object.values(audit.fields);
  const more = Math.max(...figures.map(({ more_rows }) => more_rows ?? 0));
  if (figures.some(({ outdated }) => outdated)) return button("Audit again", () => drawAudit(run, step, audit.size));
  if (audit.reviewed < audit.size)
    return !query.audit && button("Go on judging", () => judge(run, audit), { kind: "primary" });
  return audit.size < audit.rows && button("Draw more rows", () => drawAudit(run, step, audit.size + (more || 20)));
}

export function improvementTools(run, step, reload) {
  if (!may("operator") || !isOneCallForEachRow(run, step) || run.on_trial) return null;
  const learns = specOf(run, step.id).learn !== false;
  const offer = (label, work) => button(label, () => work(run, step, reload), { kind: "quiet" });
  return [
    learns && step.cells.corrected > 0 && offer("Ask again for like rows", reaskLikeRows),
    cellsIn(step, REVIEWED) > 0 && offer("Try a change", startTryout),
  ];
}

export function accuracyView(run, step, { audit, tryout }, query, reload) {
  if (!audit && !tryout) return null;
  const judged = audit && `${count(audit.reviewed)} of ${plural(audit.size, "row")} judged`;
  return h(
    "section.card.stack.tight",
    { key: "accuracy", "aria-label": "Accuracy" },
    audit &&
      Object.entries(audit.fields).map(([key, { sentence, outdated }]) =>
        h(outdated ? "p.warning" : "p", { key }, sentence),
      ),
    audit &&
      h(
        "div.row",
        h("span.muted", judged),
        may("reviewer") && auditTools(run, step, audit, query),
        query.audit && button("Show all rows", () => filterBy({ audit: null, key: null, cell: null })),
      ),
    tryout && tryoutView(run, step, tryout, reload),
  );
}
