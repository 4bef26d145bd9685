// A run's plan, its result and files, and how the plan came to be.

import { download, getAll, runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, plural, words } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { asText, isRecord } from "../lib/json.js";
import { runLink } from "../lib/links.js";
import { badge, bar, bullets, button, card, empty, facts, folded, json, meta, time } from "../lib/widgets.js";
import { cellsIn, REVIEWED, valueView } from "../review/cells.js";
import { reviewCard, setAsideCard } from "../review/summary.js";
import { columnInWords } from "./columns.js";
import { graph } from "./graph.js";
import { hasEnded } from "./status.js";

const MOST_CHILDREN = 60;
const MOST_LISTED = 200;
const AUTHORS = {
  caller: "Given with the job",
  model: "By the planner",
  person: "Approved or edited by a person",
  parent: "Kept from before",
};
const OPTIONS = { action: "Instruction", fields: "Columns", args: "Arguments", where: "Only where" };
const NOTES = {
  replan: "Request to replan",
  decision: "Decision",
  difference: "Changed outside",
  recalled: "Recalled",
};

function subplan(run, parent, children) {
  const shown = children.slice(0, MOST_CHILDREN);
  const more =
    shown.length < children.length && h("p.muted", `The first ${count(shown.length)}. All are under Results.`);
  return folded(`${plural(children.length, "step")} inside ${parent}`, graph(run, shown), more);
}

function plan(run) {
  if (!run.steps.length) {
    if (hasEnded(run)) return empty("plan", "No plan was made", "The run ended first.");
    return empty("plan", "No plan yet", "The steps appear here once they are planned.");
  }
  const families = [...Map.groupBy(run.steps, (step) => step.parent)].slice(0, MOST_CHILDREN);
  return card(
    "Plan",
    families.map(([parent, steps]) => (parent ? subplan(run, parent, steps) : graph(run, steps))),
  );
}

const outdated = (run) =>
  h(
    "p.warning",
    "It may lack later results and corrections: its step has not written it again. ",
    h("a", { href: runLink(run.thread_id, "results") }, "Results"),
    " exports the table as it stands.",
  );

function artifact(run, { name, size, version, current }) {
  // A cancelled run writes no file again, so a correction may have come after this one.
  const isFrozen = run.status === "cancelled" && run.steps.some((step) => cellsIn(step, REVIEWED));
  const props = { key: "download", "aria-label": `Download ${name}` };
  return h(
    "li.spread",
    { key: name },
    h(
      "div",
      h("strong", name),
      meta(bytes(size), version > 1 && `version ${version}`),
      (!current || isFrozen) && outdated(run),
    ),
    button([icon("download"), "Download"], () => download(run.thread_id, name), props),
  );
}

function batch({ id, model, status, requests, finished, since, problem }) {
  const state = { gathering: "Being gathered", sending: "Being sent" }[status] ?? words(status);
  const done = `${count(finished)} of ${plural(requests, "request")} finished`;
  return h(
    "li.stack.tight",
    h("div.spread", h("strong", done), badge("running", state)),
    bar(done, [["succeeded", finished]], requests),
    meta(model, [id ? "sent " : "begun ", time(since)], id),
    problem && h("p.warning", `The last try met: ${problem}`),
  );
}

/** A last step that saved a file has nothing to add to the list of files. */
const isReceipt = ({ result, artifacts }) =>
  artifacts.some(({ name, size }) => name === result.name && size === result.size);

const result = (value) => valueView(isRecord(value) && Object.keys(value).join() === "text" ? value.text : value);

function brief(run) {
  const list = (lines) => lines.length > 0 && bullets(lines);
  const inputs = Object.entries(run.inputs).map(([name, items]) => `${name}: ${plural(items, "item")}`);
  const known = [
    ["Inputs", inputs.join(", ")],
    ["Deliverable", run.deliverable],
    ["Success", list(run.success_criteria)],
    ["Constraints", list(run.constraints)],
  ];
  return known.some(([, value]) => value) && card("Brief", facts(known));
}

/** The options of a step that differ between two plans. */
function differences(id, before, after) {
  const [old, now] = [before, after].map((plan) => plan.steps.find((step) => step.id === id) ?? {});
  const lines = (step, name) =>
    name in step ? (name === "fields" ? step.fields.map(columnInWords) : [asText(step[name])]) : [];
  const only = (tag, one, other, name) =>
    lines(one, name)
      .filter((line) => !lines(other, name).includes(line))
      .map((line) => h(tag, line));
  const differing = Object.keys({ ...old, ...now }).filter((name) => asText(old[name]) !== asText(now[name]));
  return facts(
    differing.map((name) => [OPTIONS[name] ?? words(name), [only("del", old, now, name), only("ins", now, old, name)]]),
  );
}

function planVersion(version, previous) {
  const change = (kind, id) => [
    h("p.row", badge(kind), h("strong", id)),
    kind === "changed" && differences(id, previous.plan, version.plan),
  ];
  return h(
    "li.stack.tight",
    { key: version.version },
    h("div", h("strong", `Version ${version.version}`), meta(AUTHORS[version.author], time(version.created_at))),
    version.reason && h("p.prose", version.reason),
    previous && Object.entries(version.changes).map(([kind, ids]) => ids.map((id) => change(kind, id))),
    folded("As JSON", json(version.plan)),
  );
}

const cutShort = (listed) =>
  listed.length === MOST_LISTED && h("p.muted", `Only the first ${count(MOST_LISTED)} are shown. The API lists all.`);

const history = (plans) =>
  card(
    "Plan history",
    cutShort(plans),
    h("ul.rows", plans.map((each, at) => planVersion(each, plans[at - 1])).reverse()),
  );

const halves = (...cards) => h("div.halves", cards);

const MEMORY_ID = /^[0-9a-f]+: /;
const WRITERS = { perdure: "Perdure", model: "the model", person: "a person", "final check": "the final check" };
const writer = (author) => `by ${WRITERS[author] ?? author.replace("person:", "")}`;

const note = ({ id, kind, author, step, text }) =>
  h(
    "li",
    { key: id },
    h("p.prose", kind === "recalled" ? text.replace(MEMORY_ID, "") : text),
    meta(NOTES[kind] ?? words(kind), writer(author), step && `step ${step}`),
  );

export function overviewTab(_, threadId) {
  const list = (what) => getAll(`${runPath(threadId)}/${what}`, {}, MOST_LISTED);
  return {
    load: () => Promise.all([list("plans"), list("notes")]),
    draw: (run, [plans, notes]) => [
      run.batches.length > 0 && card("Batches at the provider", h("ul.rows.capped", run.batches.map(batch))),
      halves(reviewCard(run), setAsideCard(run)),
      halves(
        run.artifacts.length > 0 &&
          card(
            "Files",
            h(
              "ul.rows.capped",
              run.artifacts.map((each) => artifact(run, each)),
            ),
          ),
        run.result != null && !isReceipt(run) && card("Result", h("div.capped", result(run.result))),
      ),
      plan(run),
      halves(plans.length > 0 && history(plans), brief(run)),
      notes.length > 0 && card("Notes", cutShort(notes), h("ul.rows.capped", notes.map(note))),
    ],
  };
}
