// Saving the rows that the grid shows, as they stand now.

import { runPath, save } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { plural } from "../lib/format.js";
import { checkbox, field, notice, select } from "../lib/widgets.js";
import { cellsIn } from "./cells.js";
import { filtersOf, isFiltered, WANT_A_LOOK } from "./filters.js";

const FORMATS = [
  ["xlsx", "Excel workbook, with states and quotes"],
  ["csv", "CSV"],
  ["tsv", "TSV"],
  ["jsonl", "JSON Lines"],
  ["parquet", "Parquet"],
  ["md", "Markdown"],
];

export function exportRows(run, step, query, inputs, total) {
  const unfinished = step.succeeded + step.failed < step.total;
  const unproven = cellsIn(step, ["unproven"]);
  const rows = [
    ["all", `All ${plural(step.total, "row")}`],
    ["found", `The ${plural(total, "row")} that the filters show`],
  ];
  // A review or an audit sets its filter by itself, so that says little of what is wanted here.
  const usual = total > 0 && query.state !== WANT_A_LOOK && !query.audit ? "found" : "all";
  ask({
    title: "Export the table",
    about: `With every saved correction.${unfinished ? " Rows that have no result or error are left out." : ""}`,
    body: [
      unproven > 0 &&
        notice(
          "warn",
          `This step has ${plural(unproven, "unproven cell")}. Such a value is left out until someone confirms it. A column of the file says which: “notes” in a workbook, and otherwise “unproven”.`,
        ),
      isFiltered(query) && field("Rows", select({ name: "rows" }, rows, usual)),
      field("Format", select({ name: "format" }, FORMATS)),
      inputs.length > 0 && checkbox("With the input's columns", { name: "inputs", checked: true }),
      checkbox("With a column of quotes for each result", { name: "quotes" }),
    ],
    action: "Export",
    submit({ rows, format, quotes, inputs: withInputs }) {
      const include = withInputs && inputs.length ? inputs : [""];
      const filters = filtersOf(rows === "all" ? { sort: query.sort } : { ...query, order: null });
      const asked = { step: step.id, ...filters, format, include, quotes: Boolean(quotes) };
      return save(`${runPath(run.thread_id)}/table`, asked, `${run.thread_id}-${step.id}.${format}`);
    },
  });
}
