// The exports of src/web/exports.rs, which documents them.
export default function init(): Promise<unknown>;
export function connect(identity: string): Promise<void>;
export function probe(): Promise<boolean>;
export function run(fields: string | undefined, tell: (event: string) => void): Promise<boolean>;
export function stop(): void;
export function setHidden(hidden: boolean): void;
export function addReference(name: string, text: string): void;
export function openRecord(name: string, text: string): void;
export function record(): string | undefined;
export function sections(): string;
export function wgsl(row: number): string;
export function shader(fields: string): string;
export function models(): string[];
