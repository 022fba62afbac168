// Workers that run the Rust core, and their functions as the page calls them.

/** @typedef {import("./worker.js").Calls} Calls */
/** @typedef {Partial<import("./types.js").Progress> & {chosen?: string}} RunEvent */

/** A worker can be busy for minutes on end. One that has not let go of the GPU after this long is simply ended. */
const PATIENCE_MS = 1000;

/** @type {Promise<WebAssembly.Module> | undefined} It is compiled once, for all workers. */
let compiling;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * One of wgbench's own files.
 * @param {string} name
 * @param {URL} url
 * @param {AbortSignal} [signal]
 */
export async function fetched(name, url, signal) {
  try {
    const response = await fetch(url, { signal });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return await response.arrayBuffer();
  } catch (error) {
    throw new Error(`${name} could not be downloaded (${messageOf(error)}). Check the connection, and reload the page.`);
  }
}

async function compile() {
  const bytes = await fetched("wgbench_bg.wasm", new URL("wgbench_bg.wasm", import.meta.url));
  try {
    return await WebAssembly.compile(bytes);
  } catch (error) {
    throw new Error(`wgbench_bg.wasm did not load (${messageOf(error)}). Reload the page, or try a current browser.`);
  }
}

export class Remote {
  /** @type {((event: RunEvent) => void) | undefined} */
  onEvent;
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  /** @type {Map<number, {resolve: (value: any) => void, reject: (error: unknown) => void}>} */
  #waiting = new Map();
  #calls = 0;
  /** @type {{why: unknown} | undefined} Why the worker answers no more. */
  #ended;

  constructor() {
    this.#worker.addEventListener("message", ({ data }) => {
      if (data.event) return this.onEvent?.(data.event);
      const caller = this.#waiting.get(data.id);
      this.#waiting.delete(data.id);
      if ("error" in data) caller?.reject(new Error(data.error));
      else caller?.resolve(data.value);
    });
    this.#worker.addEventListener("error", ({ message }) => {
      const why = message ? `stopped (${message})` : "did not load, or a script that it imports is missing";
      this.#ended = { why: new Error(`worker.js ${why}. Check the connection, and reload the page.`) };
      this.abandon(this.#ended.why);
    });
  }

  /** Gives the worker its core. Every other call needs this one first. */
  async load() {
    compiling ??= compile().catch((error) => {
      compiling = undefined;
      throw error;
    });
    await this.call("load", await compiling);
  }

  /** @param {unknown} why What the calls in progress fail with. Their events go unheard from now on. */
  abandon(why) {
    this.onEvent = undefined;
    this.#waiting.forEach((caller) => caller.reject(why));
    this.#waiting.clear();
  }

  /** Frees the GPU, and ends the worker. */
  async end() {
    const [why, released] = [new Error("The worker has ended."), this.call("release").catch(() => {})];
    [this.#ended, this.onEvent] = [{ why }, undefined];
    await Promise.race([released, new Promise((done) => setTimeout(done, PATIENCE_MS))]);
    this.#worker.terminate();
    this.abandon(why);
  }

  /**
   * @template {keyof Calls} Name
   * @param {Name} name
   * @param {Parameters<Calls[Name]>} args
   * @returns {Promise<Awaited<ReturnType<Calls[Name]>>>}
   */
  call(name, ...args) {
    if (this.#ended) return Promise.reject(this.#ended.why);
    const id = this.#calls++;
    this.#worker.postMessage({ id, name, args });
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }
}

/**
 * Does `work` with a new worker, which ends with it, or as soon as `signal` says so.
 * @template T
 * @param {AbortSignal | undefined} signal
 * @param {(worker: Remote) => Promise<T>} work
 * @returns {Promise<T>}
 */
export async function withWorker(signal, work) {
  signal?.throwIfAborted();
  const [worker, over] = [new Remote(), new AbortController()];
  try {
    return await new Promise((resolve, reject) => {
      signal?.addEventListener("abort", () => reject(signal.reason), { signal: over.signal });
      worker.load().then(() => work(worker)).then(resolve, reject);
    });
  } finally {
    over.abort();
    await worker.end();
  }
}
