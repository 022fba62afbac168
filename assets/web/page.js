// Wires the page to its workers. Measuring, checking and drawing are all the Rust core's.

import { CHOSEN, download, fetched, messageOf, remember, remembered, textOf } from "./files.js";
import { fields, followAddress, inOwnWords } from "./form.js";
import { Gpu } from "./gpu.js";
import { Remote } from "./remote.js";

/** @type {Record<import("./worker.js").Absence, string>} */
const ABSENCES = {
  insecure: "Browsers offer WebGPU only to secure pages. Open this one over https://, or from localhost.",
  "no-webgpu":
    "This browser has no WebGPU, or has it turned off. Use a current Chrome, Edge, Firefox or Safari; " +
    "on Linux it may need to be turned on in the browser's flags.",
  "no-adapter":
    "This browser has WebGPU, but offers no adapter. Turn on graphics acceleration in its settings, and update " +
    "the graphics driver. In Chrome, chrome://gpu says why; on Linux, try chrome://flags/#enable-unsafe-webgpu.",
};

/** The model that is offered first is small enough for a laptop's GPU. */
const FIRST_MODEL = "llama3.2-1b";

const LOST =
  "The browser lost the GPU during a row, as it does when a driver resets. The other rows stand. " +
  "Close other programs that use the GPU, and run again; if that fails, restart the browser.";

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const shapeForm = /** @type {HTMLFormElement} */ (element("shape"));
const modelForm = /** @type {HTMLFormElement} */ (element("model"));
const modelField = (/** @type {string} */ name) => /** @type {HTMLInputElement} */ (modelForm.elements.namedItem(name));
const progress = /** @type {HTMLProgressElement} */ (element("progress"));
const files = /** @type {HTMLInputElement} */ (element("files"));

/** The worker that holds the results, and draws them. */
const core = new Remote();
/** @type {Gpu} */
let gpu;
let running = false;
/** The row in progress. */
let current = "";
/** @type {Record<string, number>} How many rows of this run ended in each status. */
let tally = {};
/** @type {Record<string, string>} The HTML that each section has now. */
const drawn = {};

/** @param {Record<string, boolean>} buttons Whether each, by id, can be pressed. */
function enable(buttons) {
  for (const [id, enabled] of Object.entries(buttons)) element(id).toggleAttribute("disabled", !enabled);
}

/**
 * @param {string} id
 * @param {string} text Empty hides the notice.
 */
function warn(id, text) {
  element(id).textContent = text;
  element(id).hidden = !text;
}

/** @param {string} text */
function say(text) {
  element("status").textContent = text;
}

async function draw() {
  for (const [id, html] of Object.entries(JSON.parse(await core.call("sections")))) {
    // Drawing what has not changed would take the keyboard's focus away.
    if (html !== null && html !== drawn[id]) element(id).innerHTML = drawn[id] = html;
  }
  enable({ download: Boolean(drawn.results), clear: Boolean(drawn.results) });
}

/** Keeps the results for the next visit, and draws them. */
async function keep() {
  const isKept = remember(await core.call("record"));
  if (!isKept) warn("file-trouble", "The browser will not store the results. Download them before you leave the page.");
  await draw();
}

/** @param {import("./remote.js").RunEvent} event */
function onEvent({ started, phase, chosen, peaks, finished }) {
  if (started) {
    current = `${started.index + 1} of ${started.total}: ${started.label}`;
    progress.value = started.index / started.total;
    say(current);
  }
  if (phase) say(`${current}, ${phase}`);
  if (chosen) remember(chosen, CHOSEN);
  if (peaks) core.call("addPeaks", peaks.rows).then(keep);
  if (finished) {
    tally[finished.status] = (tally[finished.status] ?? 0) + 1;
    core.call("addRow", finished.row, finished.wgsl).then(keep);
  }
  if ((finished ?? peaks)?.reason?.includes("device was lost")) warn("trouble", LOST);
}

/**
 * A disabled button would lose the keyboard's focus, so those that start a run only say that they are.
 * @param {boolean} now
 */
function setRunning(now) {
  running = now;
  for (const button of document.querySelectorAll("[data-runs]")) button.ariaDisabled = String(now);
  if (!now && document.activeElement === element("stop")) element("run").focus({ preventScroll: true });
  enable({ stop: now });
}

/** @param {HTMLFormElement} [form] It gives the workload, in place of the default list. */
async function run(form) {
  if (running) return;
  const began = performance.now();
  [current, tally, progress.value] = ["The device's peaks", {}, 0];
  for (const id of ["trouble", "shape-trouble", "model-trouble"]) warn(id, "");
  setRunning(true);
  let ending = "The run did not finish.";
  try {
    say("Starting…");
    const whole = await gpu.run(form && JSON.stringify(fields(form)));
    const counts = Object.entries(tally).map(([status, count]) => `${count} ${status}`);
    const seconds = Math.ceil((performance.now() - began) / 1000);
    ending = `${whole ? "Finished in" : "Stopped after"} ${seconds} s: ${counts.join(", ") || "no rows"}.`;
    if (whole) progress.value = 1;
    if (Object.keys(tally).length) await keep();
    if (whole && form === modelForm) element("results").scrollIntoView({ block: "start" });
  } catch (error) {
    const notice = form ? `${form.id}-trouble` : "trouble";
    warn(notice, inOwnWords(form ?? shapeForm, messageOf(error)));
    element(notice).scrollIntoView({ block: "center" });
  }
  setRunning(false);
  say(ending);
}

/**
 * Puts a Hugging Face config in the model's form.
 * @param {string} name
 * @param {string} text
 */
async function useConfig(name, text) {
  try {
    modelField("config").value = await core.call("figures", name, text);
    modelField("model").value = "config";
    modelForm.dispatchEvent(new Event("input"));
    warn("model-trouble", "");
  } catch (error) {
    warn("model-trouble", messageOf(error));
  }
  element("run-model").focus();
}

/** @param {File[]} chosen */
async function open(chosen) {
  const troubles = [];
  for (const file of chosen) {
    try {
      const text = await textOf(file);
      if (text.includes('"model_type"')) return await useConfig(file.name, text);
      await core.call("openRecord", file.name, text);
    } catch (error) {
      troubles.push(messageOf(error));
    }
  }
  await draw();
  warn("file-trouble", troubles.join("\n"));
  element("choose").scrollIntoView();
}

/**
 * @param {string} title
 * @param {string} wgsl
 */
function view(title, wgsl) {
  element("viewer-title").textContent = title;
  element("wgsl").textContent = wgsl;
  element("copy").textContent = "Copy";
  /** @type {HTMLDialogElement} */ (element("viewer")).showModal();
  element("wgsl").scrollTo(0, 0);
}

function listen() {
  const onClick = (/** @type {string} */ id, /** @type {(data: DOMStringMap) => unknown} */ act) =>
    element(id).addEventListener("click", ({ target }) => act(/** @type {HTMLElement} */ (target).dataset));
  onClick("run", () => run());
  onClick("stop", () => gpu.stop());
  onClick("download", async () => download((await core.call("record")) ?? ""));
  onClick("clear", () => {
    element("run").focus();
    core.call("clear").then(keep);
  });
  onClick("choose", () => files.click());
  onClick("results", async ({ row }) => row && view("The WGSL that ran", await core.call("wgsl", Number(row))));
  onClick("beside", async ({ close }) => {
    if (close === undefined) return;
    element("choose").focus({ preventScroll: true });
    await core.call("closeRecord", close).then(draw);
  });
  onClick("show-shader", async () => {
    warn("shape-trouble", "");
    if (!shapeForm.reportValidity()) return;
    await core.call("shader", JSON.stringify(fields(shapeForm))).then(
      (wgsl) => view("WGSL to paste", wgsl),
      (error) => warn("shape-trouble", inOwnWords(shapeForm, messageOf(error))),
    );
  });
  onClick("copy", async () => {
    try {
      await navigator.clipboard.writeText(element("wgsl").textContent ?? "");
      element("copy").textContent = "Copied";
    } catch {
      getSelection()?.selectAllChildren(element("wgsl"));
    }
  });
  for (const form of [shapeForm, modelForm]) {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      run(form);
    });
  }
  modelField("model").addEventListener("input", () => (modelField("config").value = ""));
  files.addEventListener("change", () => {
    open([...(files.files ?? [])]);
    files.value = "";
  });
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") open([...event.dataTransfer.files]);
    });
  }
}

/** @param {string} why */
function doWithout(why) {
  element("identity").querySelector("h2")?.replaceChildren("None to be had");
  warn("trouble", why);
  say("Nothing can be measured here.");
}

async function fillForms() {
  const [query, models, formats] = [new URLSearchParams(location.search), await core.call("models"), await core.call("weightFormats")];
  for (const form of [shapeForm, modelForm]) {
    form.querySelector("[name=model]")?.append(...models.map((name) => new Option(name)));
    form.querySelector("[name=weights]")?.append(...formats.map((name) => new Option(name)));
    if (form === modelForm) [modelField("model").value, modelField("weights").value] = [FIRST_MODEL, formats[0]];
    const isForIt = (form === modelForm) === (query.get("op") === "model");
    const refused = followAddress(form, isForIt ? query : new URLSearchParams());
    if (refused.length) warn(`${form.id}-trouble`, `The link's ${refused.join(" and ")} is not valid here; check the form.`);
  }
}

/** Fetches the reference records. The page also runs without them. */
async function loadReferences() {
  try {
    const all = JSON.parse(new TextDecoder().decode(await fetched("references.json")));
    for (const { name, record } of all) await core.call("addReference", name, JSON.stringify(record));
  } catch (error) {
    warn("reference-trouble", `The reference results are missing: ${messageOf(error)}`);
  }
}

async function start() {
  say("Loading…");
  const wasm = await fetched("wgbench_bg.wasm");
  await core.call("load", wasm).catch((error) => {
    throw new Error(`wgbench_bg.wasm did not load: ${messageOf(error)}. Reload the page, or try a current browser.`);
  });
  await fillForms();
  gpu = new Gpu(wasm, onEvent, (info) => core.call("setDevice", info).then(draw));
  listen();
  enable({ choose: true, "show-shader": true });
  const [absence] = await Promise.all([gpu.connect(), loadReferences().then(draw)]);
  const earlier = remembered();
  if (earlier) await core.call("restore", earlier).catch((error) => warn("file-trouble", messageOf(error)));
  await draw();
  if (absence) return doWithout(`${ABSENCES[absence]} The reference results are below.`);
  enable({ run: true, "run-shape": true, "run-model": true });
  say("Ready. A run takes about a minute; keep this tab in view.");
  await gpu.probe();
}

start().catch((error) => doWithout(`The benchmark could not start. ${messageOf(error)}`));
