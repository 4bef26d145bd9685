// Every edit of a job goes through this dialog, which first says what it would ask and cost.

import { get, runPath, send } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { h, patch } from "../lib/dom.js";
import { compact, count, money, plural } from "../lib/format.js";
import { same } from "../lib/json.js";
import { bullets, facts, field, notice, toast } from "../lib/widgets.js";
import { specOf, titleOf, valueText } from "../review/cells.js";

const CHECK = "See what it costs";
const MOST_NAMED = 5;

function costOf({ asked, tokens, cost_usd }) {
  if (!asked) return "Nothing";
  if (cost_usd != null) return `About ${money(cost_usd)}`;
  return tokens ? `About ${compact(tokens)} tokens` : "Not known, as this step has cost nothing so far";
}

function setAsideNotice(cells) {
  const named = cells.slice(0, MOST_NAMED).map(({ key, field, value, by }) => {
    return `${key}, ${titleOf(field)}: ${valueText(value)} (${by})`;
  });
  return [notice("warn", `${plural(cells.length, "reviewed cell")} would be set aside.`), bullets(named)];
}

function previewView(run, preview) {
  const place = ({ step, key, field }) => JSON.stringify([step, key, field]);
  const asideAlready = new Set(run.set_aside.map(place));
  const setAside = preview.set_aside.filter((cell) => !asideAlready.has(place(cell)));
  const asking = preview.steps.filter((step) => step.asked);
  const asks = asking.map(
    (step) =>
      `${plural(step.asked, "item")} of ${step.id} at most${step.kept ? `, and not the other ${count(step.kept)}` : ""}`,
  );
  const others = preview.steps.filter((step) => step.redone && specOf(run, step.id)?.tool);
  const withTool = ({ id, redone }) => `${plural(redone, "item")} of ${id}, with ${specOf(run, id).tool}`;
  const isKnown = !preview.unknown.length;
  return [
    facts([
      ["Changes", preview.changes.length ? bullets(preview.changes) : "Nothing in the job or its rows"],
      ["Asks a model", asks.length ? bullets(asks) : isKnown && "Nothing"],
      ["Also runs", others.length > 0 && bullets(others.map(withTool))],
      ["Costs", (isKnown || preview.asked > 0) && costOf(preview)],
    ]),
    !isKnown && notice("warn", `${preview.unknown.join(" ")} So the cost is not known beforehand.`),
    run.status === "paused" && notice("plain", "The job is paused, and goes on with this edit."),
    setAside.length > 0 && setAsideNotice(setAside),
  ];
}

/**
 * `changesTo(run, values)` gives the edit. It gets the job as it stands by then, so that a colleague's edit stays.
 * With `trialRows(values)`, an edit that asks about more rows than that is tried on so many first.
 * A dialog without fields shows its preview `atOnce`.
 */
export function proposeEdit({ run, title, about, body, action, kind, changesTo, trialRows, atOnce, after }) {
  const path = runPath(run.thread_id);
  const [shown, label] = [h("div.stack.preview", { "aria-live": "polite" }), h("span", CHECK)];
  let seen = null; // the run, the edit and the size of its trial, as the preview in sight has them

  function forget() {
    seen = null;
    patch(shown);
    patch(label, CHECK);
  }

  async function check(values) {
    forget();
    const now = await get(path);
    const changes = await changesTo(now, values);
    const preview = await send("POST", `${path}/edit`, { ...changes, was_revision: now.revision, dry_run: true });
    const rows = trialRows?.(values);
    const isTried = rows > 0 && preview.steps.some((step) => step.asked > rows);
    seen = { run: now, changes, pilot: isTried ? rows : undefined };
    patch(shown, previewView(now, preview));
    patch(label, isTried ? `Try it on ${plural(rows, "row")}` : action);
    shown.scrollIntoView({ block: "center" });
    return false;
  }

  async function submit(values) {
    if (!seen || !same(await changesTo(seen.run, values), seen.changes)) return check(values);
    const edit = { ...seen.changes, pilot: seen.pilot, was_revision: seen.run.revision };
    const { revision } = await send("POST", `${path}/edit`, edit).catch((error) => {
      forget();
      throw error;
    });
    toast(`Revision ${revision} has begun.`);
    after();
  }

  const content = ask({ title, about, body: [body, shown], action: label, kind, submit });
  content.addEventListener("input", forget);
  if (atOnce) content.requestSubmit();
}

export const trialField = (rows) =>
  field(
    "Rows to try it on first",
    h("input", { name: "trial", type: "number", min: 1, max: 1000, value: rows }),
    "Leave it empty to run it for all rows at once.",
  );

export const trialRows = (values) => Number(values.trial);
