// The page's data, and the one way to put anything on the page.

export const { document } = globalThis; // the linter knows no browser
export const byId = (id) => document.getElementById(id);

export const data = JSON.parse(byId("data").textContent);
export const photographs = data.patients.flatMap((patient) =>
  patient.photographs.map((photograph) => Object.assign(photograph, { patient }))
);

/** A new element. Strings become text and never markup, and false children are left out. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

export function setPressed(button, pressed) {
  button.setAttribute("aria-pressed", Boolean(pressed));
}

/** Tells the reader something, until their next step. */
export function say(words, warning = false) {
  byId("message").textContent = words;
  byId("message").classList.toggle("warning", warning);
}

export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}
