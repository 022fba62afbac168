// The visitor's runs. Each is a record under a key of its own, so no later run, tab or release writes over it.

import { STORED, remember, remembered, storedKeys } from "./storage.js";

/** A run's key goes on with its time, so keys sort by age. The first release kept its one record under STORED itself. */
const RUN = `${STORED} run `;

/** @type {Map<string, string>} The runs that the browser would not store. They last until the page is left. */
const unstored = new Map();

export const newKey = () => `${RUN}${new Date().toISOString()} ${Math.random().toString(36).slice(2)}`;

/** The newest comes first. */
export function keys() {
  const stored = storedKeys().filter((key) => key === STORED || key.startsWith(RUN));
  return [...new Set([...stored, ...unstored.keys()])].sort().reverse();
}

export const textOf = (/** @type {string} */ key) => unstored.get(key) ?? remembered(key) ?? undefined;

export const areAllStored = () => !unstored.size;

/**
 * @param {string} key
 * @param {string} record
 */
export function keep(key, record) {
  if (remember(key, record)) unstored.delete(key);
  else unstored.set(key, record);
}

/** @param {string} key */
export function remove(key) {
  unstored.delete(key);
  remember(key, undefined);
  // That may have made room.
  for (const [other, record] of unstored) keep(other, record);
}

/**
 * What tells a run from the others. A text that is no record still has a name, so that it can be downloaded.
 * @param {string} key
 */
export function describe(key) {
  try {
    const { timestamp, device, results } = JSON.parse(textOf(key) ?? "");
    const [first] = results;
    const isOneModel = first?.model && results.every((/** @type {{model?: string}} */ row) => row.model === first.model);
    const work = isOneModel ? first.model : results.length === 1 ? first.id.slice(0, 60) : `${results.length} rows`;
    return { name: `${device.name} ${timestamp}`, line: [timestamp, work, device.name, device.driver].filter(Boolean).join(" · ") };
  } catch {
    return { name: "wgbench", line: "a record that cannot be read" };
  }
}
