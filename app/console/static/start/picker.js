// Choosing files and folders, by dropping them or in the browser's dialog.

import { h, patch } from "../lib/dom.js";
import { bytes, count, plural } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { button, toast } from "../lib/widgets.js";
import { isTable } from "./inputs.js";

const MOST_LISTED = 8;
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

/** `files` maps each name to its file. */
export function filePicker() {
  const files = new Map();
  const listing = h("div.picked");

  function change(work) {
    work();
    patch(listing, files.size > 0 && drawFiles());
  }

  const add = (pairs) => change(() => pairs.forEach(([name, file]) => files.set(name, file)));

  function drawFile([name, file]) {
    return h(
      "li.spread",
      { key: name },
      h("span.row", icon(isTable(name) ? "table" : "file"), h("span.one-line", name)),
      h("span.muted", isTable(name) ? "Rows · " : "", bytes(file.size)),
      button(icon("close"), () => change(() => files.delete(name)), {
        key: "remove",
        kind: "quiet",
        "aria-label": `Remove ${name}`,
      }),
    );
  }

  function drawFiles() {
    const unlisted = files.size - MOST_LISTED;
    return [
      h("ul", [...files].slice(0, MOST_LISTED).map(drawFile)),
      h(
        "p.spread",
        h("span.muted", plural(files.size, "file"), unlisted > 0 && `, ${count(unlisted)} of them not listed`),
        button("Remove all", () => change(() => files.clear()), { kind: "quiet" }),
      ),
    ];
  }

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
    h("small", "A document is one item. So is each row of a CSV, Excel or JSON Lines file."),
    h("input.unseen", { type: "file", multiple: true, onchange }),
  );
  return { files, element: h("div", zone, listing) };
}
