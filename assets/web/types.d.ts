/**
 * A preset's name such as `llama3.2-1b`, a Hugging Face config, or a GGUF file, of which only the header is read.
 * A file is a `Blob` or a URL, and is read as a config if its name ends in `.json`. A list holds a split GGUF's parts.
 */
export type Model = string | URL | Blob | (string | URL | Blob)[] | object;

/** The flags of `wgbench model`, each with one value. `kvType` may also be written `kv_type` or `kv-type`. */
export interface Options {
  /** A format such as `q4_0`, a mix such as `q4_k_m`, or `dense`. The default is the model's own. */
  weights?: string;
  /** The tokens of the prompt: 512 by default. 0 leaves the prompt out. */
  prompt?: number;
  /** The tokens to generate: 128 by default. 0 leaves generating out. */
  generate?: number;
  /** The tokens that are in the cache already. */
  context?: number;
  batch?: number;
  kvType?: "f16" | "q8_0" | "q4_0";
  activations?: "int8";
  dtype?: "f32" | "f16" | "bf16";
  /** How many tokens may be submitted and not yet read back. */
  inFlight?: number;
  /** The most that the model may take, in bytes or as in `8G`. A browser does not say how much there is. */
  memory?: number | string;
  /** Leaves out the prompt's second row, in int8. */
  noBaseline?: boolean;
  /** Ends the call, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
  [flag: string]: unknown;
}

export interface Progress {
  /** Such as `compiling`, `checking` or `measuring`. */
  phase: string;
  /** The row in progress, from 0. It is absent until the peaks have been measured, as are `total` and `label`. */
  index?: number;
  total?: number;
  label?: string;
  /** The record so far, as the text of a file. It is there each time that the record has grown. */
  json?: string;
  /** When a row has just ended, its place in the record's `results`, and the WGSL that it ran. */
  finished?: { row: number; wgsl: string };
}

/** A record's `device`. */
export interface Device {
  name: string;
  /** It is `software` if the processor stands in for a GPU. */
  kind: string;
  /** The browser's name and version. */
  driver?: string;
  features: string[];
  limits: Record<string, number>;
  [field: string]: unknown;
}

/** What `wgbench model --fit --json` prints. */
export interface Fit {
  ids: string[];
  tokens: number;
  weights_bytes: number;
  kv_bytes: number;
  working_bytes: number;
  largest_buffer_bytes: number;
  max_context: number;
  /** Unless `memory` was given, this says only that the adapter's limit on one buffer is kept. */
  fits: boolean;
  memory_bytes: number | null;
  buffer_limit_bytes: number | null;
  not_modelled: string[];
}

/** One test. It has figures only if its `status` is `ok`, which means that its answers were checked. */
export interface Row {
  id: string;
  status: "ok" | "wrong" | "failed" | "skipped";
  reason?: string;
  /** It has either `prompt` or `generate`. */
  shape: { prompt?: number; generate?: number; activations?: string; [key: string]: unknown };
  tokens_per_s?: number;
  /** For a prompt, this is the time to the first token. */
  median_ms?: number;
  peak_mem_mb?: number;
  warnings: { code: string; message: string }[];
  [field: string]: unknown;
}

/** What `wgbench compare` and `wgbench report` read. */
export interface RunRecord {
  timestamp: string;
  device: Device;
  results: Row[];
  peaks?: Row[];
  [field: string]: unknown;
}

/** The `code` of the error with which a call rejects when the browser offers no adapter. */
export type Absence = "insecure" | "no-webgpu" | "no-adapter";

/** Describes the browser's high-performance adapter. The first call runs a few shaders on it. */
export function adapter(options?: Pick<Options, "signal" | "onProgress">): Promise<Device>;

/** Says what memory a model needs, and runs nothing. With `memory` it needs no adapter. */
export function fit(model: Model, options?: Options): Promise<Fit>;

/** Checks and times a model of these sizes, with made-up weights. It frees the GPU before it settles. */
export function measure(model: Model, options?: Options): Promise<RunRecord>;
