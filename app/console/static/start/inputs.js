// From chosen files to a job's inputs, by the same rules as the command line.

import { get, upload } from "../lib/api.js";

const UPLOADS_AT_ONCE = 4;
const uploads = new WeakMap(); // so that mending a refused job does not send its files again

export const isWorkbook = (name) => /\.(xlsx|xlsm|xlsb|xls|ods)$/i.test(name);
export const isTable = (name) => isWorkbook(name) || /\.((csv|tsv|jsonl|ndjson)(\.gz)?|json\.gz|parquet)$/i.test(name);

async function idOf(name, file) {
  if (!uploads.has(file)) uploads.set(file, upload(name, file));
  try {
    return (await uploads.get(file)).id;
  } catch (error) {
    uploads.delete(file);
    throw new Error(`${name} was not uploaded. ${error.message}`);
  }
}

export const sheetsOf = async (name, file) => (await get(`v1/files/${await idOf(name, file)}/sheets`)).data;

/** The picker's choices, each with its file's `id`, in order of name. */
export async function uploadAll(chosen, onProgress) {
  const left = [...chosen];
  const ids = new Map();
  async function work() {
    while (left.length) {
      onProgress(chosen.size - left.length + 1);
      const [name, { file }] = left.shift();
      try {
        ids.set(name, await idOf(name, file));
      } catch (error) {
        left.length = 0;
        throw error;
      }
    }
  }
  await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, work));
  return new Map([...chosen.keys()].sort().map((name) => [name, { ...chosen.get(name), id: ids.get(name) }]));
}

function tableName(fileName) {
  const stem = fileName
    .replace(/^.*\/|\.[^.]*(\.gz)?$/g, "")
    .replace(/\W+/g, "_")
    .replace(/^_+|_+$/g, "")
    .slice(0, 50);
  return /^[a-z]/i.test(stem) ? stem : `table_${stem}`.replace(/_$/, "");
}

/** The inputs that a job wrote, with ids for the files that it names, and further inputs for the other files. */
export function inputsFor(written, chosen) {
  const unnamed = new Set(chosen.keys());
  const take = (name) => {
    unnamed.delete(name);
    return chosen.get(name)?.id ?? name;
  };
  function rowsOf(name, source = {}) {
    const { sheets = [], sheet = source.sheet } = chosen.get(name) ?? {};
    if (sheets.length > 1 && !sheet) throw new Error(`${name} has several sheets. Choose one in the list of files.`);
    return { ...source, rows: take(name), sheet };
  }
  const inputs = new Map();
  for (const [name, source] of Object.entries(written ?? {})) {
    if (Array.isArray(source?.files)) inputs.set(name, { ...source, files: source.files.map(take) });
    else inputs.set(name, source?.rows ? rowsOf(source.rows, source) : source);
  }
  function add(wanted, source) {
    let name = wanted;
    for (let number = inputs.size + 1; inputs.has(name); number++) name = `${wanted}_${number}`;
    inputs.set(name, source);
  }
  const documents = [...unnamed].filter((name) => !chosen.get(name).asRows);
  if (documents.length) add("files", { files: documents.map(take) });
  for (const name of unnamed) add(tableName(name), rowsOf(name));
  return Object.fromEntries(inputs);
}
