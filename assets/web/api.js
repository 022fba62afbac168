// The npm package `wgbench`. types.d.ts documents it, and the page is its first client.

import { connect, run, withGpu } from "./gpu.js";
import { fieldsOf } from "./model.js";
import { withWorker } from "./remote.js";

/** @type {typeof import("./types.js").adapter} */
export async function adapter(options = {}) {
  return withGpu(options, undefined, async (_, info) => JSON.parse(info));
}

/** @type {typeof import("./types.js").fit} */
export async function fit(model, options = {}) {
  const fields = await fieldsOf(model, options);
  return withWorker(options.signal, async (worker) => {
    await connect(worker).catch((error) => {
      if (!error.code || !fields.memory) throw error;
    });
    return JSON.parse(await worker.call("fit", JSON.stringify(fields)));
  });
}

/** @type {typeof import("./types.js").measure} */
export async function measure(model, options = {}) {
  return JSON.parse(await run(await fieldsOf(model, options), options));
}
