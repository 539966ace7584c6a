// The model's answers and the person's entries, in words. Blind mode is enforced here.

import { entryOf, isUncovered, UNGRADABLE } from "./entries.js";
import { data, element } from "./page.js";

// In the order of Urgency in urgency.py.
const URGENCIES = [
  ["Not graded", "refused"],
  ["Not referable", "clear"],
  ["Other finding", "referable"],
  ["Referable", "referable"],
  ["Sight-threatening", "urgent"],
];
export const [NOT_GRADED, NOT_REFERABLE, OTHER_FINDING, REFERABLE, SIGHT_THREATENING] = URGENCIES
  .keys();

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const eyeName = (eye) => (eye ? `${capitalised(eye)} eye` : "Eye not stated");
export const patientName = (patient) => patient.id || patient.photographs[0].image;
export const siteAndVisit = ({ site, visit }) => [site, visit].filter(Boolean).join(", ");
const gradeName = (grade) => `${grade} ${data.gradeNames[grade]}`;
const tag = (words, kind) => element("span", `tag ${kind}`, words);

function percent(p, under = "under ", over = "over ") {
  return p > 0.995 ? `${over}99%` : p < 0.005 ? `${under}1%` : `${Math.round(100 * p)}%`;
}

/** The class that colours what the model made of a photograph. */
export const urgencyClass = (one) => (isUncovered(one) ? URGENCIES[one.urgency][1] : "");

/** What the model makes of a patient. An eye that it could not grade clears nobody. */
export function patientTags(patient) {
  if (!patient.photographs.every(isUncovered)) return [];
  const { urgency } = patient.photographs[0];
  const eyes = new Set(patient.photographs.map((one) => one.eye));
  return [
    !(patient.incomplete && urgency === NOT_REFERABLE) && tag(...URGENCIES[urgency]),
    patient.incomplete && urgency !== NOT_GRADED && tag("Eye ungraded", "refused"),
    eyes.size === 1 && !eyes.has("") && tag("One eye only", "refused"),
  ].filter(Boolean);
}

export function riskWords(patient) {
  const [{ urgency, risk }] = patient.photographs;
  return urgency !== NOT_GRADED && patient.photographs.every(isUncovered) ? percent(risk) : "";
}

export function modelAnswer(photograph) {
  if (!isUncovered(photograph)) {
    return [element("p", "muted", "The model's answer is hidden until you grade this photograph.")];
  }
  const { urgency, status, grade, pGrade, quality } = photograph;
  if (urgency === NOT_GRADED) {
    const advice = `${data.advice[status]} This eye may still have disease.`;
    return [
      element("p", "", element("b", "", "Model: "), tag(...URGENCIES[urgency]), ` ${advice}`),
    ];
  }
  const facts = [
    `Referable: ${photograph.referable ? "yes" : "no"} (${percent(photograph.pReferable)}).`,
    ...Object.entries(photograph.tasks).map(([task, [answer, p]]) => {
      const words = ["no", "yes"][answer] ?? `yes, level ${answer}`;
      return `${capitalised(data.tasks[task])}: ${words} (${percent(p)}).`;
    }),
    quality === null ? "" : `Quality: ${quality.toFixed(2)} of 1.`,
    photograph.why,
  ];
  const bars = pGrade.map((p, index) => {
    const bar = element("span", "", `${index}: ${percent(p, "<", ">")}`);
    bar.style.setProperty("--p", `${100 * p}%`);
    bar.title = data.gradeNames[index];
    return bar;
  });
  const heading = element("b", "", `Model: ${grade < 0 ? "" : gradeName(grade)} `);
  return [
    element("p", "", heading, tag(...URGENCIES[urgency])),
    element("p", "", facts.join(" ")),
    element("p", "bars", ...bars),
  ];
}

export function entryWords(photograph) {
  const { grade, oedema } = entryOf(photograph);
  return [
    grade === null ? "not graded" : grade === UNGRADABLE ? UNGRADABLE : gradeName(grade),
    ["no oedema", "oedema"][oedema],
  ].filter(Boolean).join(", ");
}
