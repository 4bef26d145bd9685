// Jobs that start by the clock, and the runs of each.

import { get, send } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { clip, plural } from "../lib/format.js";
import { go, link, runLink } from "../lib/links.js";
import { pager } from "../lib/pager.js";
import { may } from "../lib/session.js";
import { button, empty, folded, heading, json, meta, notice, time } from "../lib/widgets.js";
import { runEntry } from "../run/entry.js";
import { changesInWords, sentence } from "../run/status.js";

const DAYS = { "*": "Every day", "1-5": "On weekdays", "mon-fri": "On weekdays" };

/** The usual lines in words, and any other as it is. */
function whenInWords({ cron, time_zone }) {
  const [, minute, hour, days] = cron.toLowerCase().match(/^(\d+) (\d+) \* \* (\*|1-5|mon-fri)$/) ?? [];
  const line = days ? `${DAYS[days]} at ${hour.padStart(2, "0")}:${minute.padStart(2, "0")}` : h("code", cron);
  return [line, `, ${time_zone}`];
}

const about = (schedule) =>
  meta(
    whenInWords(schedule),
    ["next ", time(schedule.next_at)],
    schedule.incremental && "pays only for new and changed rows",
    schedule.keep && `keeps ${plural(schedule.keep, schedule.incremental ? "revision" : "run")}`,
  );

const trouble = ({ last_error, last_at }) =>
  last_error && ["No run started ", time(last_at), ". ", sentence(last_error)];

function newestInTrouble({ newest }) {
  if (!newest || ["queued", "running", "succeeded"].includes(newest.status)) return null;
  const { thread_id, status, reason } = newest;
  const state = ["waiting", "paused"].includes(status) ? `is ${status}` : `ended as ${status}`;
  return [h("a", { href: runLink(thread_id) }, "Its newest run"), ` ${state}. `, reason && sentence(reason.message)];
}

const entry = (schedule) =>
  h(
    "li.stack.tight",
    { key: schedule.name },
    h("div", h("a", { href: link(["schedules", schedule.name]) }, h("strong", schedule.name)), about(schedule)),
    h("p.one-line", clip(schedule.job.goal, 300)),
    schedule.last_error && h("p.warning", trouble(schedule)),
    newestInTrouble(schedule) && h("p.warning", newestInTrouble(schedule)),
  );

export function schedulesPage(view) {
  const pages = pager(view, 50);
  return {
    title: "Schedules",
    seconds: () => 10,
    load: () => pages.load("v1/schedules"),
    draw: (page) => [
      heading("Schedules", "Jobs that start by the clock."),
      page.data.length
        ? h("ul.card.list", page.data.map(entry))
        : empty("plan", "No schedules yet", [
            "Choose Every night on a job's page, or use ",
            h("code", "perdure schedules add"),
            ".",
          ]),
      pages.draw(page),
    ],
  };
}

export function schedulePage(view) {
  const [name, pages] = [view.parts[1], pager(view, 25)];
  const path = `v1/schedules/${encodeURIComponent(name)}`;
  const startNow = () =>
    ask({
      title: "Start a run now?",
      about: "It starts as the clock would start it. The next time stays as it is.",
      action: "Start run",
      submit: async () => go(runLink((await send("POST", `${path}/runs`)).thread_id)),
    });
  const remove = () =>
    ask({
      title: "Delete this schedule?",
      about: "It starts no more runs. Those that it has started stay.",
      action: "Delete schedule",
      kind: "danger",
      submit: () => send("DELETE", path).then(() => go("#/schedules")),
    });
  const night = (run) =>
    runEntry(run, {
      title: new Date(run.edited_at ?? run.created_at).toLocaleString("en", { dateStyle: "full", timeStyle: "short" }),
      details: [run.revision > 1 && `revision ${run.revision}`, ...changesInWords(run)],
      usage: run.usage,
    });
  return {
    title: name,
    load: () => Promise.all([get(path), pages.load(`${path}/runs`)]),
    draw: ([schedule, page]) => [
      heading(
        name,
        clip(schedule.job.goal, 300),
        may("operator") && [button("Run now", startNow), button("Delete", remove)],
      ),
      about(schedule),
      schedule.last_error && notice("warn", trouble(schedule)),
      newestInTrouble(schedule) && notice("warn", newestInTrouble(schedule)),
      page.data.length
        ? h("ul.card.list", page.data.map(night))
        : empty("plan", "No runs yet", ["The next is due ", time(schedule.next_at), "."]),
      pages.draw(page),
      folded("The job as JSON", json(schedule.job)),
    ],
  };
}
