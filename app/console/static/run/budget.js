// A budget's limits as form fields.

import { h } from "../lib/dom.js";
import { field } from "../lib/widgets.js";

export const LIMITS = {
  max_cost_usd: "Cost limit in USD",
  max_tokens: "Token limit",
  max_calls: "Model call limit",
  max_seconds: "Working time limit in seconds",
  max_steps: "Plan step limit",
  max_replans: "Replan limit",
};

export const budgetFields = (names, inForce = {}) =>
  names.map((name) => {
    const step = name === "max_cost_usd" ? "any" : 1;
    return field(
      LIMITS[name],
      h("input", { name, type: "number", min: 0, step, placeholder: inForce[name] ?? "Server default" }),
    );
  });

export const budgetFrom = (values) =>
  Object.fromEntries(
    Object.keys(LIMITS)
      .filter((name) => values[name])
      .map((name) => [name, Number(values[name])]),
  );
