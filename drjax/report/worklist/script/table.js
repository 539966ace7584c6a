// The table of labels: what a person entered, and nothing that the model said.

import { BLANK, entryOf, isEmpty, setEntries, UNGRADABLE, withEntries } from "./entries.js";
import { count, data, element, photographs, say } from "./page.js";

// As in drjax/data/tables/writing.py: text that a spreadsheet would run, or a reader would trim.
const needsGuard = (text) => /^'*([=+\-@\s])|\s$/.test(text);
const guarded = (text) => (needsGuard(text) ? `'${text}` : text);
const unguarded = (cell) => (cell[0] === "'" && needsGuard(cell) ? cell.slice(1) : cell.trim());
const quoted = (cell) => `"${guarded(String(cell ?? "")).replaceAll('"', '""')}"`;

function tableText(entered) {
  const grades = entered.map((one) => entryOf(one).grade).filter(Number.isInteger);
  // drjax refuses a column of only 0 and 1, which usually means no and yes.
  const label = (grade) => (grade === 1 && !grades.some((g) => g > 1) ? data.gradeNames[1] : grade);
  const ifGraded = (entry, answer) => (entry.grade === null ? null : Number(answer));
  const whose = Object.entries({
    patient: (one) => one.patient.id,
    eye: (one) => one.eye,
    visit: (one) => one.patient.visit,
    site: (one) => one.patient.site,
  }).filter(([, cell]) => photographs.some(cell));
  const columns = Object.entries({
    image: (one) => one.image,
    ...Object.fromEntries(whose),
    label: (_, entry) => (Number.isInteger(entry.grade) ? label(entry.grade) : null),
    oedema_label: (_, entry) => entry.oedema,
    gradable: (_, entry) => ifGraded(entry, entry.grade !== UNGRADABLE),
    blind: (_, entry) => ifGraded(entry, entry.blind),
    note: (_, entry) => entry.note,
    entered: (_, entry) => entry.time,
    checksum: (one) => one.id,
  });
  // By name, since the worklist's order would give the model's answers away.
  const rows = entered.toSorted((a, b) => (a.image < b.image ? -1 : 1))
    .map((one) => columns.map(([, cell]) => quoted(cell(one, entryOf(one)))));
  // Without the byte-order mark, Excel garbles names in other scripts.
  return `\ufeff${[columns.map(([header]) => header), ...rows].join("\r\n")}\r\n`;
}

export function saveTable() {
  const entered = withEntries();
  if (!entered.length) return say("There is nothing to save yet. Enter a grade first.", true);
  const link = element("a");
  link.href = URL.createObjectURL(new Blob([tableText(entered)], { type: "text/csv" }));
  link.download = `${data.name}_labels.csv`;
  link.click();
  setEntries(entered.map((one) => [one, { ...entryOf(one), saved: true }]));
  say(`Your browser is saving ${count(entered.length, "entry", "entries")} as ${link.download}.`);
}

/** Rows of cells. A spreadsheet may have saved the table with semicolons or tabs. */
function parseTable(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cell = `(?:"((?:[^"]|"")*)"|([^"${separator}\\r\\n][^${separator}\\r\\n]*|))`;
  const cells = new RegExp(`${cell}(${separator}|\\r\\n?|\\n|$)`, "y");
  const rows = [[]];
  while (cells.lastIndex < text.length) {
    const found = cells.exec(text);
    if (!found) throw new Error(`Row ${rows.length} has a quotation mark out of place.`);
    rows.at(-1).push(unguarded(found[1]?.replaceAll('""', '"') ?? found[2]));
    if (found[3] !== separator) rows.push([]);
  }
  return rows;
}

function parseEntry(row, number) {
  const choice = (header, answers) => {
    const cell = (row[header] ?? "").toLowerCase();
    if (cell && !answers.has(cell)) {
      throw new Error(`Row ${number} has "${cell}" in the column "${header}", which is not valid.`);
    }
    return answers.get(cell) ?? null;
  };
  const named = (names) =>
    new Map(names.flatMap((name, value) => [[name.toLowerCase(), value], [`${value}`, value]]));
  const yesNo = named(["no", "yes"]);
  const grade = choice("label", named(data.gradeNames).set(UNGRADABLE, UNGRADABLE));
  const entry = {
    ...BLANK,
    grade: choice("gradable", yesNo) === 0 ? UNGRADABLE : grade,
    oedema: choice("oedema_label", yesNo),
    blind: choice("blind", yesNo) === 1,
    note: row.note ?? "",
    time: row.entered ?? "",
    saved: true,
  };
  return { ...entry, uncovered: entry.grade !== null };
}

/** The entries for this page's photographs, and how many rows are of others. */
function readEntries(text) {
  const [first, ...rows] = parseTable(text);
  const headers = first.map((header) => header.toLowerCase());
  if (!headers.includes("image") || !headers.includes("label")) {
    throw new Error('It needs the columns "image" and "label", as this page saves them.');
  }
  // The checksum tells this folder's 1.jpg from another's.
  const byChecksum = new Map(photographs.map((one) => [one.id, one]));
  const byName = new Map(photographs.map((one) => [one.image, one]));
  const found = new Map();
  let others = 0;
  rows.forEach((cells, index) => {
    const row = Object.fromEntries(headers.map((header, column) => [header, cells[column]]));
    const entry = parseEntry(row, index + 2);
    const photograph = row.checksum ? byChecksum.get(row.checksum) : byName.get(row.image);
    if (isEmpty(entry)) return;
    if (found.has(photograph)) throw new Error(`Row ${index + 2} repeats ${photograph.image}.`);
    if (photograph) found.set(photograph, entry);
    else others += 1;
  });
  return { found: [...found], others };
}

export async function loadTable(file) {
  let found, others;
  try {
    const text = await file.text();
    if (text.includes("\ufffd")) throw new Error("Save it as CSV in UTF-8.");
    ({ found, others } = readEntries(text));
  } catch (error) {
    return say(`Nothing was loaded from ${file.name}. ${error.message}`, true);
  }
  const differs = ([photograph, entry]) =>
    !isEmpty(entryOf(photograph)) &&
    ["grade", "oedema", "note"].some((field) => entry[field] !== entryOf(photograph)[field]);
  const rivals = found.filter(differs).length;
  const question = `The table disagrees with your entries for ${count(rivals, "photograph")}. ` +
    "Replace yours? If you cancel, yours are kept and the table's other rows are loaded.";
  if (rivals && !confirm(question)) found = found.filter((pair) => !differs(pair));
  setEntries(found);
  const left = others ? ` Left out: ${count(others, "row")} of other photographs.` : "";
  say(`Loaded ${count(found.length, "entry", "entries")} from ${file.name}.${left}`, others > 0);
}
