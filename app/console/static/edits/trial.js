// What is asked above the grid while pilots hold back the rest of the rows.

import { confirmDecision } from "../approvals/buttons.js";
import { decide } from "../approvals/decisions.js";
import { laterInWords } from "../approvals/request.js";
import { compact, duration, money, plural } from "../lib/format.js";
import { may } from "../lib/session.js";
import { button, notice } from "../lib/widgets.js";

export function trialNotice(pilots, after) {
  const forecasts = pilots.map(({ request }) => request.forecast);
  const total = (name) => forecasts.reduce((sum, forecast) => sum + (forecast[name] ?? 0), 0);
  const cost = total("cost_usd") ? money(total("cost_usd")) : `${compact(total("tokens"))} tokens`;
  const later = new Set(forecasts.flatMap((forecast) => forecast.later_steps ?? []).map(laterInWords));
  return notice(
    "warn",
    [
      `The first rows are done. The other ${plural(total("items"), "row")} would take about ${cost} and ${duration(total("seconds"))}.`,
      later.size > 0 && ` Then follows ${[...later].join("; ")}.`,
    ],
    may("approver") && [
      button("Run for all rows", () => decide(pilots, { decision: "approve" }, after), { kind: "primary" }),
      button("Discard", () => confirmDecision(pilots, "reject", after, "Discard")),
    ],
  );
}
