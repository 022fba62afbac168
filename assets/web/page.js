// Starts the page, and its runs. Measuring, checking and drawing are all the Rust core's.

import { adapter, measure } from "./api.js";
import { copyViewed, element, enable, forgetTroubles, onClick, say, view, warn } from "./dom.js";
import { chosen, dropped, sort } from "./files.js";
import { fields, followAddress, inOwnWords } from "./form.js";
import { connect, run } from "./gpu.js";
import * as modelForm from "./model-form.js";
import { messageOf } from "./remote.js";
import * as results from "./results.js";
import { newKey } from "./runs.js";

const READY = "Ready. The benchmark takes about a minute; keep this tab in view.";
const LOST =
  "The browser lost the GPU during a row, as it does when a driver resets. The other rows stand. " +
  "Close other programs that use the GPU, and run again; if that fails, restart the browser.";

const { core } = results;
const shapeForm = /** @type {HTMLFormElement} */ (element("shape"));
const progress = /** @type {HTMLProgressElement} */ (element("progress"));

/** @type {AbortController | undefined} It stops the run in progress. */
let running;
/** The status when nothing has run. */
let idle = READY;

/**
 * A disabled button would lose the keyboard's focus, so those that start a run only say that they are.
 * @param {AbortController | undefined} now
 */
function setRunning(now) {
  running = now;
  for (const button of document.querySelectorAll("[data-runs]")) button.ariaDisabled = String(Boolean(now));
  enable({ stop: Boolean(now) });
}

/** @param {import("./types.js").Row[]} rows */
function tally(rows) {
  const count = (/** @type {string} */ status) => `${rows.filter((row) => row.status === status).length} ${status}`;
  return [...new Set(rows.map((row) => row.status))].map(count).join(", ") || "no rows";
}

/**
 * @param {HTMLFormElement | undefined} form
 * @param {import("./gpu.js").Watch} watch
 * @returns {Promise<boolean>} Whether it ran.
 */
async function work(form, watch) {
  if (form !== modelForm.form) return Boolean(await run(form && fields(form), watch));
  if (!(await modelForm.isAgreed())) return false;
  const { model, options } = modelForm.request();
  return Boolean(await measure(model, { ...options, ...watch }));
}

/** @param {HTMLFormElement} [form] It gives the workload, in place of the default list. */
async function begin(form) {
  if (running) return;
  const [stop, key, began] = [new AbortController(), newKey(), performance.now()];
  /** @type {import("./types.js").Row[]} */
  let rows = [];
  /** @param {import("./types.js").Progress} progress */
  const onProgress = ({ index = 0, total, label, phase, json, finished }) => {
    progress.value = total ? index / total : 0;
    say(`${total ? `${index + 1} of ${total}: ${label}` : "The device"}, ${phase}`);
    if (!json) return;
    results.keep(key, json, finished);
    /** @type {import("./types.js").RunRecord} */
    const record = JSON.parse(json);
    rows = record.results;
    if ([...rows, ...(record.peaks ?? [])].some((row) => row.reason?.includes("device was lost"))) warn("trouble", LOST);
  };
  const summary = () => `${Math.ceil((performance.now() - began) / 1000)} s: ${tally(rows)}.`;
  forgetTroubles();
  setRunning(stop);
  say("Starting…");
  let [ending, sight] = ["The run did not finish.", "fit-trouble"];
  try {
    const hasRun = await work(form, { signal: stop.signal, onProgress });
    ending = hasRun ? `Finished in ${summary()}` : "Nothing was run.";
    progress.value = Number(hasRun);
    if (hasRun) sight = form === modelForm.form ? "answer" : "outcome";
  } catch (error) {
    if (stop.signal.aborted) ending = `Stopped after ${summary()}`;
    else warn((sight = form ? `${form.id}-trouble` : "trouble"), inOwnWords(form ?? shapeForm, messageOf(error)));
  }
  await results.draw();
  const wasOnStop = document.activeElement === element("stop");
  if (wasOnStop) element(form ? `run-${form.id}` : "run").focus();
  else element(sight).scrollIntoView({ block: sight === "outcome" ? "start" : "nearest" });
  setRunning(undefined);
  say(ending);
}

/** @param {{files: File[], folder?: string}[]} groups */
async function open(groups) {
  forgetTroubles();
  const sorted = await Promise.all(groups.map(async ({ files, folder }) => ({ folder, ...(await sort(files, folder)) })));
  const troubles = sorted.flatMap((it) => it.troubles);
  for (const { name, text } of sorted.flatMap((it) => it.records)) {
    await core.call("openRecord", name, text).catch((error) => troubles.push(messageOf(error)));
  }
  const modelTroubles = sorted.map((it) => it.modelTrouble).filter(Boolean);
  const [first, second] = sorted.filter((it) => it.model);
  if (second) modelTroubles.push("These are several models. Choose one at a time.");
  else if (first?.model) await modelForm.useFiles(first.model, first.folder).catch((error) => modelTroubles.push(messageOf(error)));
  await results.draw();
  // The page goes to the form if a model came, so that is where the other files' troubles are told.
  const isForModel = Boolean(first || modelTroubles.length);
  warn(isForModel ? "model-trouble" : "file-trouble", [...modelTroubles, ...troubles].join("\n"));
  element(isForModel ? "model" : "choose").scrollIntoView({ block: isForModel ? "nearest" : "start" });
  if (first) element("run-model").focus({ preventScroll: true });
}

function listenForFiles() {
  for (const [button, id] of [["choose", "files"], ["choose-model", "model-files"], ["choose-folder", "folder"]]) {
    const input = /** @type {HTMLInputElement} */ (element(id));
    onClick(button, () => input.click());
    input.addEventListener("change", () => open(chosen(input)));
    enable({ [button]: true });
  }
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type !== "drop") return;
      dropped(event.dataTransfer).then(open, (error) => warn("model-trouble", `The folder cannot be read: ${messageOf(error)}`));
    });
  }
}

function listen() {
  onClick("run", () => begin());
  onClick("stop", () => running?.abort());
  onClick("clear", async () => {
    element("run").focus();
    forgetTroubles();
    await results.clear();
    if (running) return;
    progress.value = 0;
    say(idle);
  });
  onClick("show-shader", async () => {
    forgetTroubles();
    if (!shapeForm.reportValidity()) return;
    await core.call("shader", JSON.stringify(fields(shapeForm))).then(
      (wgsl) => view("WGSL to paste", wgsl),
      (error) => warn("shape-trouble", inOwnWords(shapeForm, messageOf(error))),
    );
  });
  onClick("copy", copyViewed);
  for (const form of [shapeForm, modelForm.form]) {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      begin(form);
    });
  }
  enable({ "show-shader": true });
}

/** @returns {Promise<HTMLFormElement | undefined>} The form that the address is for, if it is for any. */
async function fillForms() {
  const [models, formats, mixes] = await Promise.all([core.call("models"), core.call("weightFormats"), core.call("weightMixes")]);
  const offer = (/** @type {string} */ where, /** @type {string[]} */ names) =>
    document.querySelectorAll(where).forEach((list) => list.append(...names.map((name) => new Option(name))));
  offer("select[name=model]", models);
  offer("#shape [name=weights], #formats", formats);
  offer("#mixes", mixes);
  modelForm.prepare();
  const query = new URLSearchParams(location.search);
  const linked = [...query].length ? (query.get("op") === "model" ? modelForm.form : shapeForm) : undefined;
  for (const form of [shapeForm, modelForm.form]) {
    const refused = followAddress(form, form === linked ? query : new URLSearchParams());
    if (refused.length) warn(`${form.id}-trouble`, `The link's ${refused.join(" and ")} is not valid here; check the form.`);
  }
  modelForm.update();
  return linked;
}

/**
 * @param {string} heading
 * @param {string} why
 */
function doWithout(heading, why) {
  element("identity").querySelector("h2")?.replaceChildren(heading);
  delete element("trouble").dataset.passing;
  warn("trouble", why);
  say((idle = "Nothing can be measured here."));
}

async function start() {
  say("Loading…");
  await core.load();
  const linked = await fillForms();
  [listen, listenForFiles, results.listen].forEach((part) => part());
  const found = await connect(core).catch((error) => (error.code ? new Error(error.message) : Promise.reject(error)));
  if (typeof found === "string") await core.call("setDevice", found);
  await results.draw();
  linked?.scrollIntoView({ block: "center" });
  results.loadReferences();
  if (found instanceof Error) return doWithout("None to be had", `${found.message} The reference results are below.`);
  enable({ run: true, "run-shape": true, "run-model": true });
  say(READY);
  // A run probes the adapter itself if this fails, and then reports why.
  await adapter().then((device) => core.call("setDevice", JSON.stringify(device)).then(results.draw), () => {});
}

start().catch((error) => doWithout("Not known, since the page did not load", `The benchmark could not start. ${messageOf(error)}`));
