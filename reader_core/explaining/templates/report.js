// Draws the report from the data that it carries.

const report = JSON.parse(byId("report").textContent);
const entries = report.entries.map((entry, index) => ({ ...entry, index }));

async function openPacked(parent, index) {
  const bytes = Uint8Array.from(atob(byId(`details-${index}`).textContent), (c) => c.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  drawEvidence(parent, await new Response(unpacked).json());
}

function showOnly(entry) {
  const about = span("about", span("id", `Question ${entry.id}`), badges(entry));
  byId("only").append(element("header", {}, about, element("h1", {}, questionText(entry))));
  openPacked(byId("only"), entry.index);
}

if (byId("only")) showOnly(entries[0]);
else questionList(byId("questions"), report.filters, openPacked)(entries);
if (report.errors.length) document.querySelector("main").append(unansweredList(report.errors));

// In a notebook, the frame grows to fit, so that it needs no scroll bar of its own.
if (document.body.classList.contains("embedded") && window.frameElement) {
  new ResizeObserver(() => {
    frameElement.style.height = `${Math.ceil(document.body.getBoundingClientRect().height)}px`;
  }).observe(document.body);
}
