// Adding files or rows to a job, replacing a file, and removing rows.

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
  if (kind !== "files" && files.size > 1) throw new Error("This input holds rows. Add one table at a time.");
  const uploaded = await uploadAll(files, () => {});
  if (kind === "files") return { files: [...uploaded.values()].map(({ id }) => id) };
  return inputsFor({ added: { rows: [...files.keys()][0] } }, uploaded).added;
}

/** `dropped` is the event, if files were dropped on the page. */
export function addRows(run, view, dropped) {
  const names = openInputs(run);
  const picker = filePicker({ onlyDocuments: names.every((name) => run.input_kinds[name] === "files") });
  const options = names.map((name) => [name, `${name} (${count(run.inputs[name])} ${run.input_kinds[name]})`]);
  const input = select({}, options, mainStep(run)?.input);
  if (dropped) picker.ondrop(dropped);
  proposeEdit({
    run,
    title: addLabel(run),
    about: "Only what is new is paid for. A file of a known name, or a row with a known key, replaces that one.",
    body: [picker.element, names.length > 1 && field("Add to", input), run.plan && trialField()],
    action: "Add them",
    changesTo: async () => ({ add: { [input.value]: await sourceFrom(picker.files, run.input_kinds[input.value]) } }),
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
