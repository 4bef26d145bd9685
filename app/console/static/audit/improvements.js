// Using people's verdicts: asking again for like rows, and trying a change on the judged ones.

import { runPath, send } from "../lib/api.js";
import { ask, tell } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { clip, compact, money, plural } from "../lib/format.js";
import { asText, same } from "../lib/json.js";
import { runLink } from "../lib/links.js";
import { may } from "../lib/session.js";
import { badge, button, facts, field, toast } from "../lib/widgets.js";
import { specOf } from "../review/cells.js";

const costOf = ({ tokens, cost_usd }, rows = 1) =>
  cost_usd == null ? `${compact(tokens * rows)} tokens` : money(cost_usd * rows);

export async function reaskLikeRows(run, step, after) {
  const path = `${runPath(run.thread_id)}/reask`;
  const found = await send("POST", path, { step: step.id, dry_run: true });
  const title = "Ask again for like rows";
  if (!found.keys.length) return tell(title, h("p", "No row looks as if it shared a mistake that was corrected."));
  ask({
    title,
    about: "These rows are like corrected ones, and may have the same mistake. The model will see those as examples.",
    body: facts([
      ["Rows", clip(found.keys.join(", "), 500)],
      ["Costs", found.tokens != null && `About ${costOf(found)}`],
    ]),
    action: `Ask for ${plural(found.keys.length, "row")}`,
    async submit() {
      await send("POST", path, { step: step.id });
      after();
    },
  });
}

export function startTryout(run, step, after) {
  const spec = specOf(run, step.id);
  ask({
    title: "Try a change",
    about: "Only the rows that people have judged are asked. The table stays as it is until you adopt the change.",
    body: [
      field("Wording", h("textarea", { name: "action", rows: 4, required: true }, spec.action)),
      field("Model", h("input", { name: "model", value: spec.model }), "Leave it empty for the job's model."),
    ],
    action: "Try it",
    async submit({ action, model }) {
      const change = { action, model: model.trim() || null };
      await send("POST", `${runPath(run.thread_id)}/tryouts`, { step: step.id, change });
      after();
    },
  });
}

function adopt(run, tryout, after) {
  const { row_cost_tried: cost, rows_left } = tryout;
  ask({
    title: "Adopt the change",
    about: "The job is edited. People's values stay, and the rows that were tried are not paid for again.",
    body: facts([
      ["Asks a model", `${plural(rows_left, "row")} at most`],
      ["Costs", cost && `About ${costOf(cost, rows_left)}`],
    ]),
    action: "Adopt it",
    async submit() {
      const path = `${runPath(run.thread_id)}/tryouts/${encodeURIComponent(tryout.id)}/adopt`;
      toast(`Revision ${(await send("POST", path)).revision} has begun.`);
      after();
    },
  });
}

/** Nothing, once the step has the change. */
export function tryoutView(run, step, tryout, after) {
  const [spec, change] = [specOf(run, step.id), Object.entries(tryout.change)];
  if (change.every(([option, value]) => same(spec[option] ?? null, value))) return null;
  const { row_cost_today: today, row_cost_tried: tried, status } = tryout;
  const said = change.map(([option, value]) => `${option}: ${value == null ? "none" : clip(asText(value), 200)}`);
  return h(
    "div.stack.tight",
    { key: tryout.id },
    h(
      "div.row",
      h("h3", h("a", { href: runLink(tryout.id) }, "Tryout")),
      badge(status),
      h("span.muted", said.join("; ")),
    ),
    Object.entries(tryout.fields).map(([key, { sentence }]) => h("p", { key }, sentence)),
    tried && h("p", `100 rows cost ${costOf(tried, 100)}`, today && `, against ${costOf(today, 100)} today`, "."),
    ["succeeded", "partial"].includes(status) &&
      may("operator") &&
      h(
        "div.row",
        button("Adopt", () => adopt(run, tryout, after)),
      ),
  );
}
