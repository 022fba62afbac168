// Work on the GPU. Each piece has a worker of its own, whose end frees the GPU.

import { withWorker } from "./remote.js";
import { CHOSEN, remember, remembered } from "./storage.js";

/** @typedef {import("./remote.js").Remote} Remote */
/** @typedef {Pick<import("./types.js").Options, "signal" | "onProgress">} Watch */

/** @type {Record<import("./types.js").Absence, string>} */
const ABSENCES = {
  insecure: "Browsers offer WebGPU only to secure pages. Open this one over https://, or from localhost.",
  "no-webgpu":
    "This browser has no WebGPU, or has it turned off. Use a current Chrome, Edge, Firefox or Safari; " +
    "on Linux it may need to be turned on in the browser's flags.",
  "no-adapter":
    "This browser has WebGPU, but offers no adapter. Turn on graphics acceleration in its settings, and update " +
    "the graphics driver. In Chrome, chrome://gpu says why; on Linux, try chrome://flags/#enable-unsafe-webgpu.",
};

/** @type {string | undefined} What the first probe found. Later workers take it over, which saves each some seconds. */
let probed;

/**
 * Gives `worker` the adapter. If there is none, the error has a `code`.
 * @param {Remote} worker
 * @returns {Promise<string>} The adapter's description, as JSON.
 */
export async function connect(worker) {
  const found = await worker.call("connect");
  if ("absence" in found) throw Object.assign(new Error(ABSENCES[found.absence]), { code: found.absence });
  return found.info;
}

/**
 * Two runs at once would spoil each other's times, so those of one origin take turns, whatever their tabs.
 * @template T
 * @param {AbortSignal | undefined} signal
 * @param {() => Promise<T>} work
 * @returns {Promise<T>}
 */
async function inTurn(signal, work) {
  // An insecure page has no locks, and no GPU either.
  return navigator.locks ? await navigator.locks.request("wgbench", { signal }, work) : work();
}

/**
 * Does `work` with a worker whose adapter has been probed.
 * @template T
 * @param {Watch} watch
 * @param {string | undefined} fields If the work is to run these, they are refused at once if they cannot run.
 * @param {(worker: Remote, info: string) => Promise<T>} work
 */
export function withGpu({ signal, onProgress }, fields, work) {
  onProgress?.({ phase: "waiting for the GPU" });
  return inTurn(signal, () =>
    withWorker(signal, async (worker) => {
      await connect(worker);
      if (fields) await worker.call("admit", fields);
      onProgress?.({ phase: "probing" });
      probed = await worker.call("probe", probed);
      return work(worker, probed);
    }),
  );
}

/**
 * @param {Record<string, string> | undefined} given The fields of one shape or model, in place of the default list.
 * @param {Watch} watch
 * @returns {Promise<string>} The record, as JSON.
 */
export function run(given, watch) {
  const fields = given && JSON.stringify(given);
  return withGpu(watch, fields, async (worker) => {
    const tellHidden = () => worker.call("setHidden", Boolean(globalThis.document?.hidden)).catch(() => {});
    let progress = { phase: "" };
    worker.onEvent = ({ chosen, json, finished, ...place }) => {
      if (chosen) return void remember(CHOSEN, chosen);
      progress = { ...progress, ...place };
      watch.onProgress?.({ ...progress, json, finished });
    };
    globalThis.document?.addEventListener("visibilitychange", tellHidden);
    try {
      await tellHidden();
      return await worker.call("run", fields, remembered(CHOSEN) ?? undefined);
    } finally {
      globalThis.document?.removeEventListener("visibilitychange", tellHidden);
    }
  });
}
