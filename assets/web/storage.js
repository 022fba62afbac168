// The browser's storage, which may be full or forbidden.

/** What every key starts with. Two copies of the page on one host keep their own. */
export const STORED = `wgbench ${new URL(import.meta.url).pathname.replace(/[^/]*$/, "")}`;

/** The key of the tilings that were chosen on the adapter. They outlast the results, so that runs repeat. */
export const CHOSEN = `${STORED} chosen`;

/**
 * @param {string} key
 * @param {string | undefined} text With none, the key is removed.
 * @returns {boolean} Whether the browser allowed it.
 */
export function remember(key, text) {
  try {
    if (text) localStorage.setItem(key, text);
    else localStorage.removeItem(key);
    return true;
  } catch {
    return false;
  }
}

/** @param {string} key */
export function remembered(key) {
  try {
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

export function storedKeys() {
  try {
    return Object.keys(localStorage);
  } catch {
    return [];
  }
}
