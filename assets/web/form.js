// The forms for a model and for one shape, kept in step with the page's address.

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
    return word ? `“${word}”` : text;
  };
  const text = message.replace(/`(\w+)`|--[a-z][a-z-]*|\b[a-z]+_[a-z]+\b/g, named).replace(/(;|, or) [^;,]*--[a-z].*$/, "");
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
 * Fills the form from the address, and from then on the address from the form.
 * @param {HTMLFormElement} form
 * @param {URLSearchParams} query The address's fields, if they are for this form.
 * @returns {string[]} The parts of the address that are for a field, and that it could not take.
 */
export function followAddress(form, query) {
  const refused = [];
  for (const control of controls(form)) {
    // A switch that is off is left out of the address, but a link may still say so.
    const isOff = control.querySelector("[value=true]") && query.get(control.name) === "false";
    const [wanted, before] = [isOff ? "" : query.get(control.name), control.value];
    if (wanted === null) continue;
    control.value = wanted;
    if (control.value !== wanted) {
      control.value = before;
      refused.push(`${control.name}=${wanted}`);
    }
  }
  const keep = () => {
    narrow(form);
    history.replaceState(null, "", `?${new URLSearchParams(fields(form))}`);
  };
  narrow(form);
  form.addEventListener("input", keep);
  form.addEventListener("submit", keep);
  return refused;
}
