// What both views use: calls to the server, messages beside fields, and the browser's memory.

// A browser may forbid storage, or have no room; the page then works without it.
function memory(storage, name) {
  const key = `${served.reader}.${name}`;
  return {
    load() {
      try {
        return JSON.parse(window[storage].getItem(key));
      } catch {
        return null;
      }
    },
    save(value) {
      try {
        window[storage].setItem(key, JSON.stringify(value));
      } catch {}
    },
  };
}

const tokenMemory = memory("sessionStorage", "token");
let token = tokenMemory.load();
let unlocking = null;

// Every call that lacks the token waits for the same form.
function askForToken() {
  byId("unlock").hidden = false;
  if (token) showError("token", "that token is not the right one");
  byId("token").focus();
  return (unlocking ??= new Promise((resolve) => {
    byId("unlock").onsubmit = (event) => {
      event.preventDefault();
      // A header cannot carry other characters, and no token has them.
      token = byId("token").value.trim().replace(/[^!-~]/g, "?");
      tokenMemory.save(token);
      clearErrors(byId("unlock"));
      byId("unlock").hidden = true;
      unlocking = null;
      resolve();
    };
  }));
}

// Posts `body` if there is one. A failure throws an error with a `status` and perhaps a `field`.
async function call(path, body) {
  const request = body === undefined ? {} : { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) };
  let response;
  try {
    response = await fetch(`api/${path}`, { ...request, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  } catch {
    throw new Error("the server does not answer; check that it is still running, then try again");
  }
  if (response.ok) return response;
  if (response.status === 401) return askForToken().then(() => call(path, body));
  const { error, field } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? "the server could not answer; try again"), { field, status: response.status });
}

const callJson = async (path, body) => (await call(path, body)).json();

// A message that starts with a file's name keeps its spelling.
const asSentence = (message) => message.replace(/^[a-z](?=[a-z']* )/, (first) => first.toUpperCase()).replace(/[^.?!]$/, "$&.");

function showError(field, message) {
  byId(`${field}-error`).textContent = asSentence(message);
  if (byId(field).matches("input, textarea")) byId(field).setAttribute("aria-invalid", true);
}

function clearErrors(root) {
  for (const error of root.querySelectorAll(".error")) error.textContent = "";
  for (const field of root.querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
}

// The matrices are for those who know the model, so the page folds them away.
function foldedMatrices({ matrices }) {
  const fold = element("details", { class: "fold inside" }, element("summary", {}, "Inside the model"), matrices.map(matrixPanel));
  fold.ontoggle = () => fitMatrices(fold);
  return matrices.length ? fold : null;
}

function showNotes(id, notes) {
  byId(id).replaceChildren(...notes.map((note) => element("li", {}, note)));
}
