// Draws one question's evidence. Users' text only ever becomes text nodes, never markup.

const FIRST_FACTS = 8;

const shared = {{ {
  "choicesTitle": style.CHOICES_TITLE,
  "factsTitle": style.FACTS_TITLE,
  "factsCaption": style.FACTS_CAPTION,
  "decisiveCaption": style.DECISIVE_CAPTION,
  "smallestFullEffect": style.SMALLEST_FULL_EFFECT,
} | tojson }};

const byId = (id) => document.getElementById(id);

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

const span = (kind, ...children) => element("span", { class: kind }, ...children);
const caption = (...children) => element("p", { class: "caption" }, ...children);
const percent = (value) => `${(100 * value).toFixed(1)}%`;
const largest = (values, least) => values.reduce((a, b) => Math.max(a, b), least);
const bar = (kind, share) => element("i", { class: `bar ${kind}`, style: `width:${percent(share)}` });
const header = (scope, ...children) => element("th", { scope }, ...children);
const shade = (colour, share, base) =>
  `background-color:color-mix(in srgb,var(--${colour}) ${percent(share)},${base})`;

function panel(kind, title, ...children) {
  return element("section", { class: `panel ${kind}` }, element("h2", {}, title), ...children);
}

function scroller(label, content) {
  return element("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": label }, content);
}

function table(headers, body) {
  const head = element("tr", {}, headers.map((text) => header("col", span("label", text))));
  return element("table", {}, element("thead", {}, head), body);
}

function passagePanel({ passage, passageCaption }) {
  if (!passage.some(Boolean)) return null;
  const top = largest(passage.filter(Array.isArray).map((run) => run[1]), 1e-9);
  const runs = passage.map((run) => {
    if (!Array.isArray(run)) return run;
    const [token, weight, darkness, label, marked] = run;
    const attributes = {
      class: `token${marked ? " marked" : ""}${weight === top ? " top" : ""}`,
      style: shade("highlight", darkness, "transparent"),
      title: `${percent(weight)} of the attention`,
    };
    return element("span", attributes, token, label && element("small", {}, label));
  });
  const text = scroller("Passage", element("p", {}, runs));
  return panel("passage", "Passage", passageCaption && caption(passageCaption), text);
}

function choicesPanel({ choices, answer, gold, withFacts, withoutFacts, facts }) {
  const compared = facts.length && withoutFacts;
  const meter = (kind, value) =>
    span(`meter ${kind}`, span("unseen", `${kind} facts`), span("track", bar(kind, value)), percent(value));
  const order = [...choices.keys()].sort((a, b) => withFacts[b] - withFacts[a]);
  const rows = order.map((index) =>
    element(
      "li",
      index === answer ? { class: "chosen" } : {},
      span("number", `${index + 1}`),
      span(
        "choice",
        span("text", choices[index]),
        index === answer && span("badge", "chosen"),
        index === gold && span("badge right", "✓ right"),
      ),
      span("meters", meter("with", withFacts[index]), compared && meter("without", withoutFacts[index])),
    ),
  );
  const list = element("ul", {}, rows);
  if (!compared) return panel("choices", "Answer", list);
  const key = (kind) => span("key", element("i", { class: `bar ${kind}` }), `${kind} facts`);
  return panel("choices", shared.choicesTitle, caption(key("with"), key("without")), list);
}

function effectCell(effect, decisive, full) {
  if (effect === null) return element("td", { class: "caption" }, "not measured");
  const sign = effect > 0 ? "+" : effect < 0 ? "−" : "";
  const axis = span("axis", bar(effect < 0 ? "against" : "for", Math.abs(effect) / full / 2));
  const points = `${decisive ? "◆ " : ""}${sign}${Math.abs(100 * effect).toFixed(2)}`;
  return element("td", {}, span("effect", axis, points));
}

function factsPanel({ facts }) {
  if (!facts.length) return panel("facts", "Facts", caption("The model used no facts for this question."));
  const full = largest(facts.map((fact) => Math.abs(fact[4])), shared.smallestFullEffect);
  const rows = facts.map(([relation, subject, object, attention, effect, decisive, note]) =>
    element(
      "tr",
      {},
      header("row", subject, relation && [" ", span("relation", relation), " ", object], note && span("note", note)),
      element("td", {}, percent(attention)),
      effectCell(effect, decisive, full),
    ),
  );
  const body = element("tbody", {}, rows.slice(0, FIRST_FACTS));
  const toggle = element("button", { type: "button" }, `Show all ${facts.length} facts`);
  toggle.onclick = () => {
    const expand = body.children.length < rows.length;
    body.replaceChildren(...(expand ? rows : rows.slice(0, FIRST_FACTS)));
    toggle.textContent = expand ? "Show fewer" : `Show all ${facts.length} facts`;
  };
  return panel(
    "facts",
    shared.factsTitle,
    caption(shared.factsCaption, facts.some((fact) => fact[5]) && ` ${shared.decisiveCaption}`),
    table(["Fact", "Attention", "Effect"], body),
    rows.length > FIRST_FACTS && toggle,
  );
}

function matrixPanel(matrix) {
  const top = largest(matrix.values.flat(), 1e-9);
  const cell = (value) => {
    const attributes = { style: shade("heat", value / top, "var(--wash)"), class: value < 0.005 ? "zero" : "" };
    return element("td", attributes, (100 * value).toFixed(0));
  };
  const rows = matrix.rows.map((label, row) =>
    element("tr", {}, header("row", span("label", label)), matrix.values[row].map(cell)),
  );
  const grid = table(["", ...matrix.columns], element("tbody", {}, rows));
  return panel("matrix", matrix.title, caption(matrix.caption), scroller(matrix.title, grid));
}

// Column labels stand upright only where the matrix would not fit otherwise.
function fitMatrices(root) {
  for (const box of root.querySelectorAll(".matrix .scroller")) {
    box.classList.remove("upright");
    const widths = [...box.querySelectorAll("thead .label")].map((label) => label.offsetWidth);
    box.style.setProperty("--cell", `${largest(widths, 28) + 8}px`);
    box.classList.toggle("upright", box.scrollWidth > box.clientWidth);
  }
}

addEventListener("resize", () => fitMatrices(document));

// Once panels are in the document and so have a size.
function settlePanels(parent) {
  fitMatrices(parent);
  const passage = parent.querySelector(".passage .scroller");
  if (passage) passage.scrollTop = (passage.querySelector(".top")?.offsetTop ?? 0) - passage.clientHeight / 2;
}

function drawEvidence(parent, details, matrices = details.matrices.map(matrixPanel)) {
  parent.append(
    element(
      "div",
      { class: "evidence" },
      details.verdict && element("p", { class: "verdict" }, details.verdict),
      passagePanel(details),
      choicesPanel(details),
      factsPanel(details),
      matrices,
    ),
  );
  settlePanels(parent);
}
