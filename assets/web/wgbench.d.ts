// The exports of src/web/, which documents them.
export default function init(options: { module_or_path: BufferSource }): Promise<unknown>;

// measuring.rs
export function connect(identity: string): Promise<string>;
export function probe(): Promise<string | undefined>;
export function run(fields: string | undefined, chosen: string | undefined, tell: (event: string) => void): Promise<boolean>;
export function stop(): void;
export function setHidden(hidden: boolean): void;

// showing.rs
export function setDevice(info: string): void;
export function addRow(row: string, wgsl: string): void;
export function addPeaks(rows: string): void;
export function clear(): void;
export function record(): string | undefined;
export function restore(text: string): void;
export function addReference(name: string, text: string): void;
export function openRecord(name: string, text: string): void;
export function closeRecord(name: string): void;
export function sections(): string;
export function wgsl(row: number): string;
export function shader(fields: string): string;
export function models(): string[];
export function weightFormats(): string[];
export function figures(name: string, text: string): string;
