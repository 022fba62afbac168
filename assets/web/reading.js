// Reads a model's files, in a worker. Of a GGUF file it reads little more than the header.

import { configFigures, ggufFigures } from "./wgbench.js";

/** @typedef {{name: string, from: Blob | string}} Source A file, or its URL. */

/** The length of a header is written nowhere, so this much is tried first, and then twice as much each time. */
const FIRST_BYTES = 1 << 16;

/** A config is some kilobytes. */
const MAX_CONFIG_BYTES = 32 << 20;

/** The start of a file, which grows on request. */
class Start {
  bytes = new Uint8Array();
  ended = false;
  #source;
  /** @type {ReadableStreamDefaultReader<Uint8Array<ArrayBuffer>> | undefined} */
  #download;

  /** @param {Source} source */
  constructor(source) {
    this.#source = source;
  }

  /** @param {number} length */
  async growTo(length) {
    const { name, from } = this.#source;
    try {
      const blob = from instanceof Blob ? from.slice(0, length) : await this.#downloadTo(from, length);
      this.bytes = new Uint8Array(await blob.arrayBuffer());
      this.ended = this.bytes.length < length;
    } catch (error) {
      const remedy = from instanceof Blob ? "choose it again" : "check its address, and that its host allows this origin";
      throw new Error(`cannot read ${name}: ${error instanceof Error ? error.message : error}; ${remedy}`);
    }
  }

  /**
   * One request serves the whole header, so the host need not offer ranges.
   * @param {string} url
   * @param {number} length
   */
  async #downloadTo(url, length) {
    if (!this.#download) {
      const response = await fetch(url, { cache: "no-store" });
      if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
      this.#download = response.body.getReader();
    }
    const chunks = [this.bytes];
    for (let size = this.bytes.length; size < length; ) {
      const { value } = await this.#download.read();
      if (!value) break;
      chunks.push(value);
      size += value.length;
    }
    return new Blob(chunks);
  }

  close() {
    this.#download?.cancel().catch(() => {});
  }
}

/** @param {Source} source */
async function configText(source) {
  const start = new Start(source);
  await start.growTo(MAX_CONFIG_BYTES).finally(() => start.close());
  if (!start.ended) throw new Error(`${source.name} is over the limit of ${MAX_CONFIG_BYTES >> 20} MiB for a config`);
  return new TextDecoder().decode(start.bytes);
}

/**
 * @param {Source[]} sources The parts of a GGUF file. Or a config, and perhaps its file of quantisation.
 * @returns {Promise<string>} The model's figures.
 */
export async function readModel(sources) {
  const [first, second] = sources;
  if (/\.json$/i.test(first.name)) {
    return configFigures(first.name, await configText(first), second?.name, second && (await configText(second)));
  }
  const starts = sources.map((source) => new Start(source));
  try {
    for (;;) {
      const ended = Uint8Array.from(starts, (start) => Number(start.ended));
      const { figures, short } = JSON.parse(ggufFigures(first.name, starts.map((start) => start.bytes), ended));
      if (figures) return figures;
      await starts[short].growTo(Math.max(FIRST_BYTES, 2 * starts[short].bytes.length));
    }
  } finally {
    for (const start of starts) start.close();
  }
}
