// Runs the Rust core off the page's thread, and answers the page's calls.

import { prepare, release } from "./adapter.js";
import { readModel } from "./reading.js";
import init, * as core from "./wgbench.js";

/** @typedef {import("./types.js").Absence} Absence */

const calls = {
  ...core,
  readModel,
  release,

  /** @param {WebAssembly.Module} wasm */
  async load(wasm) {
    await init({ module_or_path: wasm });
  },

  /** @returns {Promise<{info: string} | {absence: Absence}>} The adapter's description, or why there is none. */
  async connect() {
    if (!isSecureContext) return { absence: "insecure" };
    if (!navigator.gpu) return { absence: "no-webgpu" };
    const identity = await prepare(navigator.gpu, navigator.userAgent);
    return identity ? { info: await core.connect(JSON.stringify(identity)) } : { absence: "no-adapter" };
  },

  /**
   * @param {string | undefined} fields
   * @param {string | undefined} chosen
   */
  run: (fields, chosen) => core.run(fields, chosen, (event) => postMessage({ event: JSON.parse(event) })),
};

/** @typedef {typeof calls} Calls */

addEventListener("message", async ({ data: { id, name, args } }) => {
  try {
    postMessage({ id, value: await Reflect.apply(calls[/** @type {keyof Calls} */ (name)], null, args) });
  } catch (error) {
    postMessage({ id, error: error instanceof Error ? error.message : String(error) });
  }
});
