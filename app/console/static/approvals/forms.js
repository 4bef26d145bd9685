// The fields in which an action, a step or a plan is edited.

import { h } from "../lib/dom.js";
import { editor, entriesEditor, grouped, linesEditor, listEditor, recordEditor, textEditor } from "../lib/editors.js";
import { columnEditor } from "../run/columns.js";
import { argumentName } from "./request.js";

const mailEditor = (mail) =>
  recordEditor(
    mail,
    {
      to: linesEditor("To", mail.to, "One address on each line."),
      cc: linesEditor("Cc", mail.cc, "Optional."),
      subject: editor("Subject", h("input", { value: mail.subject, required: true }), mail.subject, String),
      body: textEditor("Message", mail.body, { rows: 10, required: true }),
      ...(mail.attachments && { attachments: linesEditor("Attachments", mail.attachments) }),
    },
    { dropEmpty: true },
  );

export const argumentsEditor = (tool, args) =>
  tool === "send_email" ? mailEditor(args) : entriesEditor(args, argumentName);

export function stepEditor(step) {
  const columns = () => listEditor("column", step.fields ?? [], (column) => columnEditor(column, step.evidence), {});
  const name = () => h("input", { required: true, pattern: "[A-Za-z_][\\w\\-]*", title: "Letters, digits, _ and -." });
  const editors = {
    ...(!step.id && {
      id: editor("Name of the step", name(), undefined, String),
      for_each: textEditor("For each item of", undefined, { hint: "An input or a step. Left empty, it runs once." }),
    }),
    action: textEditor("Instruction", step.action, { rows: 3, required: true }),
    ...(step.where && { where: textEditor("Only where", step.where, { hint: "An expression." }) }),
    ...(step.args && { args: grouped("Arguments", entriesEditor(step.args, argumentName)) }),
    ...((step.fields || !(step.tool || step.schema)) && { fields: grouped("Columns", columns()) }),
  };
  return recordEditor(step, editors, { dropEmpty: true });
}

export function planEditor(plan) {
  const titled = (step) => grouped(step.id ? `Step ${step.id}` : "New step", stepEditor(step));
  return recordEditor(plan, { steps: listEditor("step", plan.steps, titled, {}) });
}
