// What each kind of approval asks, shown in full.

import { h } from "../lib/dom.js";
import { compact, count, duration, money } from "../lib/format.js";
import { folded, json, meta, notice } from "../lib/widgets.js";
import { itemTable } from "../run/table.js";

function stepView(step) {
  const tools = [step.tool, step.fallback_tool, ...(step.tools ?? [])].filter(Boolean);
  return h(
    "li",
    h("p.prose", h("strong", `${step.id}: `), step.action),
    meta(
      step.for_each && `for each of ${step.for_each}`,
      step.over && `over ${step.over}`,
      step.where && `where ${step.where}`,
      step.fields && `gives ${step.fields.map(({ name }) => name).join(", ")}`,
      tools.length > 0 && `uses ${tools.join(", ")}`,
    ),
    step.args && json(step.args), // an approved plan may act with these, and not ask again
  );
}

const stepsView = (steps, whole) => [h("ol.steps", steps.map(stepView)), folded("As JSON", json(whole))];

function pilotView({ step, items, forecast }) {
  const figures = [
    ["Items left", count(forecast.items)],
    ["Forecast cost", forecast.cost_usd == null ? "–" : money(forecast.cost_usd)],
    ["Forecast tokens", compact(forecast.tokens)],
    ["Forecast time", duration(forecast.seconds)],
  ];
  return [
    itemTable(items, step.fields),
    h(
      "dl.figures",
      figures.map(([name, value]) => h("div.figure", h("dt", name), h("dd", h("strong", value)))),
    ),
    folded("The step as JSON", json(step)),
  ];
}

/** For each kind, a title and a body. */
export const REQUESTS = {
  tool: ({ tool, args, already_done }) => [
    `Allow ${tool}?`,
    already_done && [
      notice(
        "warn",
        `The step ${already_done.step} ${already_done.status === "begun" ? "may have" : "has"} acted for this item before. Approving acts again.`,
      ),
      folded("The earlier action", json(already_done)),
    ],
    json(args),
  ],
  in_doubt: ({ tool, args, cause, idempotency_key }) => [
    `Did ${tool} happen?`,
    notice("warn", `It was begun, and its outcome is unknown. Check with the receiver before you decide. ${cause}`),
    json(args),
    meta(`Idempotency key ${idempotency_key}`),
  ],
  plan: ({ plan, step, reason }) =>
    plan
      ? [
          reason ? "Approve the revised plan?" : "Approve this plan?",
          reason && h("p.prose", reason),
          stepsView(plan.steps, plan),
        ]
      : ["Start this step?", stepsView([step], step)],
  pilot: (request) => ["These are the first results. Go on?", pilotView(request)],
  question: ({ question, error, failures = [] }) => [
    "A question",
    h("p.prose", question),
    error && notice("warn", error.message),
    failures.map((failure) => notice("warn", `${count(failure.items)} like ${failure.key}: ${failure.error.message}`)),
  ],
};
