// Setting a job to run every night.

import { given, send } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { fromNow } from "../lib/format.js";
import { field, notice, select, toast } from "../lib/widgets.js";

const DAYS = [
  ["*", "Every day"],
  ["mon-fri", "On weekdays"],
];
const LONGEST_NAME = 64;

export function runNightly(run, view) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const zones = [...new Set([zone, "UTC", ...Intl.supportedValuesOf("timeZone")])].map((name) => [name, name]);
  const name = run.thread_id.replace(/[^\w.-]/g, "-").slice(0, LONGEST_NAME);

  async function submit({ name, at, days, time_zone, keep }) {
    const [hour, minute] = at.split(":").map(Number);
    const schedule = { name, cron: `${minute} ${hour} * * ${days}`, time_zone, keep: keep && Number(keep) };
    const { next_at } = await send("POST", "v1/schedules", given({ ...schedule, thread_id: run.thread_id }));
    toast(`The first night is ${fromNow(next_at)}.`);
    view.refresh();
  }

  ask({
    title: "Run this job every night",
    about:
      "Each night is a revision of the job as it then stands. It reads the connections again, pays for new and changed rows, and runs the steps with one item again, such as a report.",
    body: [
      !Object.values(run.input_kinds).includes("connection") &&
        notice("plain", "This job reads no connection, so a night finds no new rows by itself."),
      h(
        "div.columns",
        field("At", h("input", { name: "at", type: "time", value: "03:00", required: true })),
        field("Days", select({ name: "days" }, DAYS)),
        field("Time zone", select({ name: "time_zone" }, zones, zone)),
        field("Revisions to keep", h("input", { name: "keep", type: "number", min: 1, placeholder: "All" })),
      ),
      field("Name of the schedule", h("input", { name: "name", value: name, required: true, maxlength: LONGEST_NAME })),
    ],
    action: "Set the schedule",
    submit,
  });
}
