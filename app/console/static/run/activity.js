// A run's latest events, as they happen.

import { decidedAs } from "../approvals/decisions.js";
import { KINDS } from "../approvals/request.js";
import { events } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clip, count, plural, words } from "../lib/format.js";
import { meta, time } from "../lib/widgets.js";
import { rowChanges, sentence } from "./status.js";

const MOST_KEPT = 200;
const ROUTINE = ["item.succeeded", "item.skipped", "item.turn"]; // the results show these
const STATUSES = ["succeeded", "failed", "rejected", "skipped"];
const VERDICTS = {
  go_on: "go on",
  retry: "try the failed items again",
  replan_step: "change the step",
  replan_all: "change the plan",
  ask: "ask a person",
  impossible: "it cannot be done",
};

const about = ({ step, key }) => [step && `step ${step}`, key !== step && key];
const counts = (data) => STATUSES.map((status) => data[status] > 0 && `${count(data[status])} ${status}`);
const steps = (data) =>
  ["added", "changed", "removed"].map((how) => data[how]?.length && `${how} ${data[how].join(", ")}`);

/** For each type, a title and what else is known. */
const EVENTS = {
  "run.running": () => ["A worker took the run"],
  "input.read": (data) => [`The input ${data.input} was read`, plural(data.count, "item"), rowChanges(data)],
  "plan.adopted": (data) => [`Version ${data.version} of the plan was adopted`, data.reason, ...steps(data)],
  "revision.started": ({ revision, by, changes }) => [`${by} began revision ${revision}`, ...changes],
  "corrections.taken": (data) => [`Corrections were taken over from ${data.from}`, plural(data.cells, "cell")],
  "step.started": ({ step }) => [`Step ${step} started`],
  "step.reviewed": ({ step, verdict, message }) => [
    `Step ${step} was reviewed: ${VERDICTS[verdict] ?? verdict}`,
    message,
  ],
  "step.ended": (data) => [`Step ${data.step} ended`, ...counts(data)],
  "item.corrected": (data) => [`${data.by} reviewed a result`, ...about(data)],
  "message.sent": (data) => [`${data.by} sent a message`, ...about(data)],
  "signal.received": (data) => [`${data.by} sent the signal “${data.name}”`, data.key],
  "approval.requested": (data) => [`A decision was asked for: ${KINDS[data.kind]}`, ...about(data)],
  "approval.decided": (data) => [`${decidedAs(data)} by ${data.by}`, ...about(data)],
  "approval.expired": (data) => ["A request expired", ...about(data)],
  "artifact.written": ({ name, version }) => [`${name} was written`, version > 1 && `version ${version}`],
  "result.unchecked": ({ message }) => ["The result could not be checked", message],
};

function entry({ id, type, data, created_at }) {
  const [title, ...details] = EVENTS[type]?.(data) ?? [
    words(type),
    ...about(data),
    data.reason?.message ?? data.message,
  ];
  return h(
    "li.spread",
    { key: id },
    h("div", h("strong", title), meta(...details.map((detail) => detail && sentence(clip(detail, 300))))),
    h("span.muted", time(created_at)),
  );
}

export function activityTab(view, threadId) {
  let latest = [];
  let lastId, following, broken;

  async function follow() {
    for await (const batch of events(threadId, lastId, view.signal)) {
      const notable = batch.filter(({ type }) => !ROUTINE.includes(type));
      lastId = batch.at(-1)?.id ?? lastId;
      latest = [...latest, ...notable].slice(-MOST_KEPT);
      if (notable.length) view.redraw();
    }
  }

  return {
    // A stream that broke, or closed because the run ended, is taken up again here: a retry may reopen the run.
    load() {
      following ??= follow()
        .then(
          () => (broken = null),
          (error) => (broken = error),
        )
        .finally(() => (following = null));
    },
    draw: () => [
      latest.length ? h("ul.card.list", latest.toReversed().map(entry)) : h("p.loading", broken?.message ?? "Loading…"),
      latest.length === MOST_KEPT && h("p.muted", `The latest ${MOST_KEPT} events.`),
    ],
  };
}
