// What the page fetches, reads, saves and remembers.

/** A record of every suite is under a megabyte. */
const MAX_FILE_BYTES = 32 << 20;

/** The key of the visitor's record in the browser's storage. Two copies of the page on one host keep one each. */
const STORED = `wgbench ${new URL(".", location.href).pathname}`;

/** The key of the tilings that were chosen on the adapter. They outlast the results, so that runs repeat. */
export const CHOSEN = `${STORED} chosen`;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * One of the site's own files.
 * @param {string} name
 */
export async function fetched(name) {
  try {
    const response = await fetch(name);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return await response.arrayBuffer();
  } catch (error) {
    throw new Error(`${name} could not be downloaded (${messageOf(error)}). Check the connection, and reload the page.`);
  }
}

/**
 * Windows PowerShell's `>` writes UTF-16.
 * @param {File} file
 */
export async function textOf(file) {
  if (file.size > MAX_FILE_BYTES) throw new Error(`${file.name} is over the limit of ${MAX_FILE_BYTES >> 20} MiB.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  return new TextDecoder({ 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8").decode(bytes);
}

/** @param {string} record */
export function download(record) {
  const link = document.createElement("a");
  link.download = `${JSON.parse(record).device.name} ${new Date().toISOString()}`.toLowerCase().replace(/[^a-z0-9]+/g, "-") + ".json";
  link.href = URL.createObjectURL(new Blob([record, "\n"], { type: "application/json" }));
  link.click();
}

/**
 * @param {string | undefined} record What the next visit starts with.
 * @returns {boolean} Whether the browser allowed it.
 */
export function remember(record, key = STORED) {
  try {
    if (record) localStorage.setItem(key, record);
    else localStorage.removeItem(key);
    return true;
  } catch {
    return false;
  }
}

export function remembered(key = STORED) {
  try {
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}
