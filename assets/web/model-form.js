// The form for a whole model: its file, its sizes, and the memory that it needs.

import { fit } from "./api.js";
import { element, warn } from "./dom.js";
import { fields, inOwnWords } from "./form.js";
import { Figures, readModel } from "./model.js";
import { messageOf } from "./remote.js";
import { core } from "./results.js";

/** The model that is offered first is small enough for a laptop's GPU. */
const FIRST = { model: "llama3.2-1b", weights: "q4_0" };

/** A browser does not say how much memory there is, and many a GPU has no more than this. */
const ASK_PAST_BYTES = 4 * 2 ** 30;

export const form = /** @type {HTMLFormElement} */ (element("model"));
const field = (/** @type {string} */ name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));

/** Ends the working out of what the form held before. */
let stale = new AbortController();
/** @type {Promise<import("./types.js").Fit | undefined> | undefined} That of what the form holds, if it is valid. */
let fitting;

/** @param {number} count */
function size(count) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(count) / 10)));
  return `${Number((count / 1024 ** power).toPrecision(3))} ${["bytes", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const total = (/** @type {import("./types.js").Fit} */ it) => it.weights_bytes + it.kv_bytes + it.working_bytes;

/** What the form holds, as the package takes it. */
export function request() {
  const { model, config, name, weights, ...flags } = fields(form);
  if (model === "config" && !config) throw new Error("the link's model is cut short; drop its file here again");
  return {
    model: model === "config" ? new Figures(name ?? "your model", config) : model,
    options: { ...flags, ...(weights === "own" ? {} : { weights }) },
  };
}

/** @param {import("./types.js").Fit} needs */
function refusal({ buffer_limit_bytes: limit, max_context: most }) {
  const remedy = most ? `Keep the context, the prompt and the generated tokens to ${most} in all.` : "Choose a smaller model.";
  return `This does not fit: it needs a buffer past this browser's limit of ${size(limit ?? 0)}. ${remedy}`;
}

/** @param {AbortSignal} signal */
async function showNeeds(signal) {
  try {
    const { model, options } = request();
    const own = model instanceof Figures ? model : { model };
    const sizes = await core.call("sizes", JSON.stringify({ ...options, ...own }));
    // With no adapter there is no limit to pass, but the sizes are still of use.
    const needs = await fit(model, { ...options, signal, memory: Number.MAX_SAFE_INTEGER });
    signal.throwIfAborted();
    element("sizes").textContent = sizes;
    element("needs").textContent =
      `It needs ${size(total(needs))} of GPU memory: ${size(needs.weights_bytes)} of weights, ${size(needs.kv_bytes)} of ` +
      `cache and ${size(needs.working_bytes)} to work in.${needs.not_modelled.map((what) => ` Not modelled: ${what}.`).join("")}`;
    warn("fit-trouble", needs.fits ? "" : refusal(needs));
    return needs;
  } catch (error) {
    if (signal.aborted) return undefined;
    element("sizes").textContent = element("needs").textContent = "";
    warn("fit-trouble", inOwnWords(form, messageOf(error)));
    return undefined;
  }
}

export function update() {
  stale.abort();
  stale = new AbortController();
  const own = /** @type {HTMLOptionElement} */ (form.querySelector("option[value=config]"));
  own.textContent = field("name").value || "your model";
  fitting = showNeeds(stale.signal);
}

/** Whether the model can run, and the visitor wants it to if it is large. */
export async function isAgreed() {
  const needs = await fitting;
  if (!needs?.fits) return false;
  const question =
    `This model needs ${size(total(needs))} of GPU memory, and a browser does not say how much there is. ` +
    "If your GPU has less, the browser or the whole computer may freeze. Run it?";
  return total(needs) <= ASK_PAST_BYTES || confirm(question);
}

/**
 * Puts the model of `files` in the form.
 * @param {File[]} files
 * @param {string} [folder] The name of their folder, which is the model's if its file is only called `config`.
 */
export async function useFiles(files, folder) {
  const { name, config } = await readModel(files);
  const values = { model: "config", config, name: name === "config" ? (folder ?? "") : name, weights: "own" };
  for (const [key, value] of Object.entries(values)) field(key).value = value;
  form.dispatchEvent(new Event("input"));
}

export function prepare() {
  [field("model").value, field("weights").value] = [FIRST.model, FIRST.weights];
  field("model").addEventListener("input", () => (field("config").value = field("name").value = ""));
  form.addEventListener("input", () => {
    warn("model-trouble", "");
    update();
  });
}
