// The form for one shape, kept in step with the page's address.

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
  for (const control of controls(form)) {
    const label = /** @type {HTMLLabelElement} */ (control.closest("label"));
    label.hidden = control.disabled = label.dataset.for?.split(" ").includes(op) === false;
  }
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
 * @returns {string[]} The parts of the address that are for a field, and that it could not take.
 */
export function followAddress(form) {
  const query = new URLSearchParams(location.search);
  const refused = [];
  for (const control of controls(form)) {
    const [wanted, before] = [query.get(control.name), control.value];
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
