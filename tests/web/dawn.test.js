// The page's own module under Dawn, Chrome's WebGPU engine, over a driver that has f16 and subgroups.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { cardIn, prepare } from "../../assets/web/adapter.js";
import { lavapipe, site, wgbench } from "./rig.js";

Object.assign(process.env, lavapipe);
const { create, globals } = await import("webgpu");
// As chrome://flags/#enable-unsafe-webgpu does, this offers subgroup matrices.
const gpu = create(["enable-dawn-features=allow_unsafe_apis"]);
// Dawn keeps the process alive.
after(() => setTimeout(() => process.exit(), 500));

const MATRICES = "chromium-experimental-subgroup-matrix";
let [withheld, claimed] = [[], {}];
const requestAdapter = gpu.requestAdapter.bind(gpu);
gpu.requestAdapter = async (options) => {
  const adapter = await requestAdapter(options);
  const value = new Set([...adapter.features].filter((name) => !withheld.includes(name)));
  const { description, isFallbackAdapter, subgroupMinSize, subgroupMaxSize, subgroupMatrixConfigs } = adapter.info;
  const info = { description, isFallbackAdapter, subgroupMinSize, subgroupMaxSize, subgroupMatrixConfigs, ...claimed };
  const limits = new Proxy(adapter.limits, { get: (real, name) => claimed[name] ?? real[name] });
  return Object.defineProperties(adapter, { features: { value }, info: { value: info }, limits: { value: limits } });
};
// Node's binding lacks this part of a set.
globals.GPUSupportedFeatures.prototype.values ??= function () {
  return [...this].values();
};
// wgpu looks for a window or a worker.
Object.assign(globalThis, globals, { WorkerGlobalScope: class {} });
Object.defineProperty(globalThis, "navigator", { value: { gpu } });

const glue = readFileSync(join(site, "wgbench.js"), "base64");
const core = await import(`data:text/javascript;base64,${glue}`);
await core.default({ module_or_path: readFileSync(join(site, "wgbench_bg.wasm")) });

const { matrices } = await prepare(gpu, "Node");

// The WGSL of each row of the last record.
let shaders;

function keep(event) {
  const { finished } = JSON.parse(event);
  if (finished) shaders.push(finished.wgsl);
}

// Each of `shapes` is a query, as the page's address has it.
async function recordOf(shapes, without = [MATRICES], claims = {}) {
  [withheld, claimed, shaders] = [without, claims, []];
  await core.connect(JSON.stringify(without.includes(MATRICES) ? {} : { matrices }));
  const info = await core.probe();
  core.setDevice(info);
  let record = { device: JSON.parse(info), results: [] };
  for (const shape of shapes) {
    const own = JSON.parse(await core.run(JSON.stringify({ iters: "1", ...Object.fromEntries(new URLSearchParams(shape)) }), undefined, keep));
    record = { ...own, results: [...record.results, ...own.results] };
  }
  for (const row of record.results) {
    const unsuited = row.status === "skipped" && row.reason.includes("` needs ");
    assert.ok(row.status === "ok" || unsuited, `${row.id} ${row.kernel}: ${row.status}: ${row.reason}`);
  }
  return { ...record, results: record.results.filter((row) => row.status === "ok") };
}

const inTypes = (types, shapes) => shapes.flatMap((shape) => types.map((type) => `${shape}&dtype=${type}`));

test("every portable kernel compiles and verifies, with f16 and subgroups on offer", async () => {
  const { device, results } = await recordOf([
    ...inTypes(
      ["f32", "f16"],
      [
        "op=gemm&m=7&n=40&k=72&kernel=all",
        "op=attention&heads=2&kv_heads=1&seq=5&kv_seq=70&head_dim=16&causal=true&kernel=all",
        "op=forward&hidden=32&heads=2&intermediate=48&seq=9",
        "op=forward&family=gpt2&activation=gelu&hidden=32&heads=2&seq=9",
        "op=conv2d&batch=1&in_channels=4&height=9&width=9&out_channels=8&filter=3",
      ],
    ),
    "op=gemm&m=7&n=33&k=17&trans_a=true&trans_b=true&beta=0.5&dtype=f16&acc=f16&kernel=all",
    ...["fma", "fma&dtype=f16", "int32", "read", "write", "copy"].map((kind) => `op=peak&kind=${kind}`),
    ...core.weightFormats().map((name, index) => `op=gemm&m=${index % 2 ? 20 : 1}&n=9&k=256&dtype=f16&weights=${name}`),
    "op=forward&family=gpt2&activation=gelu&hidden=32&heads=2&seq=9&dtype=bf16",
  ]);
  assert.ok(device.features.includes("shader-f16") && device.features.includes("subgroup"));
  assert.equal(device.subgroup.observed, device.subgroup.max);
  const ran = new Set(results.flatMap((row) => [row, ...(row.steps ?? [])].map((it) => `${row.dtype} ${it.kernel}`)));
  assert.ok(ran.has("f32 softfloat"));
  for (const kernel of ["naive", "tiled", "register", "gemv", "flash", "split-kv", "norm", "pointwise", "rope"]) {
    assert.ok(ran.has(`f32 ${kernel}`) && ran.has(`f16 ${kernel}`), `${kernel} is not among ${[...ran]}`);
  }
  assert.ok(results.every((row) => row.dtype !== "f16" || !row.storage));
});

test("so do those of whole models: one token, int8, a quantised cache, experts and a recurrence", async () => {
  const model = "op=model&hidden=64&intermediate=64&heads=2&layers=1&vocabulary=50&weights=q4_0";
  const { results } = await recordOf([
    `${model}&prompt=20&generate=2&context=3&kv_type=q8_0`,
    `${model}&prompt=17&generate=2&experts=4&delta_heads=1&delta_key_heads=1&delta_key_dim=32&delta_value_dim=32&no_baseline=true`,
    `${model}&prompt=0&generate=9&context=40`,
    "op=gemm&m=1&n=9&k=256&dtype=f16&weights=q4_0&kernel=gemv&no_baseline=true",
  ]);
  const ran = new Set(results.flatMap((row) => [row, ...(row.steps ?? [])].map((it) => it.kernel)));
  for (const kernel of ["gemv", "gemv-row", "int8", "store-blocks", "blend", "delta-chunked", "delta-recurrent"]) {
    assert.ok(ran.has(kernel), `${kernel} is not among ${[...ran]}`);
  }
  assert.deepEqual(results.slice(0, 3).map((row) => row.id.includes("activations=int8")), [false, false, true]);
  assert.equal(results[1].tokens_in_flight, 8);
});

test("and those of experts that pass the limit on a binding", async () => {
  const model = "op=model&hidden=64&intermediate=64&heads=2&layers=1&vocabulary=50&weights=q8_0&experts=37&active_experts=2";
  const limits = { maxStorageBufferBindingSize: 200_000 };
  const { results } = await recordOf([`${model}&prompt=60&generate=2`], undefined, limits);
  const shared = shaders.map((wgsl) => /FIRST_(EXPERT|PICK) = [1-9]/.test(JSON.stringify(wgsl)));
  assert.deepEqual([results.length, shared], [3, [true, true, true]]);
});

test("with Chrome's subgroup matrices the matrix kernels verify, and their rows are experimental", async () => {
  const shapes = [
    "op=gemm&m=70&n=40&k=72&dtype=f16",
    "op=gemm&m=70&n=41&k=33&dtype=f16&trans_a=true&trans_b=true",
    "op=attention&heads=2&seq=70&head_dim=16&causal=true&dtype=f16",
    "op=attention&heads=1&seq=9&head_dim=136&dtype=f16&kernel=flash-coop",
    "op=gemm&m=20&n=9&k=256&dtype=f16&weights=q4_0",
    "op=peak&kind=matrix&dtype=f16",
    "op=gemm&m=33",
  ];
  const { results } = await recordOf(shapes, []);
  const marks = results.map((row) => [row.portable, row.warnings.some((warning) => warning.code === "experimental")]);
  // The quantised row brings its f16 row with it.
  assert.deepEqual(marks, [...Array(7).fill([false, true]), [true, false]]);
  assert.match(shaders[0], /subgroupMatrixMultiplyAccumulate/);
});

test("a limit that the browser does not know is left out of the request for a device", async () => {
  const ask = (adapter) => adapter.requestDevice({ requiredLimits: { maxOfSomethingNew: 1 } });
  await assert.rejects(async () => ask(await requestAdapter()));
  assert.ok(await ask(await gpu.requestAdapter()));
});

test("a visitor whose GPU may be the integrated one is told so, and the name has the architecture", async () => {
  const identity = async (vendor, architecture) => {
    [withheld, claimed] = [[MATRICES], { isFallbackAdapter: false }];
    core.setDevice(await core.connect(JSON.stringify({ vendor, architecture, description: vendor, agent: "Chrome/156.0" })));
    return JSON.parse(core.sections()).identity;
  };
  assert.match(await identity("intel", "gen-12lp"), /Intel gen-12lp.*the integrated one.*enable-unsafe-webgpu/s);
  assert.doesNotMatch(await identity("nvidia", "hopper"), /integrated/);
});

test("a card whose architecture the browser does not know gets WebGL's name, unless that is another vendor's", () => {
  const vulkan = "ANGLE (NVIDIA, Vulkan 1.4.312 (NVIDIA NVIDIA H200 (0x00002335)), NVIDIA)";
  const direct3d = "ANGLE (Intel, Intel(R) Arc(TM) B580 Graphics (0x0000E20B) Direct3D11 vs_5_0 ps_5_0, D3D11)";
  assert.equal(cardIn(vulkan, "nvidia"), "NVIDIA H200");
  assert.equal(cardIn(direct3d, "intel"), "Intel(R) Arc(TM) B580 Graphics");
  assert.deepEqual([cardIn(direct3d, "nvidia"), cardIn("", "nvidia")], ["", ""]);
});

test("without f16, subgroups or timestamps it packs, and says that it used the wall clock", async () => {
  const { results } = await recordOf(["op=gemm&m=33&dtype=f16"], ["shader-f16", "subgroups", "subgroup-size-control", "timestamp-query", MATRICES]);
  assert.ok(results[0].storage);
  assert.equal(results[0].timer, "wall");
  assert.ok(results[0].warnings.some((warning) => warning.code === "no_timer"));
});

test("a row is held against a reference that kept to the same rules, and against no other", async () => {
  const record = await recordOf(["op=gemm&m=16"]);
  core.show(JSON.stringify(record));
  const faster = (times, portable) => {
    const results = record.results.map((row) => ({ ...row, tflops: times * row.tflops, portable }));
    core.addReference(`${times}.json`, JSON.stringify({ ...record, results }));
  };
  faster(2, false);
  faster(4, true);
  faster(2000, true);
  const [row] = record.results;
  const both = [{ ...row, tflops: 8 * row.tflops, storage: "packed" }, { ...row, tflops: 5 * row.tflops }];
  core.addReference("both.json", JSON.stringify({ ...record, results: both }));
  assert.deepEqual(JSON.parse(core.sections()).results.match(/(?<=>)[\d.]+×[^<]*/g), ["0.25×", "2000× slower", "0.20×"]);
});

test("the staircase, which only GPUs are given, runs to a finding or says why it has none", async () => {
  const { device } = await recordOf([], [MATRICES], { isFallbackAdapter: false });
  const timing = device.compute_units.sources.find((count) => count.source === "timing");
  assert.doesNotMatch(timing.note ?? "", /driver reported|could not be opened/);
  assert.match(JSON.parse(core.sections()).identity, /Compute units: /);
});

// Does as the comment at the top of `wgsl` says, on a device with the default limits.
async function paste(wgsl, inputs, output) {
  const device = await (await requestAdapter()).requestDevice();
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code: wgsl });
  const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = globals.GPUBufferUsage;
  const [buffers, encoder] = [{}, device.createCommandEncoder()];
  for (const dispatch of wgsl.split("// entryPoint ").slice(1)) {
    const [, entryPoint, grid] = dispatch.match(/^"(\w+)", dispatchWorkgroups\((.*)\)/);
    const slots = [...dispatch.matchAll(/binding (\d+): (\S+), buffer (\w+), offset 0, size (\d+)/g)];
    const entries = slots.map(([, slot, type, name, size]) => {
      buffers[name] ??= device.createBuffer({ size: +size, usage: STORAGE | COPY_SRC | COPY_DST });
      if (inputs[name]) device.queue.writeBuffer(buffers[name], 0, inputs[name]);
      return { binding: +slot, visibility: 4, buffer: { type }, resource: { buffer: buffers[name] } };
    });
    const group = device.createBindGroupLayout({ entries });
    const layout = device.createPipelineLayout({ bindGroupLayouts: [group] });
    const pass = encoder.beginComputePass();
    pass.setPipeline(device.createComputePipeline({ layout, compute: { module, entryPoint } }));
    pass.setBindGroup(0, device.createBindGroup({ layout: group, entries }));
    pass.dispatchWorkgroups(...grid.split(",").map(Number));
    pass.end();
  }
  const readable = device.createBuffer({ size: buffers[output].size, usage: MAP_READ | COPY_DST });
  encoder.copyBufferToBuffer(buffers[output], 0, readable, 0, readable.size);
  device.queue.submit([encoder.finish()]);
  assert.equal((await device.popErrorScope())?.message, undefined);
  await readable.mapAsync(1);
  return new Float32Array(readable.getMappedRange().slice(0));
}

const ramp = (length, period) => Float32Array.from({ length }, (_, i) => (i % period) - 2);
const sum = (length, term) => Array.from({ length }, (_, i) => term(i)).reduce((a, b) => a + b);

test("`shader --web` needs no GPU, and its GEMM is right when run as its comment says", async () => {
  const [m, n, k] = [70, 44, 20];
  const [a, b] = [ramp(m * k, 7), ramp(k * n, 5)];
  const wgsl = wgbench("shader", "gemm", `${m}`, `${n}`, `${k}`, "--web");
  const c = (at) => sum(k, (i) => a[Math.floor(at / n) * k + i] * b[i * n + (at % n)]) + 0;
  assert.deepEqual([...(await paste(wgsl, { a, b }, "c"))], Array.from({ length: m * n }, (_, at) => c(at)));
  assert.equal(core.shader(JSON.stringify({ op: "gemm", m: `${m}`, n: `${n}`, k: `${k}` })), wgsl);
});

test("so is its attention, where equal keys give the mean of the values", async () => {
  for (const [seq, keys] of [[40, 40], [1, 600]]) {
    const v = ramp(keys * 16, 7);
    const flags = `--heads 1 --seq ${seq} --kv-seq ${keys} --head-dim 16 --web`.split(" ");
    const o = await paste(wgbench("shader", "attention", ...flags), { q: ramp(seq * 16, 5), v }, "o");
    assert.equal(o.length, seq * 16);
    o.forEach((got, at) => assert.ok(Math.abs(got - sum(keys, (i) => v[i * 16 + (at % 16)]) / keys) < 1e-4));
  }
});

test("the large tilings, which only GPUs are given, pass Chrome's compiler", async () => {
  const device = await (await requestAdapter()).requestDevice();
  for (const shape of ["gemm 4096", "gemm 1 4096 4096", "attention --heads 32 --seq 2048 --head-dim 128 --causal"]) {
    for (const dtype of ["f32", "f16"]) {
      const code = wgbench("shader", ...shape.split(" "), "--dtype", dtype, "--web");
      const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
      assert.deepEqual([...messages].map((message) => message.message), [], shape);
    }
  }
});

test("`shader --web` refuses what no browser could run from one shader", () => {
  assert.throws(() => wgbench("shader", "gemm", "64", "--dtype", "f16", "--kernel", "coop", "--web"), /matrices/);
  assert.throws(() => wgbench("shader", "gemm", "16384", "--web"), /limit for one buffer is 256 MiB/);
  assert.throws(() => wgbench("shader", "ffn", "--model", "gpt2", "--seq", "8", "--web"), /choose one operation/);
});
