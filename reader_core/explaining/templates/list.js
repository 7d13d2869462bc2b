// Lists, filters and sorts answered questions.

const PAGE_SIZE = 50;
const BADGES = {
  right: "✓ right",
  wrong: "✗ wrong",
  fixed: "▲ fixed",
  broken: "▼ broken",
  changed: "⇄ changed",
  doubtful: "? review",
};
const FILTERS = {
  "": "All",
  doubtful: "To review",
  wrong: "Wrong",
  fixed: "Fixed by facts",
  broken: "Broken by facts",
  changed: "Changed by facts",
};
const ORDERS = {
  "In file order": (a, b) => a.index - b.index,
  "Least sure first": (a, b) => a.confidence - b.confidence,
  "Most sure first": (a, b) => b.confidence - a.confidence,
};

const thousands = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${thousands(count)} ${noun}${count === 1 ? "" : "s"}`;
const sureness = (confidence) => `${confidence < 0.995 ? Math.round(100 * confidence) : "over 99"}% sure`;

function questionText({ question }) {
  const parts = question.split(/(\bX{5,}\b)/i);
  return parts.map((part, index) => (index % 2 ? span("blank", part) : part));
}

function badges({ tags }) {
  const implied = tags.includes("fixed") || tags.includes("broken") ? "changed" : "";
  const shown = tags.filter((tag) => tag !== implied);
  return span("badges", shown.map((tag) => span(`badge ${tag}`, BADGES[tag])));
}

function listItem(entry, open) {
  const about = span(
    "about",
    span("answer", entry.answer),
    span("confidence", sureness(entry.confidence)),
    entry.expected && span("expected", `Expected: ${entry.expected}`),
    span("id", `#${entry.id}`),
  );
  const item = element("details", {}, element("summary", {}, span("question", questionText(entry)), about, span("badges")));
  item.ontoggle = () => item.open && !item.querySelector(".evidence") && open(item, entry.index);
  return item;
}

// `open(item, index)` draws a question's evidence. Returns a function that takes the entries, each
// with its `index`, and may be called again as they change; items that are open stay so.
function questionList(parent, filters, open) {
  const radios = ["", ...filters].map((tag) => element("input", { type: "radio", name: "filter", value: tag }));
  const labels = radios.map((radio) => element("label", {}, radio, ` ${FILTERS[radio.value]} `, element("b", {})));
  const search = element("input", {
    id: "search",
    type: "search",
    placeholder: "Search",
    "aria-label": "Search questions, answers and ids",
  });
  const order = element("select", { "aria-label": "Order" }, Object.keys(ORDERS).map((name) => new Option(name)));
  const group = element("div", { role: "radiogroup", "aria-label": "Questions to show" }, labels);
  const controls = element("div", { id: "controls" }, group, search, order);
  const list = element("div", { id: "list" });
  const status = element("p", { class: "caption", role: "status" });
  const more = element("button", { type: "button" }, "Show more");
  parent.replaceChildren(controls, list, element("footer", {}, status, more));
  radios[0].checked = true;

  const items = [];
  let entries = [];
  let most = PAGE_SIZE;
  const tagged = (tag) => entries.filter(({ tags }) => !tag || tags.includes(tag));

  function draw() {
    const sought = search.value.trim().toLowerCase();
    const matches = tagged(radios.find((radio) => radio.checked).value)
      .filter(({ id, question, answer }) => [id, question, answer].some((text) => text.toLowerCase().includes(sought)))
      .sort(ORDERS[order.value]);
    const shown = matches.slice(0, most).map((entry) => {
      const item = (items[entry.index] ??= listItem(entry, open));
      item.querySelector(".badges").replaceWith(badges(entry));
      return item;
    });
    // Items that are in place are not touched, which would take the focus from them.
    shown.forEach((item, place) => list.children[place] === item || list.insertBefore(item, list.children[place] ?? null));
    while (list.children.length > shown.length) list.lastChild.remove();
    more.hidden = shown.length === matches.length;
    status.textContent = matches.length
      ? `Showing ${thousands(shown.length)} of ${thousands(matches.length)}`
      : "No question matches.";
  }

  controls.oninput = () => {
    most = PAGE_SIZE;
    draw();
  };
  more.onclick = () => {
    most += PAGE_SIZE;
    draw();
    list.children[most - PAGE_SIZE].firstChild.focus();
  };
  return (latest) => {
    entries = latest;
    for (const label of labels) label.lastChild.textContent = thousands(tagged(label.firstChild.value).length);
    draw();
  };
}

function unansweredList(errors) {
  const list = element("ul", {}, errors.map((error) => element("li", {}, error)));
  const title = element("h2", {}, `${counted(errors.length, "question")} got no answer`);
  return element("section", { id: "unanswered" }, title, scroller("Questions with no answer", list));
}
