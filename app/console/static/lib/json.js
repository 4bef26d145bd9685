// JSON as people must be able to trust it: no digit of a long number is lost, and no character is invisible.

const keepDigits = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value;

export const parse = (text) => JSON.parse(text, JSON.rawJSON && keepDigits);

export const isRecord = (value) => value != null && Object.getPrototypeOf(value) === Object.prototype;

const escaped = (text) => text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Zero-width and direction marks are spelled out, since they could make one address look like another. */
export const visible = (text) => text.replace(/\p{Cf}/gu, escaped);

export const pretty = (value) => visible(JSON.stringify(value, null, 2));

export const same = (one, other) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

/** What a person typed. `what` names it in the error. */
export function parseTyped(text, what) {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`${what} is not valid JSON: ${error.message}`);
  }
}

export function parseRecord(text, what) {
  const value = parseTyped(text, what);
  if (!isRecord(value)) throw new Error(`${what} must be a JSON object, in curly braces.`);
  return value;
}

export function asText(value) {
  if (typeof value === "string") return value;
  if (Array.isArray(value) && value.every((each) => typeof each === "string")) return value.join("; ");
  return JSON.stringify(value);
}
