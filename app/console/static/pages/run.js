// One run: where it stands, what can be done to it, and its tabs.

import { approvalList } from "../approvals/list.js";
import { get, runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clip, compact, duration, money, plural, tokensIn, usageInWords } from "../lib/format.js";
import { runLink } from "../lib/links.js";
import { bar, folded, meta, notice, progress, tabs, tally, time, tone } from "../lib/widgets.js";
import { actionsTab } from "../run/actions.js";
import { activityTab } from "../run/activity.js";
import { compareTab } from "../run/compare.js";
import { controls } from "../run/controls.js";
import { overviewTab } from "../run/overview.js";
import { resultsTab } from "../run/results.js";
import { changesInWords, hasEnded, mainStep, runBadge, sentence, troubledSteps } from "../run/status.js";

const LONGEST_TITLE = 200;
const NEARLY_SPENT = 0.8;

function approvalsTab(view, threadId) {
  const list = approvalList(view, `${runPath(threadId)}/approvals`);
  return { load: list.load, draw: (_, page) => list.draw(page) };
}

const TABS = [
  ["", "Overview", overviewTab],
  ["results", "Results", resultsTab],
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
        meta(run.thread_id, [`started by ${run.created_by} `, time(run.created_at)], parent, ...changesInWords(run)),
      ),
      run.goal.length > LONGEST_TITLE && folded("The whole goal", h("p.prose", run.goal)),
    ),
    h("div.row.controls", controls(run, view)),
  );
}

function waitingLink({ thread_id, steps }) {
  const step = steps.findLast((each) => each.waiting)?.id;
  return h("a.button", { href: runLink(thread_id, "results", { step, status: "waiting" }) }, "See which");
}

export function runPage(view) {
  const [, threadId, chosen] = view.parts;
  const [name, , createTab] = TABS.find(([name]) => name === chosen) ?? TABS[0];
  const tab = createTab(view, threadId);
  const review = () => h("a.button", { href: runLink(threadId, "approvals") }, "Review");
  return {
    title: threadId,
    seconds: ({ run }) => (hasEnded(run) ? 3 : 1),
    async load() {
      const run = await get(runPath(threadId));
      const asking = get(`${runPath(threadId)}/approvals`, { status: "pending", limit: 1 });
      const [pending, data] = await Promise.all([asking, tab.load(run)]);
      const isShownInGrid = ({ kind }) => kind === "pilot" && name === "results";
      return { run, data, asks: !pending.data.every(isShownInGrid) };
    },
    draw: ({ run, data, asks }) => [
      header(run, view),
      run.reason?.message && run.status !== "waiting" && notice(tone(run.status), sentence(run.reason.message)),
      run.reason?.code === "signal" &&
        run.status === "waiting" &&
        notice("warn", run.reason.message, name !== "results" && waitingLink(run)),
      run.pausing && run.status === "running" && notice("warn", "Pausing. The calls under way are finished first."),
      run.notices.map(({ message }) => notice("plain", sentence(message))),
      asks && name !== "approvals" && notice("warn", "This run needs a decision.", review()),
      run.set_aside.length > 0 &&
        name !== "" &&
        notice(
          "warn",
          `${plural(run.set_aside.length, "reviewed cell")} had to be set aside.`,
          h("a.button", { href: runLink(threadId) }, "See which"),
        ),
      name !== "results" && figures(run),
      tabs(
        "Run",
        TABS.filter(([each]) => each !== "compare" || run.forked_from).map(([each, label]) => [
          label,
          runLink(threadId, each),
          each === name,
        ]),
      ),
      h("div.stack", { key: name, "data-tab": name }, tab.draw(run, data)),
    ],
  };
}
