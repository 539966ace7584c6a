// One patient: their eyes side by side, the entry for the chosen photograph, and the printed sheet.

import { entryOf, isGraded, isUncovered, UNGRADABLE } from "./entries.js";
import { byId, data, element, setPressed } from "./page.js";
import { pictureOf, Viewer } from "./viewer.js";
import {
  entryWords,
  eyeName,
  modelAnswer,
  patientName,
  patientTags,
  siteAndVisit,
  urgencyClass,
} from "./words.js";

const EYES = ["right", "left", ""]; // as one faces the patient

export const view = { "red-free": false, contrast: false, evidence: false, "one-eye": false };
export const chosen = { photograph: null, viewer: null };
let panes = [];

/** By eye and name, since the order of their urgency would give the model's answers away. */
export function inViewingOrder(patient) {
  return patient.photographs.toSorted((a, b) =>
    EYES.indexOf(a.eye) - EYES.indexOf(b.eye) ||
    a.image.localeCompare(b.image, "en", { numeric: true })
  );
}

/** Shows a photograph beside its patient's other eye. With none, it shows nobody. */
export function choose(photograph) {
  if (photograph?.patient !== chosen.photograph?.patient) {
    for (const pane of panes) pane.viewer.close();
    panes = photograph ? groupsOf(photograph.patient).map(newPane) : [];
    byId("eyes").replaceChildren(...panes.map((pane) => pane.root));
  }
  const pane = panes.find(({ own }) => own.includes(photograph));
  if (pane && pane.viewer.photograph !== photograph) {
    const old = pane.viewer;
    pane.viewer = new Viewer(photograph);
    old.frame.replaceWith(pane.viewer.frame);
    old.close();
  }
  Object.assign(chosen, { photograph, viewer: pane?.viewer });
  drawPatient();
}

/** A pane's photographs are one eye's. Two that name no eye are likely a pair, and get one each. */
function groupsOf(patient) {
  const all = inViewingOrder(patient);
  if (all.length === 2) return all.map((one) => [one]);
  return EYES.map((eye) => all.filter((one) => one.eye === eye)).filter((own) => own.length);
}

function newPane(own) {
  const viewer = new Viewer(own[0]);
  const others = own.map((one, index) => {
    const button = element("button", "", `${index + 1}`);
    button.title = one.image;
    button.onclick = () => choose(one);
    return button;
  });
  const [name, answer] = [element("bdi", "muted"), element("div", "answer")];
  const side = (own[0].eye || own[0].patient.id) && element("b", "", eyeName(own[0].eye));
  const head = element("h3", "", side, name, ...own.length > 1 ? others : []);
  const root = element("section", "eye", head, viewer.frame, answer);
  const pane = { own, viewer, others, name, answer, root };
  root.onpointerdown = () => choose(pane.viewer.photograph);
  return pane;
}

function heading(patient) {
  const name = element("bdi", "", patientName(patient));
  const visit = element("bdi", "muted", siteAndVisit(patient));
  const tags = patientTags(patient);
  const model = tags.length ? [element("small", "", "Model: "), ...tags] : [];
  return [patient.id && "Patient ", name, " ", visit, " ", element("span", "said", ...model)];
}

const entryLine = (who, photograph) =>
  element("p", "yours", element("b", "", `${who}: `), entryWords(photograph));

export function drawPatient() {
  const { photograph } = chosen;
  byId("patient").hidden = !photograph;
  byId("nobody").hidden = Boolean(photograph);
  if (!photograph) return;
  byId("who").replaceChildren(...heading(photograph.patient));
  for (const [name, on] of Object.entries(view)) {
    setPressed(byId(name), on);
    byId("eyes").classList.toggle(name, on);
  }
  for (const { own, viewer, others, name, answer, root } of panes) {
    const shown = viewer.photograph;
    root.ariaCurrent = shown === photograph;
    name.textContent = name.title = shown.image;
    others.forEach((button, index) => {
      setPressed(button, own[index] === shown);
      button.className = urgencyClass(own[index]);
      button.textContent = `${index + 1}${isGraded(own[index]) ? " ✓" : ""}`;
    });
    answer.replaceChildren(entryLine("You", shown), ...modelAnswer(shown));
    viewer.showEvidence(view.evidence && isUncovered(shown));
  }
  const { grade, oedema, note } = entryOf(photograph);
  data.gradeNames.forEach((_, value) => setPressed(byId(`grade-${value}`), grade === value));
  setPressed(byId("ungradable"), grade === UNGRADABLE);
  setPressed(byId("oedema"), oedema !== null);
  byId("oedema-answer").textContent = [": no", ": yes"][oedema] ?? "";
  if (byId("note").value !== note) byId("note").value = note;
}

/** Fills the sheet that is printed in place of the page. */
export function fillSheet() {
  const patient = chosen.photograph?.patient;
  if (!patient) return byId("sheet").replaceChildren();
  const figures = inViewingOrder(patient).map((one) =>
    element(
      "figure",
      "",
      element(
        "h3",
        "",
        element("b", "", eyeName(one.eye)),
        " ",
        element("bdi", "muted", one.image),
      ),
      one.url && pictureOf(one),
      entryLine("Grader", one),
      entryOf(one).note && element("p", "", element("b", "", "Note: "), entryOf(one).note),
      ...modelAnswer(one),
    )
  );
  const today = new Date().toLocaleDateString("en-GB", { dateStyle: "long" });
  byId("sheet").replaceChildren(
    element("h2", "", ...heading(patient)),
    element("p", "muted", `Diabetic retinopathy grading. Printed on ${today}.`),
    element("div", "figures", ...figures),
  );
}
