// The exports of src/web/, which documents them.
export default function init(options: { module_or_path: WebAssembly.Module }): Promise<unknown>;

// measuring.rs
export function connect(identity: string): Promise<string>;
export function probe(earlier: string | undefined): Promise<string>;
export function fit(fields: string): string;
export function admit(fields: string): void;
export function run(fields: string | undefined, chosen: string | undefined, tell: (event: string) => void): Promise<string>;
export function setHidden(hidden: boolean): void;

// models.rs
export function models(): string[];
export function weightFormats(): string[];
export function weightMixes(): string[];
export function configFigures(name: string, text: string, otherName?: string, otherText?: string): string;
export function ggufFigures(name: string, starts: Uint8Array[], ended: Uint8Array): string;
export function sizes(fields: string): string;

// showing.rs
export function setDevice(info: string): void;
export function show(text: string | undefined): void;
export function addReference(name: string, text: string): void;
export function openRecord(name: string, text: string): void;
export function closeRecord(name: string): void;
export function sections(): string;
export function shader(fields: string): string;
