"use strict";

/** The words of a refusal: the collector's guard answers in JSON, and the views in HTML. */
async function problemOf(response) {
  if (response.headers.get("content-type") === "application/json") return (await response.json()).error;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return page.querySelector("#problem")?.textContent ?? `The collector answered with ${response.status}.`;
}

async function request(address, options) {
  // Not relative to the document's address, which may hold a password, and fetch refuses that.
  const response = await fetch(new URL(address, location.origin), options).catch(() => {
    throw new Error("The collector does not answer. Check that tracekit serve still runs.");
  });
  if (!response.ok) throw new Error(await problemOf(response), { cause: response.status });
  return response;
}

function warning(text) {
  return Object.assign(document.createElement("p"), { className: "bad", role: "alert", textContent: text });
}

/** The collector renders and escapes each panel, as it does whole pages. */
async function loadPanel(panel, address) {
  panel.dataset.wanted = address;
  panel.ariaBusy = "true";
  try {
    const html = await (await request(address)).text();
    if (panel.dataset.wanted !== address) return;
    panel.innerHTML = html;
    panel.scrollTop = 0;
  } catch (error) {
    panel.replaceChildren(warning(error.message));
  }
  panel.ariaBusy = "false";
}

/** Posts in the background, so that a refusal shows beside its form and the write token can be asked for. */
async function post(form) {
  const token = form.querySelector("input[type=password]")?.value;
  form.querySelector("[role=alert]")?.remove();
  try {
    const response = await request(form.getAttribute("action") ?? location.pathname, {
      method: "POST",
      body: new URLSearchParams(new FormData(form)),
      // With credentials, a browser would answer a wrong token with its own password box.
      credentials: token ? "omit" : "same-origin",
      headers: token ? { authorization: `Bearer ${token}` } : {},
    });
    location.assign(response.url);
  } catch (error) {
    if (error.cause === 403 && token === undefined) {
      const field = { type: "password", placeholder: "Write token", ariaLabel: "Write token" };
      form.appendChild(Object.assign(document.createElement("input"), field)).focus();
    }
    const isWrongToken = token && [401, 403].includes(error.cause);
    form.append(warning(isWrongToken ? "That is not the write token. It is the collector's TRACEKIT_WRITE_TOKEN." : error.message));
  }
}

function showSpan(row) {
  document.querySelector("[data-span][aria-current]")?.removeAttribute("aria-current");
  row.ariaCurrent = "true";
  history.replaceState(null, "", row.href);
  return loadPanel(document.querySelector("#span"), row.dataset.span);
}

/** One after another, so that the worker that is already warm answers them all. */
async function loadPanels() {
  for (const panel of document.querySelectorAll("[data-panel]")) await loadPanel(panel, panel.dataset.panel);
}

loadPanels();

// The link to an error leads to the span's panel. Where the waterfall is beside that, its row is shown too.
if (location.hash === "#span" && getComputedStyle(document.querySelector("#span")).position === "sticky") {
  addEventListener("load", () => document.querySelector("[data-span][aria-current]").scrollIntoView({ block: "center" }));
}

document.querySelector("#theme").addEventListener("click", () => {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
  dispatchEvent(new Event("themechange"));
});

document.addEventListener("submit", (event) => {
  if ((event.submitter?.formMethod || event.target.method) !== "post") return;
  event.preventDefault();
  post(event.target);
});

document.addEventListener("click", async (event) => {
  const row = event.target.closest("[data-span]");
  if (!row || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  await showSpan(row);
  document.querySelector("#span h2")?.scrollIntoView({ block: "nearest" });
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[key];
  const row = sibling && target.matches("[data-span]") && target.parentElement[sibling]?.firstElementChild;
  const field = key === "/" && !target.matches("input, textarea") && document.querySelector("[data-slash]");
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches("textarea")) target.form.requestSubmit();
  if (key === "Enter" && target.matches("input[type=password]")) {
    // The form's first button may be Preview, which Enter would press.
    event.preventDefault();
    post(target.form);
  }
  if (row) showSpan(row);
  if (row || field) {
    event.preventDefault();
    (row || field).focus();
  }
});
