// The npm package, installed in an empty folder and used in Chromium.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { extname, join, resolve } from "node:path";
import { after, test } from "node:test";

import { scratch, withGpu, withoutGpu } from "./chromium.js";
import { TYPES, serve, site, wgbench } from "./rig.js";

const inApp = { cwd: scratch, stdio: "pipe", encoding: "utf8" };
writeFileSync(join(scratch, "package.json"), '{"type": "module"}');
execFileSync("npm", ["install", "--offline", "--no-audit", "--no-fund", "--cache", join(scratch, "cache"), resolve(site, "wgbench.tgz")], inApp);
const example = readFileSync(join(scratch, "node_modules/wgbench/README.md"), "utf8").match(/```js\n(.*?)```/s)[1];
writeFileSync(join(scratch, "example.js"), example);
const imports = { wgbench: "/node_modules/wgbench/api.js" };
writeFileSync(join(scratch, "index.html"), `<!doctype html><script type="importmap">${JSON.stringify({ imports })}</script>`);

const GGUF = "tests/fixtures/models/smollm2-135m-q4_k_m.gguf";
const TINY = { model_type: "llama", hidden_size: 32, intermediate_size: 64, num_attention_heads: 2, num_hidden_layers: 1, vocab_size: 50 };

const server = await serve(({ url }, response) => {
  // This file never ends, so only a reader that stops after the header gets an answer.
  if (url === "/endless.gguf") return response.write(Buffer.concat([readFileSync(GGUF), Buffer.alloc(1 << 17)])) || true;
  if (!existsSync(join(scratch, url))) return false;
  return response.setHeader("content-type", TYPES[extname(url)]).end(readFileSync(join(scratch, url)));
});
after(() => server.close().closeAllConnections());

async function app(t, browser = withGpu) {
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(`http://127.0.0.1:${server.address().port}/index.html`);
  await page.evaluate(async () => void Object.assign(globalThis, { api: await import("wgbench") }));
  return page;
}

test("the README's example runs, and leaves no worker", async (t) => {
  const page = await app(t);
  const said = await page.evaluate(async (model) => (await import("/example.js")).howFast(model, { prompt: 0, generate: 2 }), TINY);
  assert.match(said, /^[\d.]+ tokens a second on .*swiftshader/i);
  await Promise.all(page.workers().map((worker) => new Promise((closed) => worker.once("close", closed))));
  assert.deepEqual(page.workers(), []);
});

test("its types are found, and hold a caller to them", () => {
  const source = 'import { fit } from "wgbench";\nconst bytes: number = (await fit("7b")).kv_bytes;\nawait fit("7b", { context: "long" });';
  writeFileSync(join(scratch, "typed.ts"), source);
  const flags = "--noEmit --strict --skipLibCheck --module nodenext --target es2022 typed.ts".split(" ");
  assert.throws(() => execFileSync(resolve("node_modules/.bin/tsc"), flags, inApp), ({ stdout }) => /^typed.ts\(3,[^\n]*\n$/.test(stdout));
});

test("`fit` of a URL or a Blob is the binary's, and needs an adapter only without `memory`", async (t) => {
  const page = await app(t, withoutGpu);
  const fits = await page.evaluate(async (bytes) => {
    const options = { context: 4096, kvType: "q8_0", memory: "1G" };
    return [await globalThis.api.fit("/endless.gguf", options), await globalThis.api.fit(new Blob([new Uint8Array(bytes)]), options)];
  }, [...readFileSync(GGUF)]);
  const expected = JSON.parse(wgbench("model", GGUF, ..."--context 4096 --kv-type q8_0 --fit --memory 1G --json".split(" ")));
  assert.deepEqual(fits, [expected, expected]);

  const refusal = (...args) => page.evaluate((args) => globalThis.api.fit(...args).catch((error) => error.code ?? error.message), args);
  assert.equal(await refusal("7b"), "no-adapter");
  assert.match(await refusal("/absent.gguf"), /cannot read absent.gguf: HTTP 404/);
  assert.match(await refusal(7), /A model is a preset's name/);
  assert.match(await refusal("7b", { memory: "much" }), /`memory` must be a size/);
  assert.match(await refusal("7b", { memory: "8G", contxt: 1 }), /unknown key `contxt`/);
});

test("`measure` refuses what does not fit, tells of its progress, and can be aborted", async (t) => {
  const page = await app(t);
  const [refusal, ending] = await page.evaluate(async (model) => {
    const { measure } = globalThis.api;
    const stop = new AbortController();
    const onProgress = ({ phase, label }) => phase === "compiling" && stop.abort(label);
    const refusal = await measure("7b", { memory: "1G" }).catch((error) => error.message);
    return [refusal, await measure(model, { signal: stop.signal, onProgress }).catch((reason) => reason)];
  }, TINY);
  assert.match(refusal, /this model needs .* can spare 1.00 GiB/);
  assert.match(ending, /^model .*prompt=512$/);
});
