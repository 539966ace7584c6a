// What each key does. A button does what its key does.

import {
  BLANK,
  enter,
  entryOf,
  forgetAll,
  hasStarted,
  isBlind,
  isGraded,
  isUncovered,
  setBlind,
  store,
  UNGRADABLE,
  unsaved,
} from "./entries.js";
import { drawList, fillList, list, resetList, scrollToCurrent } from "./list.js";
import { byId, count, data, document, photographs, say, setPressed } from "./page.js";
import { choose, chosen, drawPatient, fillSheet, inViewingOrder, view } from "./patient.js";
import { loadTable, saveTable } from "./table.js";

const ZOOM_STEP = 1.5;
const PAN_STEP = 120; // pixels
const PANS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };

/** `from` is 0 for the patient's first photograph, and -1 for their last. */
function goTo(index, from = 0) {
  list.at = index;
  const patient = list.patients[index];
  choose(patient && inViewingOrder(patient).at(from));
  scrollToCurrent();
  drawList();
}

function stepPatient(by, from) {
  if (list.patients[list.at + by]) goTo(list.at + by, from);
  else say(by > 0 ? "This is the end of the list." : "This is the start of the list.");
}

function stepPhotograph(by) {
  const own = inViewingOrder(chosen.photograph.patient);
  const next = own[own.indexOf(chosen.photograph) + by];
  if (next) choose(next);
  else stepPatient(by, by > 0 ? 0 : -1);
}

function refill() {
  fillList();
  goTo(0);
}

function showQueue(refused) {
  if (isBlind()) return;
  list.refused = refused;
  byId("search").value = "";
  refill();
}

function judge(changes) {
  if (!chosen.viewer.isShown) {
    say("Nothing was entered, because this photograph is not on the screen.", true);
  } else if (chosen.photograph.status === "too_small" && changes.grade !== UNGRADABLE) {
    // Training could not read it, and would refuse the whole table.
    say(`Nothing was entered. ${data.advice.too_small}`, true);
  } else enter(chosen.photograph, changes);
}

function cycleOedema() {
  const { grade, oedema } = entryOf(chosen.photograph);
  if (grade === UNGRADABLE) say("Oedema cannot be entered for an ungradable photograph.", true);
  else judge({ oedema: oedema === null ? 1 : oedema === 1 ? 0 : null });
}

function toggleView(name) {
  view[name] = !view[name];
  drawPatient();
  if (name === "evidence" && view.evidence && !isUncovered(chosen.photograph)) {
    say("The evidence map is hidden until you grade this photograph.");
  }
}

function toggleBlind() {
  const question = "Show all the model's answers? No later grade will count as blind.";
  if (!isBlind() || confirm(question)) setBlind(!isBlind());
}

async function printSheet() {
  fillSheet();
  await Promise.allSettled([...byId("sheet").querySelectorAll("img")].map((one) => one.decode()));
  globalThis.print();
}

const PAGE_KEYS = {
  "/": () => byId("search").select(),
  "?": () => byId("help").showModal(),
  q: () => showQueue(!list.refused),
  b: toggleBlind,
  s: saveTable,
  l: () => byId("file").click(),
};
const PATIENT_KEYS = {
  ...Object.fromEntries(data.gradeNames.map((_, grade) => [grade, () => judge({ grade })])),
  u: () => judge({ grade: UNGRADABLE }),
  o: cycleOedema,
  n: () => byId("note").focus(),
  delete: () => enter(chosen.photograph, BLANK),
  backspace: () => enter(chosen.photograph, BLANK),
  arrowdown: () => stepPatient(1),
  arrowup: () => stepPatient(-1),
  arrowright: () => stepPhotograph(1),
  arrowleft: () => stepPhotograph(-1),
  home: () => goTo(0),
  end: () => goTo(list.patients.length - 1),
  "+": () => chosen.viewer.zoomBy(ZOOM_STEP),
  "=": () => chosen.viewer.zoomBy(ZOOM_STEP),
  "-": () => chosen.viewer.zoomBy(1 / ZOOM_STEP),
  z: () => chosen.viewer.toggleZoom(),
  r: () => toggleView("red-free"),
  c: () => toggleView("contrast"),
  e: () => toggleView("evidence"),
  f: () => toggleView("one-eye"),
  p: printSheet,
};

/** Does what a key does, and says whether it does anything. */
function press(key, shift = false) {
  const pan = shift && PANS[key] &&
    (() => chosen.viewer.pan(...PANS[key].map((way) => way * PAN_STEP)));
  const action = PAGE_KEYS[key] ?? (chosen.photograph && (pan || PATIENT_KEYS[key]));
  if (!action) return false;
  say("");
  action();
  return true;
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const key = event.key.toLowerCase();
  if (byId("start").open && key === "b") setBlind(true);
  else if (document.querySelector("dialog[open]")) return;
  else if (event.target.matches("input, select")) {
    if (key !== "enter" && key !== "escape") return;
    event.preventDefault();
    byId("list").focus({ preventScroll: true });
  } else if (press(key, event.shiftKey)) event.preventDefault();
});

for (const button of document.querySelectorAll("[data-key]")) {
  button.onclick = () => press(button.dataset.key.toLowerCase());
}
byId("graded-queue").onclick = () => showQueue(false);
byId("refused-queue").onclick = () => showQueue(true);
byId("search").oninput = byId("filter").onchange = refill;
byId("list").onscroll = drawList;
byId("list").onclick = ({ target }) => {
  const row = target.closest(".row");
  if (row) goTo(Number(row.dataset.index));
};
byId("note").oninput = () => enter(chosen.photograph, { note: byId("note").value });
byId("file").onchange = async ({ target }) => {
  if (target.files.length) await loadTable(target.files[0]);
  target.value = "";
};
byId("start-open").onclick = () => setBlind(false);
byId("start-blind").onclick = () => setBlind(true);
byId("start").onclose = () => hasStarted() || setBlind(true);
byId("close-help").onclick = () => byId("help").close();
byId("forget").onclick = () => {
  const lost = count(unsaved(), "entry is", "entries are");
  if (!confirm(`Clear all entries of this worklist? ${lost} not saved in a table.`)) return;
  byId("help").close();
  forgetAll();
};
addEventListener("resize", drawList);
addEventListener("beforeprint", fillSheet);
addEventListener("beforeunload", (event) => {
  if (store.failed && unsaved()) event.preventDefault();
});

let drawnBlind;

function draw() {
  if (drawnBlind !== isBlind()) {
    drawnBlind = isBlind();
    setPressed(byId("blind"), isBlind());
    byId("totals").hidden = isBlind();
    resetList();
    refill();
  }
  if (!hasStarted()) byId("start").showModal();
  else if (byId("start").open) {
    byId("start").close();
    byId("list").focus();
  }
  drawList();
  drawPatient();
  const [graded, waiting] = [photographs.filter(isGraded).length, unsaved()];
  byId("progress").textContent =
    `You have graded ${graded.toLocaleString("en")} of ${
      count(photographs.length, "photograph")
    }.` +
    (waiting ? ` Not yet in a saved table: ${waiting.toLocaleString("en")}.` : "");
  if (store.failed && waiting) {
    say("This browser cannot keep your entries. Save the table before you close the page.", true);
  }
}

store.addEventListener("change", draw);
draw();
