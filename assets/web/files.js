// The files that a visitor brings and takes away.

/** A record of every suite is under a megabyte. */
const MAX_FILE_BYTES = 32 << 20;

/** Where GPTQ, AWQ and Model Optimizer write their figures, if not into the config. */
const QUANTISATION = /^(quantize|quant|hf_quant)_config\.json$/;

const WEIGHTS = /\.(safetensors|index\.json|bin|pth)$/i;

/** The other files that come with a model. A projector of images is no model. */
const COMPANION = /^(tokenizer|special_tokens_map|added_tokens|vocab|merges|chat_template|\w+_config)\.|^\.|mmproj|\.md$/i;

const PART = /-\d+-of-\d+(?=\.gguf$)/i;

/**
 * Windows PowerShell's `>` writes UTF-16.
 * @param {File} file
 */
async function textOf(file) {
  if (file.size > MAX_FILE_BYTES) throw new Error(`it is over the limit of ${MAX_FILE_BYTES >> 20} MiB`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  return new TextDecoder({ 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8").decode(bytes);
}

/**
 * @param {File} file
 * @returns {Promise<{kind: "gguf" | "config" | "quantisation" | "companion" | "record" | "other", text?: string}>}
 */
async function inspect(file) {
  if (QUANTISATION.test(file.name)) return { kind: "quantisation" };
  // Ollama's files have no extension.
  const isGguf = /\.gguf$/i.test(file.name) || (await file.slice(0, 4).text()) === "GGUF";
  if (isGguf) return { kind: /mmproj/i.test(file.name) ? "companion" : "gguf" };
  if (WEIGHTS.test(file.name) || (COMPANION.test(file.name) && file.size > MAX_FILE_BYTES)) return { kind: "companion" };
  const text = await textOf(file);
  if (/"format"\s*:\s*\d/.test(text) && text.includes('"results"')) return { kind: "record", text };
  if (file.name === "config.json" || text.includes('"model_type"')) return { kind: "config", text };
  return { kind: COMPANION.test(file.name) || text.includes('"added_tokens"') ? "companion" : "other", text };
}

/**
 * Finds the model and the records among `files`, and says what is wrong with the rest.
 * @param {File[]} files
 * @param {string} [folder] The name of their folder. Its files that are of no use go unmentioned.
 */
export async function sort(files, folder) {
  /** @type {({file: File} & Awaited<ReturnType<typeof inspect>>)[]} */
  const all = [];
  const troubles = [];
  for (const file of [...files].sort((a, b) => a.name.localeCompare(b.name))) {
    try {
      all.push({ file, ...(await inspect(file)) });
    } catch (error) {
      if (!folder) troubles.push(`${file.name} cannot be read: ${error instanceof Error ? error.message : error}.`);
    }
  }
  const only = (/** @type {string} */ kind) => all.filter((it) => it.kind === kind);
  /** @type {Map<string, File[]>} */
  const ggufs = new Map();
  for (const { file } of only("gguf")) {
    const name = file.name.replace(PART, "");
    ggufs.set(name, [...(ggufs.get(name) ?? []), file]);
  }
  const configs = only("config").filter(({ file }) => !folder || file.name === "config.json").map(({ file, text }) => {
    // A config under another name may lie among the files of another model.
    const beside = file.name === "config.json" ? only("quantisation").slice(0, 1).map((it) => it.file) : [];
    return [new File([text ?? ""], file.name.replace(/(\.json)?$/i, ".json")), ...beside];
  });
  // Repositories of GGUF files often keep the original's config, but not its weights.
  const byConfig = configs.length && (!ggufs.size || files.some((file) => WEIGHTS.test(file.name)));
  const models = folder ? (byConfig ? configs : [...ggufs.values()]) : [...ggufs.values(), ...configs];
  const records = [...only("record"), ...(folder ? [] : only("other"))].map(({ file, text }) => ({ name: file.name, text: text ?? "" }));

  const [stray] = [...only("companion"), ...only("quantisation")];
  let modelTrouble = "";
  if (models.length > 1) {
    modelTrouble = `These are several models: ${models.map(([file]) => file.name).join(", ")}. Choose one at a time.`;
  } else if (!models.length && folder && !records.length) {
    modelTrouble = `${folder} has no config.json and no GGUF file. Choose the folder that has one.`;
  } else if (!models.length && !folder && stray) {
    modelTrouble = `${stray.file.name} comes with a model, but does not hold its sizes. Choose its config.json, its GGUF file or its whole folder.`;
  }
  return { model: models.length === 1 ? models[0] : undefined, modelTrouble, records, troubles };
}

/**
 * The files that lie in a folder itself. Those of its subfolders describe parts of a model, or other models.
 * @param {FileSystemDirectoryEntry} folder
 */
async function filesIn(folder) {
  const [reader, files] = [folder.createReader(), /** @type {Promise<File>[]} */ ([])];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return Promise.all(files);
    for (const entry of /** @type {FileSystemFileEntry[]} */ (entries.filter((it) => it.isFile))) {
      files.push(new Promise((resolve, reject) => entry.file(resolve, reject)));
    }
  }
}

/**
 * What was dropped. This must be called during the event, after which the browser forgets it.
 * @param {DataTransfer} transfer
 * @returns {Promise<{files: File[], folder?: string}[]>} The loose files, and then each folder's.
 */
export async function dropped(transfer) {
  const items = [...transfer.items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const loose = items.flatMap(({ entry, file }) => (file && !entry?.isDirectory ? [file] : []));
  const folders = items.flatMap(({ entry }) => (entry?.isDirectory ? [/** @type {FileSystemDirectoryEntry} */ (entry)] : []));
  return [{ files: loose }, ...(await Promise.all(folders.map(async (it) => ({ files: await filesIn(it), folder: it.name }))))];
}

/**
 * Likewise what was chosen with a button.
 * @param {HTMLInputElement} input
 */
export function chosen(input) {
  const files = [...(input.files ?? [])];
  const folder = input.webkitdirectory ? files[0]?.webkitRelativePath.split("/")[0] : undefined;
  input.value = "";
  return [{ files: files.filter((file) => file.webkitRelativePath.split("/").length <= 2), folder }];
}

/**
 * @param {string} name
 * @param {string} record
 */
export function download(name, record) {
  const link = document.createElement("a");
  link.download = `${name.toLowerCase().replace(/[^a-z0-9]+/g, "-")}.json`;
  link.href = URL.createObjectURL(new Blob([record, "\n"], { type: "application/json" }));
  link.click();
}
