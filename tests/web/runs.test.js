// What the page stores, and how it sets records beside one another.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { download, drop, isInView, shows, status, visit, withoutGpu } from "./chromium.js";

// The first release's page left this text under this key.
const [OLD_KEY, OLD] = ["wgbench /some/where/", readFileSync("tests/fixtures/released/page-storage.json", "utf8").trim()];

async function store(page, key, text) {
  await page.evaluate(([key, text]) => localStorage.setItem(key, text), [key, text]);
  await page.reload();
  await status(page, /Ready|Nothing can be measured/);
}

async function runShape(page, m) {
  await page.fill("[name=m]", m);
  await page.click("#run-shape");
  await shows(page, "#runs", `m=${m},`);
  await status(page, /Finished.*1 ok/);
}

const button = (page, act, run) => page.locator("#runs li").nth(run).getByRole("button", { name: act });

test("no run, tab or release loses another's results, and each run has its own date and peaks", async (t) => {
  const page = await visit(t, { query: "?m=8&n=8&k=8" });
  await store(page, OLD_KEY, OLD);
  const old = JSON.parse(OLD);
  const measured = [...old.results, ...old.peaks].filter((row) => row.status === "ok");
  assert.equal(await page.locator("#results [data-status=ok]").count(), measured.length);
  const other = await page.context().newPage();
  await other.goto(page.url());
  const began = Math.floor(Date.now() / 1000) * 1000;
  await runShape(page, "9");
  assert.ok(await isInView(page, "#results"));
  await runShape(other, "10");
  await shows(page, "#runs", /m=10,.*m=9,/);

  const [second, first] = [(await download(page, button(page, "Download", 0))).record, (await download(page, button(page, "Download", 1))).record];
  assert.deepEqual([first, second].map((it) => it.results.map((row) => row.shape.m)), [[9], [10]]);
  assert.ok(began <= Date.parse(first.timestamp) && first.timestamp <= second.timestamp);
  assert.deepEqual([first.peaks, first.results[0].peak_share], [undefined, undefined], "it has nothing of the old run's peaks");
  assert.equal((await download(page, button(page, "Download", 2))).text.trim(), OLD);
  await button(page, "Show", 2).click();
  await shows(page, "#results", `Run at ${old.timestamp}`);

  await page.evaluate(() => {
    // This takes all the room that is left, to the last character.
    for (let size = 1 << 23; size; size >>= 1) {
      try {
        localStorage.other = (localStorage.other ?? "") + "x".repeat(size);
      } catch {
        continue;
      }
    }
  });
  await runShape(page, "11");
  assert.match(await page.innerText("#store-trouble"), /storage is full/);
  assert.ok(await isInView(page, "#store-trouble"));
  assert.equal((await download(page)).record.results[0].shape.m, 11);
  await button(page, "Remove", 3).click();
  await page.locator("#store-trouble").waitFor({ state: "hidden" });
  assert.ok(await isInView(page, "#runs :focus"));
});

test("a stored record of a later release is kept, and can be downloaded", async (t) => {
  const page = await visit(t, { browser: withoutGpu });
  await store(page, OLD_KEY, '{"format": 99}');
  assert.match(await page.innerText("#store-trouble"), /format 99.*still stored/);
  assert.deepEqual((await download(page)).record, { format: 99 });
});

test("a dropped record gets ratios and marks, and another setting gets a line of its own", async (t) => {
  const page = await visit(t, { browser: withoutGpu });
  await store(page, OLD_KEY, OLD);
  const old = JSON.parse(OLD);
  const row = old.results.find((it) => it.id === "gemm/f32/m=256,n=256,k=256");
  const changes = { same: {}, hot: { cache: "hot" }, wide: { input_range: 100 }, naive: { kernel: "naive", named: true } };
  const file = ([name, change]) => [name, JSON.stringify({ ...old, peaks: [], results: [{ ...row, tflops: 2 * row.tflops, ...change }] })];
  await drop(page, ...Object.entries(changes).flatMap(file));
  await page.locator(".opened").nth(3).waitFor();

  const cells = (line) => line.locator("td[data-name*=' · ']").evaluateAll((all) => all.map((it) => `${it.dataset.name.split(" · ")[1]}: ${it.textContent}`));
  assert.deepEqual(await cells(page.locator(`#results [data-id="${row.id}"]`)), ["naive: 0.50× (named kernel)", "same: 0.50×"]);
  const line = async (name) => {
    const found = page.locator("#beside > .scroll tr", { has: page.getByText(name, { exact: true }) });
    return (await cells(found)).filter((text) => !text.endsWith("–")).map((text) => text.replace(/, \w+: \S+/, ""));
  };
  assert.deepEqual(await line("gemm f32 256³"), ["naive (named kernel)", "same"]);
  assert.deepEqual([await line("gemm f32 256³ (hot cache)"), await line("gemm f32 256³ (inputs ±100)")], [["hot"], ["wide"]]);
  const titles = await page.locator("#beside > .scroll th.figure").allTextContents();
  assert.equal(new Set(titles.map((title) => title.split(", ").at(-1))).size, 1, "all columns have one unit");
});
