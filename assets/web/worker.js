// Runs the Rust core off the page's thread, and answers the page's calls.

import init, * as core from "./wgbench.js";

/** @typedef {"insecure" | "no-webgpu" | "no-adapter"} Absence */

const calls = {
  /** @returns {Promise<string[]>} The names of the model presets. */
  async load() {
    const [response] = await Promise.all([fetch("references.json"), init()]);
    if (!response.ok) throw new Error(`references.json gave HTTP ${response.status}`);
    for (const { name, record } of await response.json()) core.addReference(name, JSON.stringify(record));
    return core.models();
  },

  /** @returns {Promise<Absence | undefined>} Why there is no adapter, if there is none. */
  async connect() {
    if (!isSecureContext) return "insecure";
    if (!navigator.gpu) return "no-webgpu";
    // wgpu lists the default adapter, which on a laptop with two GPUs is the weaker.
    const request = navigator.gpu.requestAdapter.bind(navigator.gpu);
    navigator.gpu.requestAdapter = (options) => request({ ...options, powerPreference: "high-performance" });
    const adapter = await navigator.gpu.requestAdapter();
    if (!adapter) return "no-adapter";
    const { vendor, architecture, description } = adapter.info;
    await core.connect(JSON.stringify({ vendor, architecture, description, agent: navigator.userAgent }));
    return undefined;
  },

  /** @param {string | undefined} fields */
  run: (fields) => core.run(fields, (event) => postMessage({ event: JSON.parse(event) })),
  probe: core.probe,
  stop: core.stop,
  setHidden: core.setHidden,
  openRecord: core.openRecord,
  record: core.record,
  sections: core.sections,
  wgsl: core.wgsl,
  shader: core.shader,
};

/** @typedef {typeof calls} Calls */

addEventListener("message", async ({ data: { id, name, args } }) => {
  try {
    postMessage({ id, value: await Reflect.apply(calls[/** @type {keyof Calls} */ (name)], null, args) });
  } catch (error) {
    postMessage({ id, error: error instanceof Error ? error.message : String(error) });
  }
});
