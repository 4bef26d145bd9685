// Starting a job.

import { get, given, runPath, send } from "../lib/api.js";
import { codeBox, form, submitButton } from "../lib/dialogs.js";
import { h, patch } from "../lib/dom.js";
import { count, randomWord } from "../lib/format.js";
import { parseRecord, same } from "../lib/json.js";
import { go, runLink } from "../lib/links.js";
import { may } from "../lib/session.js";
import { checkbox, empty, field, folded, heading, toast } from "../lib/widgets.js";
import { budgetFields, budgetFrom } from "../run/budget.js";
import { inputsFor, uploadAll } from "../start/inputs.js";
import { filePicker } from "../start/picker.js";

const JOB_EXAMPLE = '{"tools": {"http_request": {"approval": "always"}}, "concurrency": 16}';
let draft; // the form outlives a visit to another page

const slug = (goal) =>
  (
    String(goal)
      .toLowerCase()
      .match(/[a-z0-9]{2,20}/g) ?? ["run"]
  )
    .slice(0, 3)
    .join("-");

/** What the form says goes over what the JSON says. */
function jobFrom(values) {
  const written = values.job.trim() ? parseRecord(values.job, "The job") : {};
  const chosen = given({
    goal: values.goal.trim(),
    pilot: values.pilot && Number(values.pilot),
    approve_plan: values.approve_plan && true,
    tier: values.in_batches && "batch",
  });
  const job = { ...written, ...chosen, budget: { ...written.budget, ...budgetFrom(values) } };
  if (!job.goal) throw new Error("Say what the job should achieve, under Goal.");
  return job;
}

function newDraft() {
  const picker = filePicker();
  const status = h("span.muted", { role: "status" });
  // The id is chosen here, so that sending the form again after a lost answer cannot start a second run.
  let suffix = randomWord();
  let unanswered = null; // the job that was sent last, if nothing is known of it

  /** Whether that job did start. The form stays if it has been changed since. */
  async function wentToUnanswered(job) {
    const run = await get(runPath(unanswered.thread_id)).catch((error) => {
      if (error.status !== 404) throw error;
    });
    if (run?.goal !== unanswered.goal) return false;
    const isSame = same(job, unanswered);
    [suffix, unanswered] = [randomWord(), null];
    if (isSame) draft = null;
    else toast("It had started already, without your later changes. Those are still under New job.");
    go(runLink(run.thread_id));
    return true;
  }

  async function start(values) {
    const written = jobFrom(values);
    const files = new Map(picker.files);
    const report = (number) => patch(status, `Uploading ${count(number)} of ${count(files.size)}…`);
    const inputs = inputsFor(written.inputs, await uploadAll(files, report).finally(() => patch(status)));
    const job = { thread_id: `${slug(written.goal)}-${suffix}`, ...written, inputs };
    if (unanswered && (await wentToUnanswered(job))) return;
    const run = await send("POST", "v1/runs", job).catch((error) => {
      if (!error.status || error.status >= 500) unanswered = job;
      throw error;
    });
    draft = null;
    go(runLink(run.thread_id));
  }

  const placeholder = "Tabulate each contract's parties, date and governing law, and save the table.";
  const pilot = h("input", { name: "pilot", type: "number", min: 1, max: 1000, placeholder: "None" });
  const body = [
    field("Goal", h("textarea", { name: "goal", rows: 3, placeholder })),
    picker.element,
    h(
      "div.columns",
      budgetFields(["max_cost_usd", "max_tokens"]),
      field("Pilot items", pilot, "Review these and a forecast first."),
    ),
    checkbox("Show me the plan before any work starts", { name: "approve_plan" }),
    checkbox("Use the provider's batches: half the price, and up to a day for each", { name: "in_batches" }),
    folded(
      "Give the job as JSON",
      field(
        "Job",
        codeBox("job", "", { rows: 10, placeholder: JOB_EXAMPLE }),
        "A whole job or a part of one, such as a plan or tool grants. Its inputs may name the files above.",
      ),
    ),
  ];
  return h(
    "div.narrow",
    heading("New job", "Say what you want at the end. Perdure plans the steps."),
    h("div.card", form(body, [status, submitButton("Start job")], start)),
  );
}

export const startPage = () => ({
  title: "New job",
  draw: () =>
    may("operator")
      ? (draft ??= newDraft())
      : empty("alert", "Only operators start jobs", "Ask for a key with the operator role."),
});
