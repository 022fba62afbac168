// The forms for a model and for one shape, kept in step with the page's address.

/** @type {Record<string, string>} The figures of a model that an error may name, and that no form has a field for. */
const FIGURES = {
  hidden: "the model's width",
  intermediate: "the width of the model's FFN",
  shared_intermediate: "the width of the model's shared expert",
  "heads × head_dim": "the width of the model's attention",
};

/** A refusal shows this much of a link's field. */
const SHOWN_LENGTH = 40;

/** @param {HTMLFormElement} form */
function controls(form) {
  return /** @type {(HTMLInputElement | HTMLSelectElement)[]} */ ([...form.querySelectorAll("[name]")]);
}

/**
 * Leaves only the chosen operation's fields in use.
 * @param {HTMLFormElement} form
 */
function narrow(form) {
  const op = String(new FormData(form).get("op"));
  for (const part of /** @type {NodeListOf<HTMLElement>} */ (form.querySelectorAll("[data-for]"))) {
    part.hidden = !part.dataset.for?.split(" ").includes(op);
    part.querySelector("[name]")?.toggleAttribute("disabled", part.hidden);
  }
}

/**
 * `message` with the form's own words for its fields, and without the remedies that only the command line has.
 * @param {HTMLFormElement} form
 * @param {string} message
 */
export function inOwnWords(form, message) {
  const words = new Map(controls(form).map((it) => [it.name, it.closest("label")?.firstChild?.textContent?.trim()]));
  const named = (/** @type {string} */ text, /** @type {string | undefined} */ quoted) => {
    const word = words.get(quoted ?? text.replace(/^--/, "").replaceAll("-", "_"));
    return word ? `“${word}”` : (FIGURES[quoted ?? text] ?? text);
  };
  const text = message
    .replace(/(of which [^,]*) for `[^`]*`/, "$1 in one buffer")
    // The sizes of a model are not the visitor's to choose.
    .replace(/^(`(?:hidden|\w*intermediate|heads × head_dim)`.*?), or a size such as \d+/, "$1")
    .replace(/`([\w ×]+)`|--[a-z][a-z-]*|\b[a-z]+_[a-z]+\b/g, named)
    .replace(/(;|, or) [^;,]*--[a-z].*$/, "");
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * The fields that are filled in, under the names that a suite's row has.
 * @param {HTMLFormElement} form
 * @returns {Record<string, string>}
 */
export function fields(form) {
  const used = controls(form).filter((control) => !control.disabled && control.value);
  return Object.fromEntries(used.map((control) => [control.name, control.value]));
}

/**
 * Fills the form from the address. From then on the form's own link holds its fields, and so does the address until
 * the other form is used.
 * @param {HTMLFormElement} form
 * @param {URLSearchParams} query The address's fields, if they are for this form.
 * @returns {string[]} The parts of the address that the form could not take.
 */
export function followAddress(form, query) {
  const taken = new Map();
  for (const control of controls(form)) {
    // A switch that is off is left out of the address, but a link may still say so.
    const isOff = control.querySelector("[value=true]") && query.get(control.name) === "false";
    const [wanted, before] = [isOff ? "" : query.get(control.name), control.value];
    if (wanted === null) continue;
    control.value = wanted;
    if (control.value === wanted && (wanted || isOff)) taken.set(control.name, control);
    else control.value = before;
  }
  const link = /** @type {HTMLAnchorElement} */ (form.querySelector("a"));
  const follow = () => {
    narrow(form);
    link.href = `?${new URLSearchParams(fields(form))}`;
  };
  follow();
  for (const type of ["input", "submit"]) {
    form.addEventListener(type, () => {
      follow();
      history.replaceState(null, "", link.href);
    });
  }
  const refused = [...query].filter(([name, value]) => taken.get(name)?.disabled !== false || value !== query.get(name));
  return refused.map(([name, value]) => `${name}=${value}`.slice(0, SHOWN_LENGTH));
}
