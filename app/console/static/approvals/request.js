// What each kind of approval asks, shown in full.

import { h } from "../lib/dom.js";
import { bytes, compact, count, duration, money, plural, words } from "../lib/format.js";
import { isRecord, pretty, visible } from "../lib/json.js";
import { runLink } from "../lib/links.js";
import { bullets, facts, folded, json, meta, notice } from "../lib/widgets.js";
import { columnInWords } from "../run/columns.js";
import { itemTable } from "../run/table.js";

const TOOLS = { send_email: "mail", http_request: "web request", write_rows: "write to a table" };
const ARGUMENTS = { url: "Address", json: "Content", params: "Query", sql: "Query" };

export const argumentName = (name) => (Object.hasOwn(ARGUMENTS, name) ? ARGUMENTS[name] : words(name));
export const actionName = (tool) => (Object.hasOwn(TOOLS, tool) ? TOOLS[tool] : `call of ${tool}`);

/** Text and lists of text are shown as such. Anything nested stays JSON, as its receiver gets it. */
export function argumentsView(args) {
  function shown(value) {
    if (typeof value === "string" && value) return h("p.prose", visible(value));
    if (Array.isArray(value) && value.length && value.every((each) => typeof each === "string"))
      return bullets(value.map(visible));
    return Array.isArray(value) || isRecord(value) ? json(value) : pretty(value);
  }
  return facts(Object.entries(args).map(([name, value]) => [visible(argumentName(name)), shown(value)]));
}

function rowsView({ table, rows, deletes, sample }) {
  const deleting = deletes ? `, and deletes ${plural(deletes, "row")}` : "";
  const first = sample.length < rows ? ` These are the first ${sample.length}.` : "";
  return [
    h("p.prose", `This writes ${plural(rows, "row")} to ${visible(table)}${deleting}.${first}`),
    sample.length > 0 && itemTable(sample.map(({ key, ...output }) => ({ key, output }))),
  ];
}

function stepView(step) {
  const tools = [step.tool, step.fallback_tool, ...(step.tools ?? [])].filter(Boolean);
  return h(
    "li.step",
    h("p.prose", h("strong", `${step.id}: `), step.action),
    meta(
      step.for_each && `for each of ${step.for_each}`,
      step.over && `over ${step.over}`,
      step.by && `by ${step.by}`,
      step.where && `where ${step.where}`,
      tools.length > 0 && `uses ${tools.join(", ")}`,
    ),
    step.fields && bullets(step.fields.map(columnInWords)),
    step.args && argumentsView(step.args), // an approved plan may act with these, and not ask again
  );
}

const stepsView = (steps, whole) => [h("ol.steps", steps.map(stepView)), folded("As JSON", json(whole))];

const ASKS = { always: "asking before each", never: "without asking", unattended: "without asking" };

/** A step that waits for a pilot, with what it would do to the outside world. */
export function laterInWords({ step, items, asks_model, tools }) {
  const uses = Object.entries(tools).map(([tool, approval]) => `uses ${tool}, ${ASKS[approval]}`);
  return `the step ${step} (${[plural(items, "item"), asks_model && "asks a model", ...uses].filter(Boolean).join(", ")})`;
}

const attachmentView = ({ name, size, start }) =>
  h(
    "div.stack.tight",
    h("p", "Attached: ", h("strong", visible(name)), h("span.muted", ` ${bytes(size)}`)),
    start && folded("How it begins", h("pre.json", { tabindex: 0 }, visible(start))),
  );

const CHECKED = {
  met: ["good", "The final check found that the result meets the goal."],
  not_met: ["bad", "The final check found that the result does not meet the goal."],
  impossible: ["bad", "The final check found that the goal cannot be met."],
};

function finalCheckView({ verdict, reason }) {
  const [tone, finding] = CHECKED[verdict] ?? ["warn", "The result could not be checked."];
  return notice(tone, `${finding} ${reason}`);
}

function pilotView({ step, items, forecast }, threadId) {
  const otherTiers = Object.entries(forecast.cost_usd_by_tier ?? {}).filter(([, usd]) => usd !== forecast.cost_usd);
  const figures = [
    ["Items left", count(forecast.items)],
    ["Forecast cost", forecast.cost_usd == null ? "–" : money(forecast.cost_usd)],
    ...otherTiers.map(([tier, usd]) => [`At the ${tier} price`, money(usd)]),
    ["Forecast tokens", compact(forecast.tokens)],
    ["Forecast time", duration(forecast.seconds)],
  ];
  return [
    h("p.prose", step.action),
    itemTable(items, step.fields),
    h("a", { href: runLink(threadId, "results", { step: step.id }) }, "See the results beside their documents"),
    h(
      "dl.figures",
      figures.map(([name, value]) => h("div.figure", h("dt", name), h("dd", h("strong", value)))),
    ),
    forecast.later_steps?.length > 0 &&
      facts([["Approving also releases", bullets(forecast.later_steps.map(laterInWords))]]),
    folded("The step as JSON", json(step)),
  ];
}

const isText = (value) => typeof value === "string";

/** A user's own code may ask with any value, of which the API's `question` is only the start. */
export const questionOf = ({ question, value = question }) =>
  [value, value?.question].find(isText) ?? "The step's code asks about this.";

function askedWith(value) {
  if (!isRecord(value)) return value != null && !isText(value) && json(value);
  const { question, ...rest } = value;
  return argumentsView(isText(question) ? rest : value);
}

/** The tools that LangChain's HumanInTheLoopMiddleware asks about, if the question is one of its. */
export function reviewedTools({ value }) {
  if (value?.type === "tool_approval" && isRecord(value.args)) return [{ ...value, allowed: ["approve", "edit"] }];
  const { action_requests: actions, review_configs: configs } = value ?? {};
  if (!Array.isArray(actions) || !actions.length || configs?.length !== actions.length) return null;
  return actions.map((action, index) => ({ ...action, allowed: configs[index]?.allowed_decisions ?? [] }));
}

const reviewView = (tools) => [
  tools.length === 1 ? `Allow this ${actionName(tools[0].name)}?` : `Allow these ${tools.length} calls?`,
  tools.map(({ name, args }) => [tools.length > 1 && h("p.prose", h("strong", name)), argumentsView(args ?? {})]),
];

const questionView = ({ question, value, error, failures = [] }) => [
  "A question",
  h("p.prose", questionOf({ question, value })),
  askedWith(value),
  error && notice("warn", error.message),
  failures.map((failure) =>
    notice("warn", `${plural(failure.items, "item")}, such as ${failure.key}: ${failure.error.message}`),
  ),
];

/** For each kind, a title and a body. */
export const REQUESTS = {
  tool: ({ tool, args, already_done, preview, concerns = [], final_check }) => [
    `Allow this ${actionName(tool)}?`,
    final_check && finalCheckView(final_check),
    concerns.map((concern) => notice("warn", visible(concern))),
    already_done && [
      notice(
        "warn",
        `The step ${already_done.step} ${already_done.status === "begun" ? "may have" : "has"} acted for this item before. Approving acts again.`,
      ),
      folded("The earlier action", argumentsView(already_done.args ?? {})),
    ],
    argumentsView(args),
    preview?.sample && rowsView(preview),
    preview?.attachments?.map(attachmentView),
  ],
  in_doubt: ({ tool, args, cause, blocks, idempotency_key }) => [
    `Did this ${actionName(tool)} arrive?`,
    notice("warn", `It was begun, and its outcome is unknown. Check with the receiver before you decide. ${cause}`),
    blocks && notice("bad", `After several such in a row, ${blocks} gets no new actions until one is answered.`),
    argumentsView(args),
    meta(`Its idempotency key, which the receiver may have logged: ${idempotency_key}`),
  ],
  plan: ({ plan, step, reason, final_check }) =>
    plan
      ? [
          reason ? "Approve the revised plan?" : "Approve this plan?",
          reason && h("p.prose", reason),
          stepsView(plan.steps, plan),
        ]
      : ["Start this step?", final_check && finalCheckView(final_check), stepsView([step], step)],
  pilot: (request, threadId) => ["These are the first results. Go on?", pilotView(request, threadId)],
  question: (request) => (reviewedTools(request) ? reviewView(reviewedTools(request)) : questionView(request)),
};

/** For each kind, what one of them is called. */
export const KINDS = {
  tool: "action",
  in_doubt: "unknown outcome",
  plan: "plan",
  pilot: "pilot",
  question: "question",
};
