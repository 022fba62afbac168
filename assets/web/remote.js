// A worker's functions, as the page calls them.

/** @typedef {import("./worker.js").Calls} Calls */
/**
 * @typedef {object} RunEvent
 * @property {{index: number, total: number, label: string}} [started]
 * @property {string} [phase]
 * @property {string} [chosen] All the tilings that have been chosen on this adapter.
 * @property {{rows: string, reason: string | null}} [peaks]
 * @property {{row: string, wgsl: string, status: string, reason: string | null}} [finished]
 */

export class Remote {
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  /** @type {Map<number, {resolve: (value: any) => void, reject: (error: Error) => void}>} */
  #waiting = new Map();
  #calls = 0;
  /** @type {Error | undefined} Why the worker answers no more. */
  #ended;

  /** @param {(event: RunEvent) => void} [onEvent] */
  constructor(onEvent) {
    this.#worker.addEventListener("message", ({ data }) => {
      if (data.event) return onEvent?.(data.event);
      const caller = this.#waiting.get(data.id);
      this.#waiting.delete(data.id);
      if ("error" in data) caller?.reject(new Error(data.error));
      else caller?.resolve(data.value);
    });
    this.#worker.addEventListener("error", ({ message }) => {
      this.end(new Error(`The page's worker stopped (${message ?? "its script did not load"}). Reload the page.`));
    });
  }

  /** @param {Error} why What every call fails with from now on. */
  end(why) {
    this.#ended = why;
    this.#worker.terminate();
    this.#waiting.forEach((caller) => caller.reject(why));
    this.#waiting.clear();
  }

  /**
   * @template {keyof Calls} Name
   * @param {Name} name
   * @param {Parameters<Calls[Name]>} args
   * @returns {Promise<Awaited<ReturnType<Calls[Name]>>>}
   */
  call(name, ...args) {
    if (this.#ended) return Promise.reject(this.#ended);
    const id = this.#calls++;
    this.#worker.postMessage({ id, name, args });
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }
}
