// Saving the rows that the grid shows, as they stand now.

import { runPath, save } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { plural } from "../lib/format.js";
import { checkbox, field, select } from "../lib/widgets.js";
import { filtersOf, isFiltered } from "./filters.js";

const FORMATS = [
  ["xlsx", "Excel workbook, with states and quotes"],
  ["csv", "CSV"],
  ["tsv", "TSV"],
  ["jsonl", "JSON Lines"],
  ["parquet", "Parquet"],
  ["md", "Markdown"],
];

export function exportRows(run, step, query, inputs, total) {
  const which = isFiltered(query) ? `The ${plural(total, "row")} that the filters show` : "All rows";
  const unfinished = !query.status && step.succeeded + step.failed < step.total;
  ask({
    title: "Export the table",
    about: `${which}, with every saved correction.${unfinished ? " Rows that have no result or error are left out." : ""}`,
    body: [
      field("Format", select({ name: "format" }, FORMATS)),
      inputs.length > 0 && checkbox("With the input's columns", { name: "inputs", checked: true }),
      checkbox("With a column of quotes for each result", { name: "quotes" }),
    ],
    action: "Export",
    submit({ format, quotes, inputs: withInputs }) {
      const include = withInputs && inputs.length ? inputs : [""];
      const asked = { step: step.id, ...filtersOf(query), format, include, quotes: Boolean(quotes) };
      return save(`${runPath(run.thread_id)}/table`, asked, `${run.thread_id}-${step.id}.${format}`);
    },
  });
}
