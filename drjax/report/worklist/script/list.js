// The queues of patients. Only the rows in sight exist, so that a long list costs nothing.

import { entryOf, isBlind, isGraded, isUncovered, UNGRADABLE } from "./entries.js";
import { byId, count, data, element, setPressed } from "./page.js";
import {
  NOT_GRADED,
  NOT_REFERABLE,
  OTHER_FINDING,
  patientName,
  patientTags,
  REFERABLE,
  riskWords,
  SIGHT_THREATENING,
  siteAndVisit,
} from "./words.js";

const ROW_HEIGHT = 52;

const worst = (patient) => patient.photographs[0].urgency;
const isDone = (patient) => patient.photographs.every((one) => !one.url || isGraded(one));
const anyPhotograph = (test) => (patient) => patient.photographs.some(test);

function disagrees(photograph) {
  const { grade, oedema } = entryOf(photograph);
  if (grade === null || photograph.urgency === NOT_GRADED) return false;
  const modelOedema = photograph.tasks.oedema?.[0];
  if (oedema !== null && modelOedema !== undefined && oedema !== Math.sign(modelOedema)) {
    return true;
  }
  if (grade === UNGRADABLE) return true;
  return photograph.grade < 0 ? grade >= 2 !== photograph.referable : grade !== photograph.grade;
}

const FILTERS = {
  "All patients": () => true,
  "Still to grade": (patient) => !isDone(patient),
  "Graded by you": anyPhotograph(isGraded),
  "Ungradable to you": anyPhotograph((one) => entryOf(one).grade === UNGRADABLE),
  "With a note": anyPhotograph((one) => entryOf(one).note),
  "You and the model differ": anyPhotograph(disagrees),
};
const MODEL_FILTERS = {
  "Sight-threatening": (patient) => worst(patient) === SIGHT_THREATENING,
  "Referable or worse": (patient) => worst(patient) >= REFERABLE,
  ...Object.keys(data.tasks).some((task) => task !== "oedema") &&
    { "Other finding only": (patient) => worst(patient) === OTHER_FINDING },
  "Not referable": (patient) => worst(patient) === NOT_REFERABLE && !patient.incomplete,
};

// An ID is a digest, so this order is random, and the same at every visit to the page.
const leastId = (patient) => patient.photographs.map((one) => one.id).sort()[0];
const shuffled = data.patients.map((patient) => [leastId(patient), patient])
  .sort(([a], [b]) => (a < b ? -1 : 1)).map(([, patient]) => patient);
const gradedQueue = data.patients.filter((patient) => worst(patient) !== NOT_GRADED);
const refusedQueue = data.patients.filter((patient) => patient.incomplete);

export const list = { patients: [], at: 0, refused: !gradedQueue.length };

/** Offers the queues and the filters that the mode allows. */
export function resetList() {
  const names = Object.keys(isBlind() ? FILTERS : { ...FILTERS, ...MODEL_FILTERS });
  byId("filter").replaceChildren(...names.map((name) => element("option", "", name)));
  byId("queues").hidden = isBlind();
  const title = (words, queue) =>
    isBlind() ? "" : `${words} (${queue.length.toLocaleString("en")})`;
  byId("graded-queue").textContent = title("By urgency", gradedQueue);
  byId("refused-queue").textContent = title("Not graded", refusedQueue);
  byId("refused-queue").classList.toggle("refused", !isBlind() && refusedQueue.length > 0);
  byId("search").value = "";
}

/** Applies the queue, the filter and the search. Grading does not, so nobody vanishes meanwhile. */
export function fillList() {
  const sought = byId("search").value.trim().toLowerCase();
  const matches = ({ id, site, visit, photographs }) =>
    [id, site, visit, ...photographs.flatMap((one) => [one.image, entryOf(one).note])]
      .some((text) => text.toLowerCase().includes(sought));
  // A search covers both queues, or it would say that a patient is not here.
  const queue = isBlind() ? shuffled : sought ? data.patients : openQueue();
  list.patients = queue.filter({ ...FILTERS, ...MODEL_FILTERS }[byId("filter").value])
    .filter(matches);
  list.at = 0;
  setPressed(byId("graded-queue"), !list.refused && !sought);
  setPressed(byId("refused-queue"), list.refused && !sought);
  let order = `. Each percentage is the probability of ${data.riskOf}`;
  if (list.refused && !sought) order = " with an eye to check by hand or photograph again";
  if (isBlind()) order = ", in random order";
  const noun = data.patients.some((patient) => patient.id) ? "patient" : "photograph";
  byId("order").textContent = count(list.patients.length, noun) + order;
  byId("rows").style.height = `${list.patients.length * ROW_HEIGHT}px`;
}

const openQueue = () => (list.refused ? refusedQueue : gradedQueue);

export function scrollToCurrent() {
  const [box, top] = [byId("list"), list.at * ROW_HEIGHT];
  box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + ROW_HEIGHT - box.clientHeight));
}

export function drawList() {
  const box = byId("list");
  const first = Math.max(0, Math.floor(box.scrollTop / ROW_HEIGHT) - 2);
  const inSight = list.patients.slice(first, first + box.clientHeight / ROW_HEIGHT + 6);
  byId("rows").replaceChildren(...inSight.map((patient, index) => listRow(patient, first + index)));
  box.setAttribute("aria-activedescendant", `row-${list.at}`);
}

function listRow(patient, index) {
  const { photographs } = patient;
  const grades = photographs.filter(isGraded).map((one) => entryOf(one).grade);
  // The person's worst grade, and U beside it if they could not grade some photograph.
  const yours = [
    ...grades.filter(Number.isInteger).sort().slice(-1),
    ...grades.includes(UNGRADABLE) ? ["U"] : [],
  ].join(", ");
  const tags = patientTags(patient);
  const size = !photographs.every(isUncovered) && count(photographs.length, "photograph");
  const row = element(
    "div",
    "row",
    element(
      "span",
      "who",
      element("bdi", "", patientName(patient)),
      " ",
      element("bdi", "muted", siteAndVisit(patient)),
    ),
    element("span", "done", yours && `You: ${yours}${isDone(patient) ? " ✓" : " so far"}`),
    element("span", "muted", riskWords(patient)),
    element("span", "tags muted", ...tags, size),
  );
  Object.assign(row, { id: `row-${index}`, role: "option", ariaSelected: index === list.at });
  Object.assign(row, { ariaPosInSet: index + 1, ariaSetSize: list.patients.length });
  row.dataset.index = index;
  row.style.cssText = `top: ${index * ROW_HEIGHT}px; height: ${ROW_HEIGHT}px`;
  return row;
}
