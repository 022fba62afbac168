// Chromium, with its software adapter and without one, and what its tests do to the page.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";

import { chromium } from "playwright-core";

import { serve, site } from "./rig.js";

const server = await serve();
const executablePath = process.env.WGBENCH_CHROMIUM;
export const withGpu = await chromium.launch({ executablePath, args: ["--enable-unsafe-webgpu"] });
// The second name is this server too, but no secure origin.
const plainArgs = ["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP plain.test 127.0.0.1"];
export const withoutGpu = await chromium.launch({ executablePath, args: plainArgs });
export const scratch = mkdtempSync(join(tmpdir(), "wgbench-"));
after(async () => {
  await Promise.all([withGpu.close(), withoutGpu.close()]);
  server.close().closeAllConnections();
  rmSync(scratch, { recursive: true });
});

// The test fails if the page logs an error, or asks for anything outside its folder.
export async function visit(t, { browser = withGpu, host = "127.0.0.1", query = "", expected = /^$/, ...options } = {}) {
  const [context, faults] = [await browser.newContext(options), []];
  const [page, folder] = [await context.newPage(), `http://${host}:${server.address().port}/some/where/`];
  context.setDefaultTimeout(Number(process.env.WGBENCH_PATIENCE_MS ?? 300_000));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(folder) || faults.push(request.url()));
  t.after(async () => {
    if (t.passed === false) t.diagnostic((await page.locator("#status, .notice:visible, .needs").allInnerTexts()).join("\n"));
    await context.close();
    assert.deepEqual(faults.filter((fault) => !expected.test(fault)), []);
  });
  await page.goto(folder + query);
  await status(page, /Ready|Nothing can be measured/);
  return page;
}

export const shows = (page, part, hasText) => page.locator(part, { hasText }).waitFor();

export const status = (page, text) => shows(page, "#status", text);

export const isInView = (page, part) =>
  page.locator(part).evaluate((it) => it.getBoundingClientRect().bottom > 0 && it.getBoundingClientRect().top < innerHeight);

export async function download(page, button = page.locator("#download")) {
  const [file] = await Promise.all([page.waitForEvent("download"), button.click()]);
  const path = join(scratch, file.suggestedFilename());
  await file.saveAs(path);
  const text = readFileSync(path, "utf8");
  return { path, text, record: JSON.parse(text) };
}

// Drops files, each given as its name and then its text.
export function drop(page, ...namesAndTexts) {
  return page.evaluate((all) => {
    const dataTransfer = new DataTransfer();
    for (let at = 0; at < all.length; at += 2) dataTransfer.items.add(new File([all[at + 1]], all[at]));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
  }, namesAndTexts);
}

// Each worker that starts from now on runs `patch` first.
export function patchWorkers(page, patch) {
  const body = `(${patch})();\n${readFileSync(join(site, "worker.js"), "utf8")}`;
  return page.route("**/worker.js", (route) => route.fulfill({ contentType: "text/javascript", body }));
}
