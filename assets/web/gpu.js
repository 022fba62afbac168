// The worker that holds the GPU. It can be busy for minutes on end, so one that does not stop is replaced.

import { CHOSEN, remembered } from "./files.js";
import { Remote } from "./remote.js";

/** A worker that has not stopped after this long is ended. */
const PATIENCE_MS = 1000;

const STOPPED = new Error("stopped");

export class Gpu {
  #wasm;
  #onEvent;
  #onDevice;
  /** @type {Remote | undefined} */
  #worker;
  /** @type {Promise<import("./worker.js").Absence | undefined> | undefined} */
  #connecting;
  /** @type {Promise<boolean> | undefined} */
  #probing;
  /** @type {ReturnType<typeof setTimeout> | undefined} It is set from a request to stop until the run's end. */
  #deadline;

  /**
   * @param {ArrayBuffer} wasm
   * @param {(event: import("./remote.js").RunEvent) => void} onEvent
   * @param {(info: string) => Promise<void>} onDevice Hears each new description of the adapter.
   */
  constructor(wasm, onEvent, onDevice) {
    this.#wasm = wasm;
    this.#onEvent = onEvent;
    this.#onDevice = onDevice;
    document.addEventListener("visibilitychange", () => this.#tellHidden());
  }

  #tellHidden() {
    this.#worker?.call("setHidden", document.hidden).catch(() => {});
  }

  /** @returns {Promise<import("./worker.js").Absence | undefined>} Why there is no adapter, if there is none. */
  connect() {
    return (this.#connecting ??= (async () => {
      const worker = (this.#worker = new Remote(this.#onEvent));
      await worker.call("load", this.#wasm);
      this.#tellHidden();
      const found = await worker.call("connect");
      if ("absence" in found) return found.absence;
      await this.#onDevice(found.info);
      return undefined;
    })());
  }

  /**
   * Observes subgroups and compute units, once for each worker.
   * @returns {Promise<boolean>} Whether it came to its end, and was not stopped.
   */
  probe() {
    return (this.#probing ??= (async () => {
      if (await this.connect()) throw new Error("The browser no longer offers an adapter. Reload the page.");
      const info = await this.#worker?.call("probe");
      if (info) await this.#onDevice(info);
      else this.#probing = undefined;
      return Boolean(info);
    })().catch(unlessStopped));
  }

  /**
   * @param {string} [shape] The fields of one workload, in place of the default list.
   * @returns {Promise<boolean>} Whether it came to its end, and was not stopped.
   */
  async run(shape) {
    try {
      if (!(await this.probe()) || this.#deadline) return false;
      return Boolean(await this.#worker?.call("run", shape, remembered(CHOSEN) ?? undefined).catch(unlessStopped));
    } finally {
      clearTimeout(this.#deadline);
      this.#deadline = undefined;
    }
  }

  /** Ends the run in progress. */
  stop() {
    this.#worker?.call("stop").catch(() => {});
    this.#deadline ??= setTimeout(() => {
      this.#worker?.end(STOPPED);
      this.#worker = this.#connecting = this.#probing = undefined;
    }, PATIENCE_MS);
  }
}

/** @param {unknown} error */
function unlessStopped(error) {
  if (error === STOPPED) return false;
  throw error;
}
