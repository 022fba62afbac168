// Everything that the page does to WebGPU behind wgpu's back.

const MATRICES = /** @type {GPUFeatureName} */ ("chromium-experimental-subgroup-matrix");

/** @type {GPUDevice[]} Those that wgpu has asked for. */
const devices = [];

/** Frees the GPU's memory now. wgpu would leave that to the garbage collector. */
export function release() {
  for (const device of devices.splice(0)) device.destroy();
}

/**
 * Makes `gpu` give wgpu the adapter and the device that the benchmark needs.
 * @param {GPU} gpu
 * @param {string} agent The browser's user agent.
 * @returns {Promise<object | undefined>} What wgpu would not pass on of the adapter, if there is one.
 */
export async function prepare(gpu, agent) {
  const request = gpu.requestAdapter.bind(gpu);
  gpu.requestAdapter = async (options) => {
    // wgpu lists the default adapter, which on a laptop with two GPUs is the weaker.
    const adapter = await request({ ...options, powerPreference: "high-performance" });
    if (adapter) amendRequests(adapter, agent.includes("Firefox/"));
    return adapter;
  };
  const adapter = await gpu.requestAdapter();
  if (!adapter) return undefined;
  const { vendor, architecture, description } = adapter.info;
  const name = description || architecture || !vendor ? description : cardIn(webGlRenderer(), vendor);
  return { vendor, architecture, description: name, agent, matrices: matrixShapes(adapter) };
}

/** What WebGL calls the high-performance GPU, or nothing if there is no WebGL. */
function webGlRenderer() {
  const gl = globalThis.OffscreenCanvas && new OffscreenCanvas(1, 1).getContext("webgl", { powerPreference: "high-performance" });
  const extension = gl?.getExtension("WEBGL_debug_renderer_info");
  const renderer = extension ? String(gl?.getParameter(extension.UNMASKED_RENDERER_WEBGL)) : "";
  gl?.getExtension("WEBGL_lose_context")?.loseContext();
  return renderer;
}

/**
 * The card that WebGL's `renderer` names, if it is one of `vendor`. WebGPU gives nothing but the vendor of a card
 * that Chrome's tables lack, such as an H200.
 * @param {string} renderer As in `ANGLE (NVIDIA, Vulkan 1.4.312 (NVIDIA NVIDIA H200 (0x00002335)), NVIDIA)`.
 * @param {string} vendor
 */
export function cardIn(renderer, vendor) {
  const name = renderer.match(/[(,] ?((?:[^(),]|\((?:R|TM)\))+) \(0x[0-9a-f]+\)/i)?.[1] ?? "";
  return name.toLowerCase().startsWith(vendor) ? name.replace(/^(\S+) \1 /, "$1 ") : "";
}

/**
 * The products of floats that Chrome's subgroup matrices offer. It has them only behind a flag.
 * @param {GPUAdapter} adapter
 */
function matrixShapes(adapter) {
  /** @type {{M: number, N: number, K: number, componentType: string, resultComponentType: string}[]} */
  const all = adapter.features.has(MATRICES) ? Reflect.get(adapter.info, "subgroupMatrixConfigs") : [];
  const shapes = [...(all ?? [])].map((it) => ({ m: it.M, n: it.N, k: it.K, dtype: it.componentType, acc: it.resultComponentType }));
  return shapes.filter(({ m, n, k, dtype }) => dtype.startsWith("f") && m === n && n === k && [8, 16].includes(m));
}

/**
 * @param {GPUAdapter} adapter
 * @param {boolean} isFirefox
 */
function amendRequests(adapter, isFirefox) {
  const request = adapter.requestDevice.bind(adapter);
  adapter.requestDevice = async (descriptor = {}) => {
    // Chrome before 146 and Firefox before 151 refuse a request that names a limit which they do not know.
    const limits = Object.entries(descriptor.requiredLimits ?? {}).filter(([name]) => name in adapter.limits);
    const requiredFeatures = [...(descriptor.requiredFeatures ?? []), ...(adapter.features.has(MATRICES) ? [MATRICES] : [])];
    const device = await request({ ...descriptor, requiredFeatures, requiredLimits: Object.fromEntries(limits) });
    devices.push(device);
    compileSideBySide(device);
    if (isFirefox) hurry(device);
    return device;
  };
}

/**
 * wgpu only makes pipelines synchronously, which a browser does one after another. So wgpu is handed a stand-in, while the
 * pipeline compiles on a thread of the browser's. The error scope around the call ends when it is ready, or has failed.
 * @param {GPUDevice} device
 */
function compileSideBySide(device) {
  /** @type {WeakMap<object, GPUComputePipeline>} */
  const compiled = new WeakMap();
  /** @type {Promise<unknown>[]} */
  const begun = [];
  const [pop, createEncoder] = [device.popErrorScope.bind(device), device.createCommandEncoder.bind(device)];
  device.createComputePipeline = (descriptor) => {
    const standIn = /** @type {GPUComputePipeline} */ ({});
    begun.push(device.createComputePipelineAsync(descriptor).then((pipeline) => compiled.set(standIn, pipeline)));
    return standIn;
  };
  device.popErrorScope = async () => {
    const [own, compiling] = [pop(), Promise.all(begun.splice(0))];
    const failure = await compiling.then(
      () => null,
      (error) => new GPUValidationError(error.message),
    );
    return (await own) ?? failure;
  };
  device.createCommandEncoder = (descriptor) => {
    const encoder = createEncoder(descriptor);
    const begin = encoder.beginComputePass.bind(encoder);
    encoder.beginComputePass = (descriptor) => {
      const pass = begin(descriptor);
      const set = pass.setPipeline.bind(pass);
      pass.setPipeline = (standIn) => set(compiled.get(standIn) ?? standIn);
      return pass;
    };
    return encoder;
  };
}

/**
 * Firefox looks for finished work only every 100 ms, and after a submission. That would swamp any time by the wall
 * clock, so an empty submission is made every few milliseconds for as long as anything waits for the GPU.
 * @param {GPUDevice} device
 */
function hurry(device) {
  /**
   * @template T
   * @param {Promise<T>} waiting
   */
  const polled = (waiting) => {
    const timer = setInterval(() => device.queue.submit([]), 1);
    return waiting.finally(() => clearInterval(timer));
  };
  const [done, create] = [device.queue.onSubmittedWorkDone.bind(device.queue), device.createBuffer.bind(device)];
  device.queue.onSubmittedWorkDone = () => polled(done());
  device.createBuffer = (descriptor) => {
    const buffer = create(descriptor);
    const map = buffer.mapAsync.bind(buffer);
    buffer.mapAsync = (...range) => polled(map(...range));
    return buffer;
  };
}
