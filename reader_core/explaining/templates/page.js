// Lists and filters the questions.

const PAGE_SIZE = 50;
const BADGES = {
  right: "✓ right",
  wrong: "✗ wrong",
  fixed: "▲ fixed",
  broken: "▼ broken",
  changed: "⇄ changed",
};

const entries = readJson("entries").map((entry, index) => ({ ...entry, index }));
const byId = (id) => document.getElementById(id);

function questionText({ question }) {
  const parts = question.split(/(\bX{5,}\b|_{3,})/i);
  return parts.map((part, index) => (index % 2 ? span("blank", part) : part));
}

function badges({ tags }) {
  // Fixed and broken already say that the answer changed.
  const shown = tags.slice(0, 2);
  return span("badges", shown.map((tag) => span(`badge ${tag}`, BADGES[tag])));
}

function listItem(entry) {
  const summary = element(
    "summary",
    {},
    span("question", questionText(entry)),
    span("about", span("answer", entry.answer), span("id", `#${entry.id}`)),
    badges(entry),
  );
  const item = element("details", {}, summary);
  item.addEventListener("toggle", () => drawEvidence(item, entry.index), { once: true });
  return item;
}

function showList() {
  const list = byId("list");
  let matches = [];

  function extend() {
    const items = matches.slice(list.children.length, list.children.length + PAGE_SIZE).map(listItem);
    list.append(...items);
    byId("more").hidden = list.children.length === matches.length;
    byId("status").textContent = matches.length
      ? `Showing ${list.children.length.toLocaleString("en")} of ${matches.length.toLocaleString("en")}`
      : "No question matches.";
    return items;
  }

  function filter() {
    const tag = document.querySelector("[name=filter]:checked").value;
    const sought = byId("search").value.trim().toLowerCase();
    matches = entries.filter(
      ({ tags, id, question, answer }) =>
        (!tag || tags.includes(tag)) &&
        [id, question, answer].some((text) => text.toLowerCase().includes(sought)),
    );
    list.replaceChildren();
    extend();
  }

  byId("controls").oninput = filter;
  byId("more").onclick = () => extend()[0].firstChild.focus();
  filter();
}

function showOnly(entry) {
  const about = span("about", span("id", `Question ${entry.id}`), badges(entry));
  byId("only").append(element("header", {}, about, element("h1", {}, questionText(entry))));
  drawEvidence(byId("only"), entry.index);
}

if (byId("only")) showOnly(entries[0]);
else showList();

addEventListener("resize", () => fitMatrices(document));

// In a notebook, the frame grows to fit, so that it needs no scroll bar of its own.
if (document.body.classList.contains("embedded") && window.frameElement) {
  new ResizeObserver(() => {
    frameElement.style.height = `${Math.ceil(document.body.getBoundingClientRect().height)}px`;
  }).observe(document.body);
}
