// Shows one of the visitor's runs, lists the others, and draws the records that stand beside it.

import { element, enable, onClick, redraw, view, warn } from "./dom.js";
import { download } from "./files.js";
import { Remote, fetched, messageOf } from "./remote.js";
import * as runs from "./runs.js";

/** The references are a few hundred kilobytes. */
const REFERENCES_PATIENCE_MS = 30_000;

const NOT_KEPT = "// The shaders of an earlier visit are not kept. Run the row again to see them.";
const FULL =
  "The browser's storage is full or turned off, so some results will be gone when you leave the page. " +
  "Download them, or remove earlier runs to make room.";

/** The worker that draws. It never waits for the GPU, so it always answers. */
export const core = new Remote();

/** @type {string | undefined} The key of the run that is shown. */
let shown;
/** @type {Map<string, string>} The WGSL of this visit's rows, under their run's key and their number. */
const shaders = new Map();
/** @type {Promise<void>} */
let drawing = Promise.resolve();
let isWaiting = false;

function list() {
  const items = runs.keys().map((key) => {
    const [item, { line }] = [document.createElement("li"), runs.describe(key)];
    item.append(Object.assign(document.createElement("span"), { textContent: line }));
    item.ariaCurrent = String(key === shown);
    for (const act of ["Show", "Download", "Remove"]) {
      const button = Object.assign(document.createElement("button"), { className: "link", textContent: act });
      Object.assign(button.dataset, { act, key });
      item.append(button);
    }
    return item.outerHTML;
  });
  return items.length ? `<h2>Your runs</h2><ul class="card">${items.join("")}</ul>` : "";
}

async function drawNow() {
  isWaiting = false;
  if (!shown || !runs.textOf(shown)) [shown] = runs.keys();
  const unreadable = await core.call("show", shown && runs.textOf(shown)).then(
    () => "",
    (error) => `This run cannot be shown: it is ${messageOf(error)}. It is still stored, and can be downloaded.`,
  );
  for (const [id, html] of Object.entries(JSON.parse(await core.call("sections")))) {
    if (html !== null) redraw(id, html, id === "beside" ? "choose" : "run");
  }
  redraw("runs", list(), "choose");
  warn("store-trouble", runs.areAllStored() ? unreadable : FULL);
  enable({ download: Boolean(shown), clear: Boolean(shown) });
}

/** Brings every section up to date. Requests that come during one drawing share the next. */
export function draw() {
  if (!isWaiting) drawing = drawing.then(drawNow).catch((error) => warn("store-trouble", messageOf(error)));
  isWaiting = true;
  return drawing;
}

/**
 * Stores a run's record so far, and shows it.
 * @param {string} key
 * @param {string} record
 * @param {import("./types.js").Progress["finished"]} finished
 */
export function keep(key, record, finished) {
  runs.keep((shown = key), record);
  if (finished) shaders.set(`${key} ${finished.row}`, finished.wgsl);
  draw();
}

export function clear() {
  runs.keys().forEach(runs.remove);
  return draw();
}

/** The page does not wait for the reference records, and also runs without them. */
export async function loadReferences() {
  try {
    const url = new URL("references.json", import.meta.url);
    const bytes = await fetched("references.json", url, AbortSignal.timeout(REFERENCES_PATIENCE_MS));
    for (const { name, record } of JSON.parse(new TextDecoder().decode(bytes))) {
      await core.call("addReference", name, JSON.stringify(record));
    }
  } catch (error) {
    warn("reference-trouble", `The reference results are missing: ${messageOf(error)}`);
  }
  await draw();
}

export function listen() {
  const save = (/** @type {string} */ key) => download(runs.describe(key).name, runs.textOf(key) ?? "");
  onClick("download", () => shown && save(shown));
  onClick("results", ({ row }) => row && view("The WGSL that ran", shaders.get(`${shown} ${row}`) ?? NOT_KEPT));
  onClick("beside", ({ close }) => close !== undefined && core.call("closeRecord", close).then(draw));
  onClick("runs", async ({ act, key }) => {
    if (!key) return;
    if (act === "Download") return save(key);
    if (act === "Remove") runs.remove(key);
    else shown = key;
    await draw();
    element(act === "Show" ? "outcome" : "runs").scrollIntoView({ block: "nearest" });
    if (act === "Remove") document.activeElement?.scrollIntoView({ block: "nearest" });
  });
  // Another tab has changed the runs.
  addEventListener("storage", draw);
}
