// What the person has entered. The browser keeps each entry under its own key, so that two tabs
// cannot undo each other's work. All pages on disk share one store, hence the prefix.

import { data, photographs } from "./page.js";

export const UNGRADABLE = "ungradable";
export const BLANK = { grade: null, oedema: null, note: "", blind: false, time: "", saved: false };

const PREFIX = `drjax ${data.source} `;
const kept = new Map();
/** Sends "change" when an entry or a setting changes, here or in another tab. */
export const store = Object.assign(new EventTarget(), { failed: false });

function recall(key) {
  if (!kept.has(key)) {
    try {
      kept.set(key, JSON.parse(localStorage.getItem(PREFIX + key)));
    } catch {
      kept.set(key, null);
    }
  }
  return kept.get(key);
}

/** Keeps pairs of a key and a value. Null deletes. */
function keep(pairs) {
  for (const [key, value] of pairs) {
    kept.set(key, value);
    try {
      if (value === null) localStorage.removeItem(PREFIX + key);
      else localStorage.setItem(PREFIX + key, JSON.stringify(value));
    } catch {
      store.failed = true;
    }
  }
  store.dispatchEvent(new Event("change"));
}

addEventListener("storage", ({ key }) => {
  if (key === null) kept.clear();
  else if (key.startsWith(PREFIX)) kept.delete(key.slice(PREFIX.length));
  else return;
  store.dispatchEvent(new Event("change"));
});

export const entryOf = (photograph) => recall(photograph.id) ?? BLANK;
export const isEmpty = (entry) => entry.grade === null && entry.oedema === null && !entry.note;
export const isGraded = (photograph) => entryOf(photograph).grade !== null;
export const withEntries = () => photographs.filter((one) => !isEmpty(entryOf(one)));
export const unsaved = () => withEntries().filter((one) => !entryOf(one).saved).length;

/** Takes pairs of a photograph and its whole entry. */
export function setEntries(pairs) {
  keep(pairs.map(([photograph, entry]) => [photograph.id, entry]));
}

export function enter(photograph, changes) {
  const before = entryOf(photograph);
  const entry = { ...before, ...changes, time: new Date().toISOString(), saved: false };
  if (entry.grade !== before.grade) {
    // A grade uncovers the model's answer, so only the first can be blind. A cleared entry is
    // kept, to remember that.
    entry.blind = isBlind() && !recall("uncovered") && !before.uncovered;
    entry.uncovered = true;
  }
  if (entry.grade === UNGRADABLE) entry.oedema = null;
  setEntries([[photograph, entry]]);
}

export function forgetAll() {
  keep([...photographs.map(({ id }) => id), "uncovered", "blind"].map((key) => [key, null]));
}

export const hasStarted = () => recall("blind") !== null;
export const isBlind = () => recall("blind") !== false;

export function setBlind(blind) {
  keep(blind ? [["blind", true]] : [["blind", false], ["uncovered", true]]);
}

/** Whether the model's answer may be shown. A file that was not read has none to hide. */
export const isUncovered = (photograph) => !isBlind() || !photograph.url || isGraded(photograph);
