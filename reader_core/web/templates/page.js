"use strict";
const served = {{ {
  "reader": reader.name,
  "takesSentences": reader.takes_sentences,
  "takesFacts": reader.takes_sentences or takes_facts,
  "hasOwnFacts": has_own_facts,
  "uploadBytes": limits.upload_bytes,
  "examples": examples,
} | tojson }};

{% include "panels.js" %}

{% include "list.js" %}

{% include "common.js" %}

{% include "question.js" %}

{% include "sheet.js" %}

function showView() {
  const shown = location.hash === "#sheet-view" ? "sheet" : "question";
  for (const view of ["question", "sheet"]) {
    byId(`${view}-pane`).hidden = view !== shown;
    byId(`${view}-tab`).setAttribute("aria-current", view === shown);
  }
  fitFields();
  fitMatrices(document);
}

addEventListener("hashchange", showView);
showView();
startQuestionView();
startSheetView();
