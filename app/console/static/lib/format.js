// Numbers and times in words.

const LOCALE = "en";
const UNITS = [
  ["day", 86_400, "d"],
  ["hour", 3600, "h"],
  ["minute", 60, "min"],
];
const relativeTime = new Intl.RelativeTimeFormat(LOCALE);

export const count = new Intl.NumberFormat(LOCALE).format;
export const compact = new Intl.NumberFormat(LOCALE, { notation: "compact", maximumSignificantDigits: 3 }).format;
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const words = (name) => capital(name.replace(/(?!^)[_.]/g, " "));
export const randomWord = () => crypto.getRandomValues(new Uint32Array(1))[0].toString(36);

export function money(usd) {
  const digits = usd > 0 && usd < 0.01 ? { maximumSignificantDigits: 2 } : {};
  return usd.toLocaleString(LOCALE, { style: "currency", currency: "USD", ...digits });
}

export const tokensIn = ({ input_tokens, output_tokens }) => input_tokens + output_tokens;

export function usageInWords(usage) {
  const cost = usage.cost_usd == null ? "" : `, ${money(usage.cost_usd)}`;
  return `${plural(usage.calls, "call")}, ${compact(tokensIn(usage))} tokens${cost}`;
}

export function bytes(size) {
  if (size < 1000) return plural(size, "byte");
  return size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

export function duration(seconds) {
  const [, size, short] = UNITS.find(([, size]) => seconds >= size) ?? ["second", 1, "s"];
  return `${Number((seconds / size).toFixed(seconds / size < 10 ? 1 : 0))} ${short}`;
}

export function fromNow(timestamp) {
  const seconds = (new Date(timestamp) - Date.now()) / 1000;
  const unit = UNITS.find(([, size]) => Math.abs(seconds) >= size);
  if (unit) return relativeTime.format(Math.trunc(seconds / unit[1]), unit[0]);
  return seconds > 5 ? "in under a minute" : "just now";
}
