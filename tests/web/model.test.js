// The page's form for a whole model: files, links, memory, and the answer.

import assert from "node:assert/strict";
import { copyFileSync, readFileSync, readdirSync, truncateSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";

import { download, drop, isInView, scratch, shows, status, visit, withoutGpu } from "./chromium.js";
import { wgbench } from "./rig.js";

const MODELS = "tests/fixtures/models";
const SIZES = { hidden_size: 128, intermediate_size: 128, num_attention_heads: 2, num_hidden_layers: 1, vocab_size: 50 };
const config = (more) => JSON.stringify({ model_type: "llama", ...SIZES, ...more });

test("a dropped config gives the answer beside its form, in the format that was chosen, and a link that holds it", async (t) => {
  const page = await visit(t);
  await shows(page, "#sizes", "llama3.2-1b: layers 16, width 2,048, heads 32, vocabulary 128,256, weights q4_0");
  await drop(page, "config.json", '{"model_type": "mamba"}');
  await shows(page, "#model-trouble", /config.json:1: .*mamba/);
  await drop(page, "<i>gptq.json", config({ quantization_config: { quant_method: "gptq", bits: 4, group_size: 128 } }));
  await shows(page, "#sizes", /^<i>gptq: .*weights int4/);
  assert.ok(await page.isHidden("#model-trouble"));
  await page.selectOption("#model [name=weights]", { label: "16-bit" });
  await page.fill("[name=prompt]", "3");
  await page.fill("[name=generate]", "2");
  await page.fill("[name=context]", "5");

  await page.reload();
  await page.click("#run-model");
  await status(page, /Finished.*2 ok/);
  const { results } = (await download(page)).record;
  assert.ok(results.every((row) => row.tokens_per_s > 0 && /^model\/f16\/.*context=5.*hidden=128/.test(row.id)));
  assert.deepEqual(results.filter((row) => /weights=|mix=/.test(row.id)), []);
  assert.match(await page.innerText("#answer"), /^<i>gptq.*s to the first token.*\d tokens\/s.*B of memory.*own kernels.*wllama/s);
  const [form, answer] = [await page.locator("#model").boundingBox(), await page.locator("#answer").boundingBox()];
  assert.ok(form.y === answer.y && answer.x >= form.x + form.width, "the answer stands beside its form");
});

test("a GGUF file of any size, its parts and a folder give the binary's sizes", async (t) => {
  const page = await visit(t, { browser: withoutGpu });
  const isAsInBinary = async (path, sizes) => {
    await shows(page, "#sizes", sizes);
    const fit = JSON.parse(wgbench("model", path, "--dtype", "f16", "--fit", "--memory", "8G", "--json"));
    assert.ok((await page.innerText("#needs")).includes(` ${Number((fit.weights_bytes / 2 ** 20).toPrecision(3))} MiB of weights`));
  };
  // The file is sparse, and far larger than a worker's memory.
  const large = join(scratch, "large.gguf");
  copyFileSync(`${MODELS}/smollm2-135m-q4_k_m.gguf`, large);
  truncateSync(large, 20 * 2 ** 30);
  await page.setInputFiles("#model-files", large);
  await isAsInBinary(large, /^large: layers 30, width 576/);
  await page.setInputFiles("#model-files", readdirSync(`${MODELS}/split`).reverse().map((name) => `${MODELS}/split/${name}`));
  await isAsInBinary(`${MODELS}/split`, /^smollm2: /);
  await page.setInputFiles("#folder", `${MODELS}/gptq-folder`);
  await isAsInBinary(`${MODELS}/gptq-folder`, /^gptq-folder: .*weights int4/);
  // Only the browser itself can make up the drop of a folder.
  const [devtools, data] = [await page.context().newCDPSession(page), { items: [], files: [resolve(MODELS, "split")], dragOperationsMask: 1 }];
  for (const type of ["dragEnter", "dragOver", "drop"]) await devtools.send("Input.dispatchDragEvent", { type, x: 9, y: 9, data });
  await shows(page, "#sizes", /^smollm2: /);

  const buffer = readFileSync(`${MODELS}/smollm2-135m-q2_k.gguf`).subarray(0, 999);
  await page.setInputFiles("#model-files", { name: "cut.gguf", mimeType: "application/octet-stream", buffer });
  await shows(page, "#model-trouble", /cut.gguf: it ends in the middle of its header/);
});

test("a model's other files are known for what they are, and no file that comes with a config is lost", async (t) => {
  const page = await visit(t, { browser: withoutGpu });
  const [tokenizer, record] = ['{"version": "1.0", "added_tokens": []}', readFileSync("tests/fixtures/record-format-1.json", "utf8")];
  await drop(page, "tokenizer.json", tokenizer);
  await shows(page, "#model-trouble", /^tokenizer.json comes with a model.*config.json/);
  await drop(page, "bad.json", "{}", "config.json", config(), "tokenizer.json", tokenizer, "z.json", record);
  await shows(page, "#model-trouble", /^bad.json: not a wgbench record[^\n]*$/);
  await shows(page, "#sizes", /width 128/);
  await shows(page, ".opened h2", "z.json");
  assert.ok(await isInView(page, "#model-trouble"));
  await drop(page, "a.json", config(), "b.json", config());
  await shows(page, "#model-trouble", /several models: a.json, b.json/);
});

test("an encoder suits the form's defaults, and errors are in the form's words", async (t) => {
  const page = await visit(t, { query: "?op=model&model=bert-base" });
  await shows(page, "#needs", /^It needs/);
  await page.fill("[name=generate]", "8");
  await shows(page, "#fit-trouble", /leave “tokens to generate” out/);
  await page.fill("[name=generate]", "");
  await page.locator("#fit-trouble").waitFor({ state: "hidden" });
  await page.selectOption("#model [name=model]", "minilm-l6");
  await page.selectOption("#model [name=weights]", "q4_k");
  await shows(page, "#fit-trouble", /^The model's width is 384, .*use “weights” q4_0/);

  await page.fill("[name=m]", "100000");
  await page.fill("[name=k]", "100000");
  await page.click("#run-shape");
  await shows(page, "#shape-trouble", /of which \S+ GiB in one buffer/);
});

test("a model past the browser's limit is refused, and one past 4 GiB is asked about", async (t) => {
  const [page, questions] = [await visit(t, { query: "?op=model&model=7b&weights=q8_0" }), []];
  page.on("dialog", (dialog) => questions.push(dialog.message()) && dialog.dismiss());
  await page.click("#run-model");
  await status(page, /Nothing was run/);
  assert.match(questions.join(), /^This model needs 7\.\d+ GiB/);
  await page.fill("[name=context]", "4000000");
  await page.click("#run-model");
  await shows(page, "#fit-trouble", /does not fit.*limit of.*Keep the context/);
  await status(page, /Nothing was run/);
  assert.deepEqual([questions.length, await page.innerText("#runs")], [1, ""]);
});

test("each form has its own link, which opens at that form and tells of what it cannot take", async (t) => {
  const page = await visit(t, { browser: withoutGpu, query: "?op=gemm&m=7&heads=2&colour=red&dty" });
  assert.match(await page.innerText("#shape-trouble"), /heads=2 and colour=red and dty= is not valid/);
  await shows(page, "#beside", "TFLOPS");
  assert.ok(await isInView(page, "#shape"));
  await page.fill("[name=context]", "9");
  assert.match(await page.getAttribute("#shape a", "href"), /^\?op=gemm.*m=7/);
  assert.match(await page.getAttribute("#model a", "href"), /^\?op=model.*context=9/);
  for (const cut of ["", '&config={"hidden":12']) {
    await page.goto(page.url().replace(/\?.*/, `?op=model&model=config${cut}`));
    await shows(page, "#fit-trouble", /link's model is cut short/);
  }
});
