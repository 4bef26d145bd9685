// Where a run and its steps really stand, in words.

import { h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { badge, time } from "../lib/widgets.js";
import { LIMITS } from "./budget.js";

export const hasEnded = (run) => ["succeeded", "partial", "failed", "cancelled"].includes(run.status);

/** For the status of a step or an item. */
export const isUnfinished = (status) => ["pending", "running", "waiting"].includes(status);

export const runBadge = (run) => badge(run.pausing && run.status === "running" ? "pausing" : run.status);

/** The API gives a step's own state, which stays as it was when its run stops. */
export function stepStatus(run, { status }) {
  if (!isUnfinished(status)) return status;
  if (hasEnded(run)) return status === "pending" ? "not_started" : "stopped";
  if (status !== "running") return status;
  if (["paused", "queued"].includes(run.status)) return run.status;
  return run.pausing ? "pausing" : status;
}

/** The step that stands for the run: the first of those with most items. */
export const mainStep = (run) =>
  run.steps
    .filter((step) => !step.parent)
    .reduce((most, step) => (step.total > most.total ? step : most), run.steps[0]);

/** The other steps in which something failed or was rejected. */
export function troubledSteps(run) {
  const main = mainStep(run);
  return run.steps.filter((step) => step !== main && !step.parent && step.failed + step.rejected > 0);
}

/** The server's messages are also read in a terminal, so they name limits as a job does, and quote commands. */
export function sentence(message) {
  const limitInWords = (name) =>
    LIMITS[name] ? `its ${LIMITS[name].replace(/^./, (first) => first.toLowerCase())}` : name;
  const parts = message.replace(/\bmax_\w+/g, limitInWords).split(/`([^`]+)`/);
  return parts.map((part, at) => (at % 2 ? h("code", part) : part));
}

/** An item that was under way when its run stopped is under way no longer. */
export function itemBadge(run, { status, wait }) {
  if (!isUnfinished(status)) return badge(status);
  if (hasEnded(run)) return badge("unfinished");
  return badge(wait ? "waiting" : status === "running" && run.status === "paused" ? "paused" : status);
}

const WAITS = {
  person: "For a person's decision",
  children: "For the steps inside it",
  batch: "For the provider's batch",
  retry_after: "To try again",
  destination: "For a receiver that is failing",
  ocr: "For its scans to be read",
  time: "For its time",
};

export const waitInWords = ({ kind, signal, until }) => [
  signal ? `For the signal “${signal}”` : (WAITS[kind] ?? words(kind)),
  until && kind !== "batch" && [signal || kind === "person" ? ", which times out " : ": ", time(until)],
];

export const rowChanges = (rows) => `${count(rows.new)} new, ${count(rows.changed)} changed, ${count(rows.gone)} gone`;

/** Only for inputs that differ: the counts are also zero in a fork that did not read its connections again. */
export const changesInWords = ({ changes }) =>
  Object.entries(changes)
    .filter(([, rows]) => rows.new || rows.changed || rows.gone)
    .map(([name, rows]) => `${name}: ${rowChanges(rows)}`);
