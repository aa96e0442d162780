// Saves the checks that are shown, as CSV for a spreadsheet or as JSON Lines for a program.

// Returns a check as one flat record. With several judges, each has its own columns.
function recordOf(list, check, judges) {
  const found = list.cases[check.case];
  const view = viewOf(list, found) ?? {};
  const record = {
    caseId: found.id, rubricId: list.rubrics[check.rubric].id, repeat: check.repeat ?? 0,
    expected: check.label, answer: check.answer, note: list.texts[check.note],
  };
  check.verdicts.forEach((verdict, judge) => {
    const { status, agreement, pick, confidence, pass, fail, score, reason } = verdict;
    const own = { judged: status, agreement, pick, confidence, pPass: pass, pFail: fail, score, reason: list.texts[reason] };
    const prefix = judges.length > 1 ? `${letterOf(judge)}.` : "";
    for (const [name, value] of Object.entries(own)) record[prefix + name] = value;
  });
  // Simulated answers stay marked, wherever they go.
  record.simulated = document.querySelector(".simulated") !== null;
  for (const name of Object.keys(SECTION_TITLES)) {
    record[name] = view[name]?.map(([title, text]) => (title ? `[[ ${title} ]]\n${text}` : text)).join("\n\n");
  }
  for (const [name, value] of Object.entries(found.metadata ?? {})) record[`metadata.${name}`] = value;
  return record;
}

// A spreadsheet would run such text as a formula, or save it as another number or a date.
const RISKY_CELL = /^'*(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]|(?:0\d+|\d{12,}|\d+(?:[-/:e]\d+)+)$)/i;

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${RISKY_CELL.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function asCsv(records) {
  const filled = new Set();
  const names = new Set();
  for (const record of records) {
    for (const [name, value] of Object.entries(record)) {
      names.add(name);
      if (value !== undefined) filled.add(name);
    }
  }
  const columns = [...names].filter((name) => filled.has(name));
  const rows = [columns, ...records.map((record) => columns.map((name) => record[name]))];
  // Without the byte order mark, Excel would not read the file as UTF-8.
  return ["\ufeff", ...rows.map((row) => `${row.map(csvCell).join(",")}\r\n`)];
}

function exportChecks(list, checks, judges, format) {
  const records = checks.map((check) => recordOf(list, check, judges));
  const lines = format === "csv" ? asCsv(records) : records.map((record) => `${JSON.stringify(record)}\n`);
  const address = URL.createObjectURL(new Blob(lines, { type: "application/octet-stream" }));
  el("a", { href: address, download: `checks.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
