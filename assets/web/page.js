// Wires the page to the worker. Measuring, checking and drawing are all the Rust core's.

import { fields, followAddress } from "./form.js";
import { Remote } from "./remote.js";

/** A record of every suite is under a megabyte. */
const MAX_FILE_BYTES = 32 << 20;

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

const LOST =
  "The browser lost the GPU during a row, as it does when a driver resets. The other rows stand. " +
  "Close other programs that use the GPU, and run again; if that fails, restart the browser.";

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const form = /** @type {HTMLFormElement} */ (element("shape"));
const progress = /** @type {HTMLProgressElement} */ (element("progress"));
const files = /** @type {HTMLInputElement} */ (element("files"));
const core = new Remote(onEvent);

/** The row in progress. */
let current = "";
/** @type {Record<string, number>} How many rows of this run ended in each status. */
let tally = {};
/** @type {Record<string, string>} The HTML that each section has now. */
const drawn = {};
/** @type {Promise<boolean> | undefined} */
let probing;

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

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} text */
function say(text) {
  element("status").textContent = text;
}

async function draw() {
  for (const [id, html] of Object.entries(JSON.parse(await core.call("sections")))) {
    // Drawing what has not changed would take the keyboard's focus away.
    if (html !== null && html !== drawn[id]) element(id).innerHTML = drawn[id] = html;
  }
  enable({ download: "results" in drawn });
}

/** @param {import("./remote.js").RunEvent} event */
function onEvent({ started, phase, peaks, finished }) {
  if (started) {
    current = `${started.index + 1} of ${started.total}: ${started.label}`;
    progress.value = started.index / started.total;
    say(current);
  }
  if (phase) say(`${current}, ${phase}`);
  if (finished) tally[finished.status] = (tally[finished.status] ?? 0) + 1;
  const measured = finished ?? peaks;
  if (measured?.reason?.includes("device was lost")) warn("trouble", LOST);
  if (measured) draw();
}

/**
 * Observes subgroups and compute units, once. A run waits for it.
 * @returns {Promise<boolean>} Whether it came to its end, and was not stopped.
 */
function probe() {
  return (probing ??= core.call("probe").then(async (whole) => {
    if (!whole) probing = undefined;
    await draw();
    return whole;
  }));
}

/**
 * @param {string} button The one that was pressed.
 * @param {string} notice Where to say what went wrong.
 * @param {string} [shape] The fields of one workload, in place of the quick list.
 */
async function run(button, notice, shape) {
  const began = performance.now();
  [current, tally, progress.value] = ["The device's peaks", {}, 0];
  for (const id of ["trouble", "shape-trouble"]) warn(id, "");
  enable({ run: false, "run-shape": false, stop: true });
  element("stop").focus();
  let ending = "The run did not finish.";
  try {
    say("Starting…");
    const whole = (await probe()) && (await core.call("run", shape));
    const counts = Object.entries(tally).map(([status, count]) => `${count} ${status}`);
    const seconds = Math.ceil((performance.now() - began) / 1000);
    ending = `${whole ? "Finished in" : "Stopped after"} ${seconds} s: ${counts.join(", ") || "no rows"}.`;
    if (whole) progress.value = 1;
    await draw();
  } catch (error) {
    warn(notice, messageOf(error));
    element(notice).scrollIntoView({ block: "center" });
  }
  const hadFocus = document.activeElement === element("stop");
  enable({ run: true, "run-shape": true, stop: false });
  if (hadFocus) element(button).focus({ preventScroll: true });
  say(ending);
}

async function download() {
  const text = (await core.call("record")) ?? "";
  const { device, timestamp } = JSON.parse(text);
  const link = document.createElement("a");
  link.download = `${device.name} ${timestamp}`.toLowerCase().replace(/[^a-z0-9]+/g, "-") + ".json";
  link.href = URL.createObjectURL(new Blob([text, "\n"], { type: "application/json" }));
  link.click();
}

/** @param {File[]} chosen */
async function openRecords(chosen) {
  const troubles = [];
  for (const file of chosen) {
    try {
      if (file.size > MAX_FILE_BYTES) throw new Error(`${file.name} is too large to be a wgbench record.`);
      await core.call("openRecord", file.name, await textOf(file));
    } catch (error) {
      troubles.push(messageOf(error));
    }
  }
  await draw();
  warn("file-trouble", troubles.join("\n"));
  element("choose").scrollIntoView();
}

/**
 * Windows PowerShell's `>` writes UTF-16.
 * @param {File} file
 */
async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return new TextDecoder({ 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8").decode(bytes);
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
  const shape = () => JSON.stringify(fields(form));
  const onClick = (/** @type {string} */ id, /** @type {(event: MouseEvent) => unknown} */ act) =>
    element(id).addEventListener("click", act);
  onClick("run", () => run("run", "trouble"));
  onClick("stop", () => core.call("stop"));
  onClick("download", download);
  onClick("choose", () => files.click());
  onClick("results", async ({ target }) => {
    const row = /** @type {HTMLElement} */ (target).dataset.row;
    if (row) view("The WGSL that ran", await core.call("wgsl", Number(row)));
  });
  onClick("show-shader", async () => {
    warn("shape-trouble", "");
    if (!form.reportValidity()) return;
    await core.call("shader", shape()).then(
      (wgsl) => view("WGSL to paste", wgsl),
      (error) => warn("shape-trouble", messageOf(error)),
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
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    run("run-shape", "shape-trouble", shape());
  });
  files.addEventListener("change", () => {
    openRecords([...(files.files ?? [])]);
    files.value = "";
  });
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") openRecords([...event.dataTransfer.files]);
    });
  }
  const tellHidden = () => core.call("setHidden", document.hidden);
  document.addEventListener("visibilitychange", tellHidden);
  tellHidden();
}

/** @param {string} why */
function doWithout(why) {
  element("identity").querySelector("h2")?.replaceChildren("None to be had");
  warn("trouble", why);
  say("Nothing can be measured here.");
}

async function start() {
  say("Loading…");
  const models = await core.call("load");
  form.querySelector("[name=model]")?.append(...models.map((name) => new Option(name)));
  const refused = followAddress(form);
  if (refused.length) warn("shape-trouble", `The link's ${refused.join(" and ")} is not valid here; check the form.`);
  listen();
  enable({ choose: true, "show-shader": true });
  await draw();
  const absence = await core.call("connect");
  if (absence) return doWithout(`${ABSENCES[absence]} The reference results are below.`);
  await draw();
  enable({ run: true, "run-shape": true });
  say("Ready. A run takes about 30 s; keep this tab in view.");
  await probe();
}

start().catch((error) => doWithout(`The benchmark could not start: ${messageOf(error)}. Try a current browser.`));
