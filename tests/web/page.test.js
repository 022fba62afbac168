// The page in Chromium, on its software adapter, served from a sub-path.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { download, drop, isInView, patchWorkers, status, visit, withoutGpu } from "./chromium.js";
import { wgbench } from "./rig.js";

test("it describes the adapter, runs to the end, and its record goes into `wgbench compare`", async (t) => {
  const page = await visit(t, { viewport: { width: 360, height: 740 } });
  await page.locator("#identity", { hasText: "subgroup observed 4" }).waitFor();
  assert.match(await page.innerText("#identity"), /swiftshader.*subgroup range.*software adapter, not a GPU/is);

  // The second Enter finds the same button, and does nothing.
  for (const key of ["Tab", "Enter", "Enter"]) await page.keyboard.press(key);
  await page.locator("#results [data-status=ok]").first().waitFor();
  assert.equal(await page.evaluate(() => document.activeElement.id), "run");
  assert.ok(await page.isEnabled("#stop"), "the first row shows while the run goes on");
  await page.locator("#results [data-row='0']").focus();
  assert.ok((await isInView(page, "#stop")) && (await isInView(page, "#progress")));
  await status(page, /Finished/);
  assert.equal(await page.evaluate(() => document.activeElement.dataset.row), "0", "the focus outlasts each redrawing");
  const { path, record } = await download(page);
  const ran = [...record.results, ...record.peaks].filter((row) => row.status !== "skipped");
  assert.deepEqual(ran.filter((row) => row.status !== "ok" || !row.portable), []);
  assert.equal(await page.locator("#results [data-status=ok]").count(), ran.length);
  assert.ok(ran.some((row) => row.id === "peak/f32/kind=fma") && ran.some((row) => row.peak_share > 0));
  for (const kind of ["gemm/f32", "attention/", "q4_0"]) assert.ok(ran.some((row) => row.id.includes(kind)), kind);
  assert.equal(record.device.kind, "software");
  await page.click("#limits summary");
  assert.match(await page.innerText("#details"), /maxComputeWorkgroupStorageSize\s+\S+ KiB\s+16.0 KiB/);
  const top = async (part) => (await page.locator(part).boundingBox()).y;
  assert.ok((await top("#limits")) < (await top("#results")), "the limits come before the results");
  const cut = (cells) => cells.filter((it) => it.getBoundingClientRect().right > innerWidth).map((it) => it.outerHTML);
  assert.deepEqual(await page.$$eval("td", cut), []);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it fits a phone");
  const figures = await page.locator("#results td.figure").allTextContents();
  assert.deepEqual(figures.filter((text) => !/^([\d.e-]+(%|×|× slower)?)?$/.test(text)), [], "units are in the titles");
  assert.ok(figures.some((text) => text.endsWith("× slower")));
  assert.match(await page.innerText("#results"), /f16 is stored two to a word/);

  const listed = wgbench("run", "quick", "--list").match(/(gemm|attention)\/\S+/g);
  const ours = record.results;
  assert.deepEqual(ours.map((row) => row.id).filter((id) => listed.includes(id)), listed);
  assert.ok(ours.some((row) => row.id.includes("m=384")), "a software adapter gets sizes with which to use its budget");
  assert.deepEqual(ours.filter((row) => row.status === "skipped" && !/time/.test(row.reason)), []);
  assert.match(wgbench("compare", path, path), /gemm f32 256³/);
});

test("a shared shape runs, shows the WGSL that ran, and keeps the address up to date", async (t) => {
  const page = await visit(t, { query: "?op=attention&dtype=f16&heads=2&seq=33&head_dim=16&causal=true" });
  await page.fill("[name=kv_heads]", "1");
  await page.waitForURL(/\?op=attention&dtype=f16&heads=2&kv_heads=1&seq=33&head_dim=16&causal=true$/);
  await page.click("#run-shape");
  await status(page, /Finished.*1 ok/);
  const [row] = (await download(page)).record.results;
  const flags = "--dtype f16 --heads 2 --kv-heads 1 --seq 33 --head-dim 16 --causal --web".split(" ");
  assert.ok(wgbench("shader", "attention", ...flags).startsWith(`// ${row.id}, `));
  assert.ok(row.warnings.every((warning) => warning.code !== "hidden_tab"));

  await page.click("#results [data-row]");
  await page.locator("#viewer[open]").waitFor();
  assert.equal(createHash("sha256").update(await page.textContent("#wgsl")).digest("hex").slice(0, 16), row.shader_hash);
  await page.keyboard.press("Escape");

  await page.fill("[name=kv_heads]", "3");
  await page.click("#run-shape");
  await page.locator("#shape-trouble", { hasText: /“KV heads”/ }).waitFor();
  assert.doesNotMatch(await page.innerText("#shape-trouble"), /kv_heads|`/);
  await page.selectOption("#shape [name=op]", "ffn");
  assert.ok(await page.isHidden("#show-shader"));

  await page.goto(page.url().replace(/\?.*/, "?op=attention&causal=false"));
  await status(page, /Ready/);
  assert.ok(await page.isHidden("#shape-trouble"));
  assert.deepEqual((await download(page)).record.results, [row], "the results outlast a reload");
  await page.click("#clear");
  await page.locator("#download:disabled").waitFor();
  await status(page, /Ready/);
  await page.reload();
  await status(page, /Ready/);
  assert.ok(await page.isDisabled("#download"));
});

test("a run that will not stop is ended, while the page goes on answering and loses nothing", async (t) => {
  const page = await visit(t, { query: "?m=16&n=16&k=16" });
  await page.click("#run-shape");
  await status(page, /Finished.*1 ok/);
  // From here on a worker that compiles for M = 17 hears nothing, as when it plans an enormous row.
  await patchWorkers(page, () => {
    const { createShaderModule } = GPUDevice.prototype;
    GPUDevice.prototype.createShaderModule = function (descriptor) {
      while (/const M\b.*= 17u/.test(descriptor.code));
      return createShaderModule.call(this, descriptor);
    };
  });
  await page.fill("[name=m]", "17");
  await page.click("#run-shape");
  await status(page, /compiling/);
  assert.equal((await download(page)).record.results.length, 1);
  await page.click("#stop");
  await status(page, /Stopped/);
  await page.fill("[name=m]", "18");
  await page.click("#run-shape");
  await status(page, /Finished.*1 ok/);
  assert.match(await page.innerText("#runs"), /m=18.*m=16/s);
});

test("a file that does not arrive is named, and the page runs without its references", async (t) => {
  const page = await visit(t, { query: "?m=8&n=8&k=8", expected: /Failed to load resource/ });
  await page.route("**/references.json", (route) => route.fulfill({ status: 404 }));
  await page.reload();
  await page.click("#run-shape");
  await status(page, /Finished.*1 ok/);
  assert.match(await page.innerText("#reference-trouble"), /references.json could not be downloaded \(HTTP 404\)/);
  await page.route("**/*.wasm", (route) => route.abort());
  await page.reload();
  await page.locator("#trouble", { hasText: /wgbench_bg.wasm could not be downloaded/ }).waitFor();
  assert.doesNotMatch(await page.innerText("#trouble"), /browser/);
  assert.match(await page.innerText("#identity"), /the page did not load/);

  await page.unroute("**/*.wasm");
  await page.route("**/worker.js", (route) => route.fulfill({ status: 404 }));
  await page.reload();
  await page.locator("#trouble", { hasText: /worker.js did not load/ }).waitFor();
  assert.doesNotMatch(await page.innerText("#trouble"), /wasm/);

  await page.unroute("**/worker.js");
  await page.route("**/references.json", () => {});
  await page.reload();
  await status(page, /Ready/);
  assert.ok(await page.isHidden("#reference-trouble"), "it is ready before it gives up on the references");
});

test("a run can be stopped, and a row run in a hidden tab is marked", async (t) => {
  const page = await visit(t, { query: "?m=32&n=32&k=32&dtype=f64" });
  assert.match(await page.innerText("#shape-trouble"), /dtype=f64 is not valid/);
  await page.click("#run");
  await status(page, /\d of/);
  await page.click("#stop");
  await status(page, /Stopped/);

  // A headless browser never hides a tab.
  await page.evaluate(() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  await page.click("#run-shape");
  await status(page, /Finished.*1 ok/);
  assert.match(await page.innerText("#results"), /the tab was hidden/);
});

test("a lost device is explained, and the next run gets a new one", async (t) => {
  const page = await visit(t, { query: "?m=32&n=32&k=32" });
  await patchWorkers(page, () => {
    const { createComputePipelineAsync } = GPUDevice.prototype;
    GPUDevice.prototype.createComputePipelineAsync = function (descriptor) {
      if (descriptor.label.startsWith("gemm")) {
        GPUDevice.prototype.createComputePipelineAsync = createComputePipelineAsync;
        this.destroy();
      }
      return createComputePipelineAsync.call(this, descriptor);
    };
  });
  await page.click("#run-shape");
  await status(page, /Finished.*1 failed/);
  assert.match(await page.innerText("#trouble"), /lost the GPU/);
  assert.doesNotMatch(await page.innerText("#results table"), /FLOPS/);
  await page.unroute("**/worker.js");
  await page.click("#run-shape");
  await status(page, /Finished.*1 ok/);
});

test("a pipeline that the browser refuses fails its row, with the browser's reason", async (t) => {
  const page = await visit(t, { query: "?m=32&n=32&k=32" });
  await patchWorkers(page, () => {
    const { createComputePipelineAsync } = GPUDevice.prototype;
    GPUDevice.prototype.createComputePipelineAsync = function (descriptor) {
      if (descriptor.label.startsWith("gemm")) descriptor.compute.entryPoint = "absent";
      return createComputePipelineAsync.call(this, descriptor);
    };
  });
  await page.click("#run-shape");
  await status(page, /Finished.*1 failed/);
  assert.match(await page.innerText("#results"), /entry point.*absent/i);
});

test("with no adapter it says what to do, shows the references, and takes dropped records", async (t) => {
  const page = await visit(t, { browser: withoutGpu });
  assert.match(await page.innerText("#trouble"), /offers no adapter.*graphics acceleration/);
  assert.ok(await page.isDisabled("#run"));
  assert.match(await page.locator("#beside .legend").first().innerText(), /NVIDIA H[12]00/);

  const text = readFileSync("tests/fixtures/record-format-1.json", "utf8");
  for (const [name, bad, why] of [
    ["cut.json", text.slice(0, 500), /cut.json: not a whole wgbench record/],
    ["other.json", "{}", /other.json: not a wgbench record/],
    ["later.json", '{"format": 99}', /later.json: .*upgrade/],
  ]) {
    await drop(page, name, bad);
    await page.locator("#file-trouble", { hasText: why }).waitFor();
  }
  const record = JSON.parse(text);
  record.device.name = "<i>Mine</i>";
  await drop(page, "mine.json", JSON.stringify(record));
  await page.locator(".opened h2", { hasText: "<i>Mine</i>" }).waitFor();
  await page.locator("#file-trouble").waitFor({ state: "hidden" });

  await drop(page, "mine.json", JSON.stringify({ ...record, timestamp: "2030-01-01T00:00:00Z" }));
  await page.locator("#beside th", { hasText: "<i>Mine</i> · mine.json (2)" }).waitFor();
  await page.getByLabel("Remove mine.json", { exact: true }).click();
  await page.locator(".opened").nth(1).waitFor({ state: "detached" });
  assert.equal(await page.evaluate(() => document.activeElement.ariaLabel), "Remove mine.json (2)");
  assert.ok(await isInView(page, ":focus"));
  assert.match(await page.innerText(".opened h2"), /mine.json \(2\)/);
});

test("an insecure origin is explained", async (t) => {
  const page = await visit(t, { browser: withoutGpu, host: "plain.test" });
  assert.match(await page.innerText("#trouble"), /only to secure pages/);
  await page.locator("#beside", { hasText: "TFLOPS" }).waitFor();
});

test("so is a browser without WebGPU", async (t) => {
  const page = await visit(t, { browser: withoutGpu });
  await patchWorkers(page, () => delete globalThis.WorkerNavigator.prototype.gpu);
  await page.reload();
  await page.locator("#trouble", { hasText: /has no WebGPU/ }).waitFor();
  await page.locator("#beside", { hasText: "TFLOPS" }).waitFor();
});
