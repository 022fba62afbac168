// What every part of the page does to the document.

export const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Record<string, boolean>} buttons Whether each, by id, can be pressed. */
export function enable(buttons) {
  for (const [id, enabled] of Object.entries(buttons)) element(id).toggleAttribute("disabled", !enabled);
}

/**
 * @param {string} id
 * @param {string} text Empty hides the notice.
 */
export function warn(id, text) {
  element(id).textContent = text;
  element(id).hidden = !text;
}

/** Hides the notices about what the visitor did before. */
export function forgetTroubles() {
  for (const notice of document.querySelectorAll("[data-passing]")) warn(notice.id, "");
}

/** @param {string} text */
export function say(text) {
  element("status").textContent = text;
}

/**
 * @param {string} id
 * @param {(data: DOMStringMap) => unknown} act It is given the data of whatever was clicked within that element.
 */
export function onClick(id, act) {
  element(id).addEventListener("click", ({ target }) => act(/** @type {HTMLElement} */ (target).dataset));
}

/** @type {Record<string, string>} The HTML that each section has now. */
const drawn = {};

/**
 * Gives a section new HTML. The keyboard's focus stays on the same control, or goes to the one that takes its place.
 * @param {string} id
 * @param {string} html
 * @param {string} [otherwise] The id of what takes the focus if no control is left.
 */
export function redraw(id, html, otherwise = "run") {
  if (html === drawn[id]) return;
  const controls = () => /** @type {HTMLElement[]} */ ([...element(id).querySelectorAll("button, summary, [tabindex]")]);
  const tag = (/** @type {Element} */ control) => /** @type {Element} */ (control.cloneNode()).outerHTML;
  const [focused, before] = [/** @type {HTMLElement} */ (document.activeElement), controls()];
  element(id).innerHTML = drawn[id] = html;
  if (!before.includes(focused)) return;
  const alike = (/** @type {HTMLElement[]} */ all) => all.filter((control) => tag(control) === tag(focused));
  const same = alike(controls())[alike(before).indexOf(focused)];
  if (same) return same.focus({ preventScroll: true });
  const ofKind = (/** @type {HTMLElement[]} */ all) => all.filter((control) => control.textContent === focused.textContent);
  const left = ofKind(controls());
  (left[ofKind(before).indexOf(focused)] ?? left.at(-1) ?? element(otherwise)).focus();
}

/**
 * @param {string} title
 * @param {string} wgsl
 */
export function view(title, wgsl) {
  element("viewer-title").textContent = title;
  element("wgsl").textContent = wgsl;
  element("copy").textContent = "Copy";
  /** @type {HTMLDialogElement} */ (element("viewer")).showModal();
  element("wgsl").scrollTo(0, 0);
}

export async function copyViewed() {
  try {
    await navigator.clipboard.writeText(element("wgsl").textContent ?? "");
    element("copy").textContent = "Copied";
  } catch {
    getSelection()?.selectAllChildren(element("wgsl"));
  }
}
