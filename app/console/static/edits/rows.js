// Adding files or rows to a job, replacing a file, and removing rows.

import { get, runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { may } from "../lib/session.js";
import { bullets, field, notice, select } from "../lib/widgets.js";
import { mainStep } from "../run/status.js";
import { inputsFor, uploadAll } from "../start/inputs.js";
import { filePicker } from "../start/picker.js";
import { proposeEdit, trialField, trialRows } from "./proposal.js";

const MOST_NAMED = 10;

/** The inputs whose rows this person can change here. Those of a connection are changed at their source. */
export const openInputs = (run) =>
  may("operator") && !run.on_trial
    ? Object.keys(run.input_kinds).filter((name) => run.input_kinds[name] !== "connection")
    : [];

export const addLabel = (run) =>
  openInputs(run).some((name) => run.input_kinds[name] === "files") ? "Add files" : "Add rows";

async function sourceFrom(files, kind) {
  if (!files.size) throw new Error("Choose a file first.");
  if (kind !== "files" && ![...files.values()].every(({ asRows }) => asRows))
    throw new Error("This input holds rows, and takes no documents. Choose a table, or another input.");
  if (kind !== "files" && files.size > 1) throw new Error("This input holds rows. Add one table at a time.");
  const uploaded = await uploadAll(files, () => {});
  if (kind === "files") return { files: [...uploaded.values()].map(({ id }) => id) };
  return inputsFor({ added: { rows: [...files.keys()][0] } }, uploaded).added;
}

async function withNewInputs(run, files) {
  if (!files.size) throw new Error("Choose a file first.");
  const { inputs } = await get(`${runPath(run.thread_id)}/job`);
  return { inputs: inputsFor(inputs, await uploadAll(files, () => {})) };
}

/** `dropped` is the event, if files were dropped on the page. */
export function addRows(run, view, dropped) {
  const options = openInputs(run).map((name) => [
    name,
    `${name} (${count(run.inputs[name])} ${run.input_kinds[name]})`,
  ]);
  const input = select({ onchange: () => picker.redraw() }, [...options, ["", "A new input"]], mainStep(run)?.input);
  const picker = filePicker(() => run.input_kinds[input.value] !== "files");
  if (dropped) picker.ondrop(dropped);
  async function changesTo() {
    if (!input.value) return withNewInputs(run, picker.files);
    return { add: { [input.value]: await sourceFrom(picker.files, run.input_kinds[input.value]) } };
  }
  proposeEdit({
    run,
    title: addLabel(run),
    about: "Only what is new is paid for. A file of a known name, or a row with a known key, replaces that one.",
    body: [
      picker.element,
      h(
        "div.columns",
        field("Add to", input, "A new input, such as a table to match, is used once the plan names it."),
        run.plan && trialField(),
      ),
    ],
    action: "Add them",
    changesTo,
    trialRows,
    after: view.refresh,
  });
}

const extension = (name) => name.match(/\.[^./]*$/)?.[0].toLowerCase();

export function replaceFile(run, input, key, after) {
  const chooser = h("input", { type: "file", required: true });
  async function changesTo() {
    const [file] = chooser.files;
    const name = extension(file.name) === extension(key) ? key : file.name;
    const add = { [input]: await sourceFrom(new Map([[name, { file }]]), "files") };
    return name === key ? { add } : { add, remove: { [input]: [key] } };
  }
  proposeEdit({
    run,
    title: `Replace ${key}`,
    about: "The row keeps its name and its place. A file of another type comes as a new row, and this one is erased.",
    body: field("The file in its place", chooser),
    action: "Replace it",
    changesTo,
    after,
  });
}

export const removeRows = (run, input, keys, after) =>
  proposeEdit({
    run,
    title: `Remove ${plural(keys.length, "row")}`,
    body: [
      notice(
        "warn",
        "This erases the rows, with their cells and corrections, from every revision. It cannot be taken back.",
      ),
      bullets(keys.slice(0, MOST_NAMED)),
      keys.length > MOST_NAMED && h("p.muted", `And ${count(keys.length - MOST_NAMED)} more.`),
    ],
    action: "Remove for good",
    kind: "danger",
    changesTo: () => ({ remove: { [input]: keys } }),
    atOnce: true,
    after,
  });
