// A run's latest events, as they happen.

import { events } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clip, words } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { meta, time } from "../lib/widgets.js";

const MOST_KEPT = 200;
const ROUTINE = ["item.succeeded", "item.skipped"]; // the results show these

function entry({ id, type, data, created_at }) {
  const facts = Object.entries(data)
    .filter(([name, value]) => value && asText(value) && !(name === "status" && type.startsWith("run.")))
    .map(([name, value]) => clip(value.message ?? `${name}: ${asText(value)}`, 300));
  return h(
    "li.spread",
    { key: id },
    h("div", h("strong", words(type)), meta(...facts)),
    h("span.muted", time(created_at)),
  );
}

export function activityTab(view, threadId) {
  let latest = [];
  let lastId, following, broken;

  async function follow() {
    for await (const batch of events(threadId, lastId, view.signal)) {
      const notable = batch.filter(({ type }) => !ROUTINE.includes(type));
      lastId = batch.at(-1)?.id ?? lastId;
      latest = [...latest, ...notable].slice(-MOST_KEPT);
      if (notable.length) view.redraw();
    }
  }

  return {
    // A stream that broke, or closed because the run ended, is taken up again here: a retry may reopen the run.
    load() {
      following ??= follow()
        .then(
          () => (broken = null),
          (error) => (broken = error),
        )
        .finally(() => (following = null));
    },
    draw: () => [
      latest.length ? h("ul.card.list", latest.toReversed().map(entry)) : h("p.loading", broken?.message ?? "Loading…"),
      latest.length === MOST_KEPT && h("p.muted", `The latest ${MOST_KEPT} events.`),
    ],
  };
}
