// The view in which one question is typed and answered.

const FIELDS = ["passage", "question", "choices", "facts"];
const PAUSE_MILLISECONDS = 700;

// A tab keeps its own draft through a reload, and a new tab starts from the latest.
const draftMemories = [memory("sessionStorage", "draft"), memory("localStorage", "draft")];
const askForm = byId("ask");
const asking = { setAside: null, shown: null, count: 0, timer: 0 };

function readForm() {
  const texts = FIELDS.map((name) => [name, byId(name).value]);
  return { ...Object.fromEntries(texts), keepOwn: askForm.elements.keepOwn?.checked ?? false };
}

function exampleForm({ passage, question, choices, facts }) {
  return { passage, question, choices: choices.join("\n"), facts: served.takesFacts ? facts.join("\n") : "" };
}

const sameIn = (names, a, b) => names.every((name) => a[name] === b[name]);
const sameQuestion = (a, b) => sameIn(["passage", "question", "choices"], a, b);

function fitFields() {
  for (const field of FIELDS.map(byId)) {
    field.style.height = "";
    if (field.scrollHeight) field.style.height = `${field.scrollHeight + 2}px`;
  }
}

function formChanged() {
  const form = readForm();
  for (const kept of draftMemories) kept.save({ form, setAside: asking.setAside });
  const example = served.examples.find((example) => sameQuestion(exampleForm(example), form));
  byId("examples").querySelectorAll("button").forEach((button, index) => {
    button.setAttribute("aria-pressed", served.examples[index] === example);
  });
  byId("restore").hidden = !asking.setAside;
  suggestEdit(example?.edit ?? []);
  fitFields();
}

function suggestEdit([from, to]) {
  byId("suggestion").replaceChildren();
  if (!from || !byId("facts").value.includes(from)) return;
  const button = element("button", { type: "button", class: "link" }, `change “${from}” to “${to}”`);
  button.onclick = () => {
    byId("facts").value = byId("facts").value.replace(from, () => to);
    formChanged();
    ask({ reveal: true });
  };
  byId("suggestion").append("Edit a fact, and the answer follows. Try it: ", button);
}

function fillForm(form) {
  for (const name of FIELDS) byId(name).value = form[name] ?? "";
  if (askForm.elements.keepOwn) askForm.elements.keepOwn.checked = Boolean(form.keepOwn);
  forgetPending();
  asking.shown = null;
  byId("headline").replaceChildren();
  byId("result-panels").replaceChildren();
  showState("The answer will appear here.");
  clearErrors(askForm);
  showNotes("facts-notes", []);
  formChanged();
  if (form.question && form.choices) ask({});
}

// What the user typed is set aside, so that an example or Clear does not destroy it.
function replaceForm(form) {
  const typed = readForm();
  const isExample = served.examples.some((example) => sameQuestion(exampleForm(example), typed));
  const isUntouched = served.examples.some((example) => sameIn(FIELDS, exampleForm(example), typed));
  const isWorthKeeping = isExample ? !isUntouched && !asking.setAside : FIELDS.some((name) => typed[name].trim());
  if (form === asking.setAside) asking.setAside = null;
  if (isWorthKeeping) asking.setAside = typed;
  fillForm(form);
}

function forgetPending() {
  clearTimeout(asking.timer);
  return ++asking.count;
}

function showState(text, isStale = false) {
  byId("result-state").textContent = text;
  byId("result").classList.toggle("stale", isStale);
}

// With `reveal`, the answer or the field at fault is brought into view.
async function ask({ reveal }) {
  const form = readForm();
  const number = forgetPending();
  const hasNewFacts = !served.takesSentences && form.facts.trim() && form.facts !== asking.shown?.form.facts;
  clearErrors(askForm);
  showState(hasNewFacts ? "Reading your facts, which takes a few seconds…" : "Answering…", true);
  try {
    const { details, notes } = await callJson("ask", form);
    if (number !== asking.count) return;
    showAnswer(form, details);
    showNotes("facts-notes", notes);
    const { top } = byId("result").getBoundingClientRect();
    if (reveal && (top < 0 || top > innerHeight - 150)) byId("result").scrollIntoView({ behavior: "smooth" });
  } catch (error) {
    if (number !== asking.count) return;
    showState("No answer: see the message in the form.", true);
    showNotes("facts-notes", []);
    showError(error.field ?? "ask", error.message);
    if (reveal && error.field) byId(error.field).focus();
  }
}

function showAnswer(form, details) {
  const answer = details.choices[details.answer];
  const confidence = details.withFacts[details.answer];
  const before = asking.shown;
  const wasEdited = before && sameQuestion(before.form, form) && !sameIn(["facts", "keepOwn"], before.form, form);
  asking.shown = { form, answer, confidence };
  showState("Answer");
  byId("headline").replaceChildren(
    element(
      "p",
      { class: "given" },
      element("b", {}, answer),
      span("confidence", sureness(confidence)),
      wasEdited && before.answer !== answer && span("badge fixed", "⇄ changed"),
    ),
    caption(
      wasEdited && `Before your edit: “${before.answer}”, ${sureness(before.confidence)}. `,
      withoutFactsText(details),
    ),
  );
  const panels = [choicesPanel(details), factsPanel(details), passagePanel(details), foldedMatrices(details)];
  byId("result-panels").replaceChildren(element("div", { class: "evidence" }, panels));
  settlePanels(byId("result-panels"));
}

function withoutFactsText({ facts, choices, withoutFacts }) {
  if (!facts.length || !withoutFacts) return "";
  const top = largest(withoutFacts, 0);
  return `Without facts: “${choices[withoutFacts.indexOf(top)]}”, ${sureness(top)}.`;
}

function edited({ target }) {
  forgetPending();
  formChanged();
  clearErrors(target.parentElement);
  if (!asking.shown) return showState("The answer will appear here.");
  showState("Press Answer to update this.", true);
  // Sentences cost nothing to change. Triples are indexed anew, which is too slow for each pause.
  if (served.takesSentences && target.id === "facts") asking.timer = setTimeout(() => ask({}), PAUSE_MILLISECONDS);
}

function startQuestionView() {
  for (const example of served.examples) {
    const button = element("button", { type: "button" }, example.title);
    button.onclick = () => replaceForm(exampleForm(example));
    byId("examples").append(button);
  }
  askForm.oninput = edited;
  askForm.onsubmit = (event) => {
    event.preventDefault();
    ask({ reveal: true });
  };
  askForm.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) askForm.requestSubmit();
  };
  byId("clear").onclick = () => {
    replaceForm({});
    byId("passage").focus();
  };
  byId("restore").onclick = () => replaceForm(asking.setAside);
  addEventListener("resize", fitFields);

  const draft = draftMemories.map((kept) => kept.load()).find(Boolean);
  asking.setAside = draft?.setAside ?? null;
  fillForm(draft?.form ?? exampleForm(served.examples[0]));
}
