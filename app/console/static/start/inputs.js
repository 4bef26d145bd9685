// From chosen files to a job's inputs, by the same rules as the command line.

import { upload } from "../lib/api.js";

const UPLOADS_AT_ONCE = 4;
const uploaded = new WeakMap(); // so that mending a refused job does not send its files again

export const isTable = (name) => /\.(csv|tsv|xlsx|xls|ods|jsonl|ndjson)$/i.test(name);

/** Each name with its file's id, in order of name. */
export async function uploadAll(files, onProgress) {
  const left = [...files].filter(([, file]) => !uploaded.has(file));
  async function work() {
    while (left.length) {
      onProgress(files.size - left.length + 1);
      const [name, file] = left.shift();
      const { id } = await upload(name, file).catch((error) => {
        left.length = 0;
        throw new Error(`${name} was not uploaded. ${error.message}`);
      });
      uploaded.set(file, id);
    }
  }
  await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, work));
  return new Map([...files.keys()].sort().map((name) => [name, uploaded.get(files.get(name))]));
}

function tableName(fileName) {
  const stem = fileName
    .replace(/^.*\/|\.[^.]*$/g, "")
    .replace(/\W+/g, "_")
    .replace(/^_+|_+$/g, "")
    .slice(0, 50);
  return /^[a-z]/i.test(stem) ? stem : `table_${stem}`.replace(/_$/, "");
}

/** The inputs that a job wrote, with ids for the files that it names, and further inputs for the other files. */
export function inputsFor(written, ids) {
  const unnamed = new Set(ids.keys());
  const idOf = (name) => {
    unnamed.delete(name);
    return ids.get(name) ?? name;
  };
  const inputs = new Map();
  for (const [name, source] of Object.entries(written ?? {})) {
    if (Array.isArray(source?.files)) inputs.set(name, { ...source, files: source.files.map(idOf) });
    else inputs.set(name, source?.rows ? { ...source, rows: idOf(source.rows) } : source);
  }
  const add = (name, source) => inputs.set(inputs.has(name) ? `${name}_${inputs.size + 1}` : name, source);
  const documents = [...unnamed].filter((name) => !isTable(name));
  if (documents.length) add("files", { files: documents.map(idOf) });
  for (const name of unnamed) add(tableName(name), { rows: ids.get(name) });
  return Object.fromEntries(inputs);
}
