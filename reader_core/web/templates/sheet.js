// The view in which files are sent, and their answers are watched and reviewed.

const POLL_MILLISECONDS = 400;
const RETRY_MILLISECONDS = 3000;
const NOUNS = { questions: "question", facts: "fact" };

// The server keeps files and answers under keys, so a reload needs only those.
const sheetMemory = memory("sessionStorage", "sheet");
const sheet = sheetMemory.load() ?? { questions: null, facts: null, keepOwn: false, key: null, threshold: 70 };
const chosenFiles = {};
const sending = {};
let redrawAnswers = () => {};

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function changeSheet(changes) {
  sheetMemory.save(Object.assign(sheet, changes));
  for (const [kind, noun] of Object.entries(NOUNS)) {
    const upload = sheet[kind];
    const described = upload ? `${upload.name}: ${counted(upload.count, noun)}` : "";
    byId(`${kind}-chosen`).textContent = sending[kind] ? `Reading ${chosenFiles[kind].name}…` : described;
    byId(`${kind}-drop`).classList.toggle("filled", Boolean(upload));
    byId(`${kind}-remove`).hidden = !upload && !chosenFiles[kind];
    showNotes(`${kind}-file-notes`, upload?.notes ?? []);
  }
  byId("keep-own-field").hidden = !(sheet.facts && served.hasOwnFacts);
  byId("start").disabled = Object.values(sending).some(Boolean);
}

function chooseFile(kind, file) {
  chosenFiles[kind] = file;
  if (kind === "questions") {
    byId("numbering").value = "";
    byId("numbering-field").hidden = true;
  }
  sendFile(kind);
}

async function sendFile(kind) {
  const file = chosenFiles[kind];
  const attempt = (sending[kind] = file && {});
  clearErrors(byId(`${kind}-drop`).parentElement);
  byId("sheet-error").textContent = "";
  changeSheet({ [kind]: null });
  if (!file) return;
  const query = new URLSearchParams({ name: file.name, answers_from: byId("numbering").value });
  const outcome = await readFile(file)
    .then((content) => callJson(`${kind}?${query}`, content))
    .catch((error) => error);
  if (sending[kind] !== attempt) return;
  sending[kind] = null;
  const failed = outcome instanceof Error;
  if (failed) showError(`${kind}-file`, outcome.message);
  if (outcome.asksNumbering || outcome.field === "numbering") byId("numbering-field").hidden = false;
  changeSheet({ [kind]: failed ? null : outcome });
}

async function readFile(file) {
  if (file.size > served.uploadBytes) {
    throw new Error(`${file.name} is over the limit of ${served.uploadBytes / 1e6} MB; split it`);
  }
  try {
    return new Blob([await file.arrayBuffer()]);
  } catch {
    throw new Error(`${file.name} cannot be opened; choose it again`);
  }
}

async function startSheet(event) {
  event.preventDefault();
  byId("sheet-error").textContent = "";
  if (!sheet.questions) {
    if (!byId("questions-file-error").textContent) showError("questions-file", "choose a file of questions first");
    return byId("questions-file").focus();
  }
  // Answers without the facts that the user meant to give would look like answers with them.
  if (chosenFiles.facts && !sheet.facts) {
    return showError("sheet", "the file of facts could not be used; choose another, or remove it");
  }
  byId("start").disabled = true;
  try {
    await stopSheet();
    const { key } = await callJson("sheets", { questions: sheet.questions.key, facts: sheet.facts?.key, keepOwn: sheet.keepOwn });
    changeSheet({ key, factsName: sheet.facts?.name });
    watchSheet(key, true);
  } catch (error) {
    changeSheet({});
    showError(error.field ?? "sheet", error.message);
  }
}

const stopSheet = () => sheet.key && call(`sheets/${sheet.key}/stop`, {}).catch(() => {});

async function watchSheet(key, reveal) {
  const rows = [];
  let updateList;
  byId("answers").hidden = true;
  while (sheet.key === key) {
    const progress = await callJson(`sheets/${key}?from=${rows.length}`).catch((error) => error);
    if (sheet.key !== key) return;
    if (progress instanceof Error) {
      showError(updateList ? "answers" : "sheet", progress.message);
      if (progress.status === 404) return changeSheet({ key: null });
      await pause(RETRY_MILLISECONDS);
      continue;
    }
    const isFirst = !updateList;
    const filters = progress.labelled ? ["doubtful", "wrong"] : ["doubtful"];
    updateList ??= questionList(byId("sheet-list"), filters, (item, row) => openRow(key, item, row));
    rows.push(...progress.rows);
    redrawAnswers = () => drawAnswers(rows, updateList);
    drawProgress(progress);
    if (isFirst || progress.rows.length) redrawAnswers();
    if (isFirst && reveal) byId("answers").scrollIntoView({ behavior: "smooth" });
    if (rows.length < progress.answered) continue;
    if (!progress.running) return;
    await pause(POLL_MILLISECONDS);
  }
}

function drawProgress({ name, answered, total, running, failure }) {
  const source = sheet.factsName ? `${name}, with ${sheet.factsName}` : name;
  const part = `${thousands(answered)} of ${counted(total, "question")}`;
  const state = running ? (answered ? part : "getting ready…") : answered < total ? `stopped after ${part}` : "done";
  byId("progress-text").textContent = `${source}: ${state}`;
  if (answered) Object.assign(byId("progress"), { max: total, value: answered });
  else byId("progress").removeAttribute("value");
  byId("progress").hidden = byId("stop").hidden = !running;
  byId("download").hidden = running;
  byId("download").onclick = () => download(name);
  byId("answers").hidden = false;
  byId("answers-error").textContent = failure && asSentence(failure);
}

function tile(label, value, note) {
  return element("div", { class: "tile" }, element("dt", {}, label), element("dd", {}, element("b", {}, value), " ", span("", note)));
}

function drawAnswers(rows, updateList) {
  const errors = rows.filter((row) => row.error).map((row) => row.error);
  const entries = rows.flatMap((row, index) => {
    if (row.error) return [];
    return { ...row, index, tags: row.confidence < sheet.threshold / 100 ? [...row.marks, "doubtful"] : row.marks };
  });
  const count = (tag) => entries.filter(({ tags }) => tags.includes(tag)).length;
  const [right, marked] = [count("right"), count("right") + count("wrong")];
  const tiles = [
    tile("Answered", thousands(entries.length), ""),
    marked && tile("Right", `${Math.round((100 * right) / marked)}%`, `${thousands(right)} of ${thousands(marked)}`),
    tile("To review", thousands(count("doubtful")), `less than ${sheet.threshold}% sure`),
    errors.length && tile("No answer", thousands(errors.length), "listed below the answers"),
  ];
  byId("summary").replaceChildren(...tiles.filter(Boolean));
  byId("threshold-field").hidden = byId("sheet-list").hidden = !entries.length;
  updateList(entries);
  byId("sheet-unanswered").replaceChildren(errors.length ? unansweredList(errors) : "");
}

async function openRow(key, item, row) {
  if (item.ariaBusy) return;
  item.ariaBusy = "true";
  item.querySelector(".waiting")?.remove();
  const waiting = item.appendChild(element("p", { class: "waiting caption" }, "Weighing the evidence…"));
  try {
    const details = await callJson(`sheets/${key}/evidence/${row}`);
    drawEvidence(item, details, foldedMatrices(details));
    waiting.remove();
  } catch (error) {
    waiting.className = "waiting error";
    waiting.textContent = asSentence(error.message);
  }
  item.ariaBusy = null;
}

// Fetched, because a plain link could not carry the token.
async function download(name) {
  try {
    const response = await call(`sheets/${sheet.key}/answers.csv?min_confidence=${sheet.threshold / 100}`);
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: `${name.replace(/\.\w+$/, "")}-answers.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    showError("answers", error.message);
  }
}

function startSheetView() {
  for (const kind of Object.keys(NOUNS)) {
    const [zone, input] = [byId(`${kind}-drop`), byId(`${kind}-file`)];
    input.onchange = () => {
      if (input.files.length) chooseFile(kind, input.files[0]);
      input.value = ""; // So that the same file, once corrected, can be chosen again.
    };
    zone.ondragover = () => zone.classList.add("over");
    zone.ondragleave = () => zone.classList.remove("over");
    zone.ondrop = ({ dataTransfer: { files } }) => {
      zone.classList.remove("over");
      if (files.length > 1) showError(`${kind}-file`, "drop one file at a time");
      else if (files.length) chooseFile(kind, files[0]);
    };
    byId(`${kind}-remove`).onclick = () => chooseFile(kind, null);
  }
  // A file that is dropped beside its box would otherwise replace the page.
  for (const type of ["dragover", "drop"]) {
    addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  }
  byId("numbering").onchange = () => sendFile("questions");
  byId("keep-own").checked = sheet.keepOwn;
  byId("keep-own").onchange = ({ target }) => changeSheet({ keepOwn: target.checked });
  byId("threshold").value = sheet.threshold;
  byId("threshold").oninput = ({ target }) => {
    changeSheet({ threshold: Math.min(Math.max(Number(target.value), 0), 100) });
    redrawAnswers();
  };
  byId("sheet").onsubmit = startSheet;
  byId("stop").onclick = stopSheet;
  changeSheet({});
  if (sheet.key) watchSheet(sheet.key, false);
}
