// Turns a caller's model and options into the fields that the Rust core takes.

import { withWorker } from "./remote.js";

/** A model whose files have been read. */
export class Figures {
  /**
   * @param {string} name
   * @param {string} config Its figures, as JSON that is short enough for a link.
   */
  constructor(name, config) {
    this.name = name;
    this.config = config;
  }
}

/** @param {string | URL | Blob} file */
function sourceOf(file) {
  if (file instanceof Blob) {
    const unnamed = file.type.includes("json") ? "config.json" : "model.gguf";
    return { name: file instanceof File ? file.name : unnamed, from: file };
  }
  const url = new URL(file, globalThis.document?.baseURI ?? location.href);
  return { name: url.pathname.split("/").at(-1) || "model.gguf", from: url.href };
}

/**
 * @param {(string | URL | Blob)[]} files The parts of a GGUF file. Or a config, and perhaps its file of quantisation.
 * @param {AbortSignal} [signal]
 */
export async function readModel(files, signal) {
  if (!files.length) throw new TypeError("The list of the model's files is empty; give each part of its GGUF file.");
  const sources = files.map(sourceOf);
  const config = await withWorker(signal, (worker) => worker.call("readModel", sources));
  return new Figures(sources[0].name.replace(/(-\d+-of-\d+)?\.(gguf|json)$/i, ""), config);
}

/**
 * @param {import("./types.js").Model} model
 * @param {AbortSignal} [signal]
 * @returns {Promise<Record<string, string>>}
 */
async function modelFields(model, signal) {
  if (model instanceof Figures) return { name: model.name, config: model.config };
  if (typeof model === "string" && !/\/|^\s*{|\.(gguf|json)$/i.test(model)) return { model };
  const isText = typeof model === "string" && /^\s*{/.test(model);
  if (isText || model?.constructor === Object) {
    const config = new File([isText ? model : JSON.stringify(model)], "config.json");
    return { config: (await readModel([config], signal)).config };
  }
  const files = [model].flat();
  if (!files.every((file) => typeof file === "string" || file instanceof URL || file instanceof Blob)) {
    throw new TypeError("A model is a preset's name, a config, or a Blob or URL of a GGUF file.");
  }
  return modelFields(await readModel(files, signal));
}

/** @param {unknown} size A number of bytes, or a text such as `8G`. */
function bytesIn(size) {
  const [, number, unit] = String(size).match(/^([\d.]+) ?([kmgt]?)(i?b)?$/i) ?? [];
  const bytes = Math.floor(Number(number) * 1024 ** ["", "k", "m", "g", "t"].indexOf(unit?.toLowerCase()));
  if (!(bytes >= 1)) throw new TypeError(`\`memory\` must be a size such as 8G, 1.5G or 512M, not ${size}`);
  return bytes;
}

/**
 * @param {import("./types.js").Model} model
 * @param {import("./types.js").Options} options
 * @returns {Promise<Record<string, string>>}
 */
export async function fieldsOf(model, options) {
  /** @type {Record<string, string>} */
  const flags = {};
  for (const [name, value] of Object.entries(options)) {
    if (["signal", "onProgress"].includes(name) || value === undefined || value === null) continue;
    if (typeof value === "object") throw new TypeError(`\`${name}\` takes one value; make a call for each.`);
    const key = name.replace(/[A-Z]/g, "_$&").replaceAll("-", "_").toLowerCase();
    flags[key] = String(key === "memory" ? bytesIn(value) : value);
  }
  return { ...(await modelFields(model, options.signal)), ...flags, op: "model" };
}
