// One job: where it stands, what can be done to it, and its tabs.

import { approvalList } from "../approvals/list.js";
import { addRows, openInputs } from "../edits/rows.js";
import { get, runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clip, compact, duration, money, plural, tokensIn, usageInWords } from "../lib/format.js";
import { link, runLink } from "../lib/links.js";
import { bar, empty, folded, meta, progress, tabs, tally, time, toast } from "../lib/widgets.js";
import { actionsTab } from "../run/actions.js";
import { activityTab } from "../run/activity.js";
import { compareTab } from "../run/compare.js";
import { controls } from "../run/controls.js";
import { historyTab } from "../run/history.js";
import { notices } from "../run/notices.js";
import { overviewTab } from "../run/overview.js";
import { resultsTab } from "../run/results.js";
import { changesInWords, hasEnded, mainStep, runBadge, troubledSteps } from "../run/status.js";

const LONGEST_TITLE = 200;
const NEARLY_SPENT = 0.8;

function approvalsTab(view, threadId) {
  const list = approvalList(view, `${runPath(threadId)}/approvals`);
  return { load: list.load, draw: (_, page) => list.draw(page) };
}

const TABS = [
  ["", "Overview", overviewTab],
  ["results", "Results", resultsTab],
  ["history", "History", historyTab],
  ["compare", "Compare", compareTab],
  ["approvals", "Approvals", approvalsTab],
  ["actions", "Actions", actionsTab],
  ["activity", "Activity", activityTab],
];

const figure = (label, value, beside, picture) =>
  h("div.figure", h("dt", label), h("dd", h("p", h("strong", value), " ", h("span.muted", beside)), picture));

function spending(label, used, lost, limit, format, beside = `of ${format(limit)}`) {
  const parts = [
    [used + lost >= limit * NEARLY_SPENT ? "paused" : "running", used],
    ["unconfirmed", lost],
  ];
  const picture = bar(`${format(used + lost)} of ${format(limit)}`, parts, limit);
  return figure(label, format(used), lost ? `+ ${format(lost)} unconfirmed, ${beside}` : beside, picture);
}

function items(run) {
  const step = mainStep(run);
  if (!step) return figure("Items", "–", "no plan yet");
  const [, done, rest] = tally(step).match(/(\S+) (.*)/);
  return figure(`Step ${step.id}`, done, rest, progress(step));
}

function footnotes(run) {
  const { lost_calls, lost_tokens, lost_cost_usd } = run.usage;
  const lost = `${compact(lost_tokens)} tokens${lost_cost_usd ? ` and ${money(lost_cost_usd)}` : ""}`;
  const ofStep = (step) =>
    h(
      "p",
      h("a", { href: runLink(run.thread_id, "results", { step: step.id }) }, `Step ${step.id}`),
      `: ${tally(step)}.`,
    );
  const models = Object.entries(run.usage.by_model);
  return [
    troubledSteps(run).map(ofStep),
    run.total_usage.calls > run.usage.calls &&
      h(
        "p",
        `These figures are since the last edit or night. All revisions together: ${usageInWords(run.total_usage)}.`,
      ),
    models.length > 1 && models.map(([name, usage]) => h("p", `${name}: ${usageInWords(usage)}.`)),
    lost_calls > 0 &&
      h(
        "p",
        `Unconfirmed: up to ${lost} in ${plural(lost_calls, "call")} whose reply was lost. This counts against the limits too.`,
      ),
  ];
}

function figures(run) {
  const { usage, budget, seconds_left } = run;
  const left = seconds_left ? `about ${duration(seconds_left)} left` : undefined;
  const all = h(
    "dl.figures",
    items(run),
    budget.max_cost_usd == null
      ? figure("Cost", "–", "no known price")
      : spending("Cost", usage.cost_usd ?? 0, usage.lost_cost_usd, budget.max_cost_usd, money),
    spending(
      `Tokens in ${plural(usage.calls, "call")}`,
      tokensIn(usage),
      usage.lost_tokens,
      budget.max_tokens,
      compact,
    ),
    spending("Working time", usage.seconds, 0, budget.max_seconds, duration, left),
  );
  return h("div.card.stack.tight.footnoted", all, footnotes(run));
}

function header(run, view) {
  const parent = run.forked_from && ["forked from ", h("a", { href: runLink(run.forked_from) }, run.forked_from)];
  return h(
    "div.heading.of-run",
    h(
      "div",
      h("h1", clip(run.goal, LONGEST_TITLE)),
      h(
        "div.row",
        runBadge(run),
        meta(
          run.thread_id,
          [`started by ${run.created_by} `, time(run.created_at)],
          run.revision > 1 && [
            h("a", { href: runLink(run.thread_id, "history") }, `revision ${run.revision}`),
            " ",
            time(run.edited_at),
          ],
          parent,
          run.schedule && h("a", { href: link(["schedules", run.schedule]) }, "runs by the clock"),
          ...changesInWords(run),
        ),
      ),
      run.goal.length > LONGEST_TITLE && folded("The whole goal", h("p.prose", run.goal)),
    ),
    h("div.row.controls", controls(run, view)),
  );
}

/** Files that are dropped anywhere on the page are offered to the job. */
function acceptDrops(view, runNow) {
  function onDrag(event) {
    if (!event.dataTransfer.types.includes("Files") || event.target.closest("dialog")) return;
    event.preventDefault(); // or the browser opens the file in the console's place
    if (event.type !== "drop" || !runNow() || document.querySelector("dialog[open]")) return;
    if (openInputs(runNow()).length) addRows(runNow(), view, event);
    else toast("Files cannot be added to this job here and now.");
  }
  for (const type of ["dragover", "drop"]) document.addEventListener(type, onDrag, { signal: view.signal });
}

/** A step or a column that the address names may be gone. That leaves the rest of the page standing. */
const loadTab = async (tab, run) => {
  try {
    return { data: await tab.load(run) };
  } catch (error) {
    if (![404, 422].includes(error.status)) throw error;
    return { problem: error.message };
  }
};

export function runPage(view) {
  const [, threadId, chosen] = view.parts;
  const [name, , createTab] = TABS.find(([name]) => name === chosen) ?? TABS[0];
  const tab = createTab(view, threadId);
  const afresh = () => h("a.button", { href: runLink(threadId, name) }, "Show it without filters");
  let latest;
  acceptDrops(view, () => latest);
  return {
    title: threadId,
    seconds: ({ run }) => (hasEnded(run) ? 3 : 1),
    async load() {
      const run = (latest = await get(runPath(threadId)));
      const asking = get(`${runPath(threadId)}/approvals`, { status: "pending", limit: 1 });
      const [pending, loaded] = await Promise.all([asking, loadTab(tab, run)]);
      const isShownInGrid = ({ kind }) => kind === "pilot" && name === "results";
      return { run, ...loaded, asks: !pending.data.every(isShownInGrid) };
    },
    draw: ({ run, data, problem, asks }) => [
      header(run, view),
      notices(run, name, asks, view),
      name !== "results" && figures(run),
      tabs(
        "Run",
        TABS.filter(([each]) => each !== "compare" || run.forked_from || run.revision > 1).map(([each, label]) => [
          label,
          runLink(threadId, each),
          each === name,
        ]),
      ),
      h(
        "div.stack",
        { key: name, "data-tab": name },
        problem ? empty("alert", "This cannot be shown", problem, afresh()) : tab.draw(run, data),
      ),
    ],
  };
}
