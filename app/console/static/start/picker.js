// Choosing files and folders, by dropping them or in the browser's dialog.

import { h, patch } from "../lib/dom.js";
import { bytes, plural } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { button, closeButton, select, toast } from "../lib/widgets.js";
import { isTable, isWorkbook, sheetsOf } from "./inputs.js";

const MOST_ASKED_ABOUT = 10; // among more text files than this, each is taken for a document
const CLUTTER = /^(\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx)$/i;

/** Pairs of a name, with its folders, and a file. */
async function filesUnder(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...settle) => entry.file(...settle))]];
  const reader = entry.createReader();
  const nextBatch = () => new Promise((...settle) => reader.readEntries(...settle));
  const found = [];
  for (let batch = await nextBatch(); batch.length; batch = await nextBatch()) {
    found.push(await Promise.all(batch.filter((each) => !CLUTTER.test(each.name)).map(filesUnder)));
  }
  return found.flat(2);
}

async function sameContent(one, other) {
  if (one.size !== other.size) return false;
  const [a, b] = await Promise.all([one, other].map(async (file) => new Uint8Array(await file.arrayBuffer())));
  return a.every((byte, at) => byte === b[at]);
}

/** `files` maps each name to its `file`, whether it is read `asRows`, and a workbook's `sheets` and chosen `sheet`. */
export function filePicker(takesTables = () => true) {
  const files = new Map();
  const listing = h("div.picked");

  function change(work) {
    work?.();
    patch(listing, files.size > 0 && drawFiles());
  }

  /** The name, numbered if another file has it. Null if the same file has been chosen already. */
  async function freeName(name, file) {
    for (let number = 1; ; number++) {
      const numbered = number === 1 ? name : name.replace(/(\.[^./]*)?$/, ` (${number})$1`);
      if (!files.has(numbered)) return numbered;
      if (await sameContent(files.get(numbered).file, file)) return null;
    }
  }

  async function add(pairs) {
    const workbooks = [];
    for (const [wanted, file] of pairs) {
      const name = await freeName(wanted, file);
      if (name) files.set(name, { file, asRows: isTable(name) });
      if (name && isWorkbook(name)) workbooks.push([name, files.get(name)]);
    }
    change();
    for (const [name, choice] of workbooks) {
      await sheetsOf(name, choice.file).then(
        (sheets) => change(() => (choice.sheets = sheets)),
        (error) => change(() => (choice.problem = error.message)),
      );
    }
  }

  function reading(name, choice) {
    if (!takesTables()) return null;
    if (choice.sheets?.length > 1) {
      const onchange = (event) => change(() => (choice.sheet = event.target.value || undefined));
      const options = [["", "Choose a sheet"], ...choice.sheets.map((sheet) => [sheet, sheet])];
      return select({ "aria-label": `Sheet of ${name}`, onchange }, options, choice.sheet ?? "");
    }
    if (/\.txt$/i.test(name) && (choice.asRows || files.size <= MOST_ASKED_ABOUT)) {
      const onchange = (event) => change(() => (choice.asRows = Boolean(event.target.value)));
      const options = [
        ["", "One document"],
        ["rows", "An item on each line"],
      ];
      return select({ "aria-label": `How to read ${name}`, onchange }, options, choice.asRows ? "rows" : "");
    }
    return choice.asRows && h("span.muted", "Rows");
  }

  function drawFile([name, choice]) {
    const label = h("div", h("span.one-line", { title: name }, name), choice.problem && h("p.warning", choice.problem));
    return h(
      "li.spread",
      { key: name },
      h("div.row", icon(choice.asRows ? "table" : "file"), label),
      reading(name, choice),
      h("span.muted.size", bytes(choice.file.size)),
      closeButton(`Remove ${name}`, () => change(() => files.delete(name))),
    );
  }

  const drawFiles = () => [
    h("ul.capped", [...files].map(drawFile)),
    h(
      "p.spread",
      h("span.muted", plural(files.size, "file")),
      button("Remove all", () => change(() => files.clear()), { kind: "quiet" }),
    ),
  ];

  function onchange({ target }) {
    add([...target.files].map((file) => [file.name, file]));
    target.value = "";
  }

  function ondrop(event) {
    event.preventDefault();
    zone.classList.remove("over");
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    Promise.all(entries.map(filesUnder)).then(
      (found) => add(found.flat()),
      (error) => toast(`The dropped files cannot be read: ${error.message}`, "bad"),
    );
  }

  function ondragover(event) {
    event.preventDefault();
    zone.classList.add("over");
  }

  const zone = h(
    "label.dropzone",
    { ondrop, ondragover, ondragleave: () => zone.classList.remove("over") },
    icon("upload"),
    h("strong", "Drop files or folders, or choose files"),
    h("small", "A document is one item. So is each file in a ZIP, and each row of a CSV, Excel or JSON Lines file."),
    h("input.unseen", { type: "file", multiple: true, onchange }),
  );
  return { files, ondrop, redraw: () => change(), element: h("div", zone, listing) };
}
