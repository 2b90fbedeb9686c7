// Tell the person when the page is no longer true: the daemon is away, the login has ended, or
// the model has changed.
"use strict";

const PULSE_MS = 3000;
const PATIENCE_MS = 8000;
const BANNERS = {
  connected: "",
  outdated: "The model has changed since this page was made.",
  away: "Not connected: the daemon does not answer, so this page may be out of date. Trying again…",
  ended:
    "Your login has ended, as it does after 12 hours and when the daemon restarts. " +
    "To log in again, run osnnctl console and open its link.",
};

function showConnection(state) {
  const before = document.body.dataset.connection;
  if (state === before) return;
  if (before === "ended") {
    if (state !== "away") location.reload(); // a link was opened in another tab
    return;
  }
  document.body.dataset.connection = state;
  const banner = document.getElementById("connection");
  banner.textContent = BANNERS[state];
  if (state === "outdated") {
    banner.append(" ", Object.assign(document.createElement("a"), { href: "", text: "Refresh" }));
  } else if (state === "ended") {
    for (const id of ["content", "notice", "class-names"]) {
      document.getElementById(id).replaceChildren();
    }
    document.title = "Log in · osnnd";
  }
}

async function checkConnection() {
  if (document.hidden) return;
  const page = document.getElementById("page");
  try {
    const response = await fetch("/pulse", { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!response.ok) return showConnection(response.status === 401 ? "ended" : "away");
    const { model } = await response.json();
    const shown = page?.isConnected && !page.querySelector("[aria-busy]") && page.dataset.model;
    showConnection(shown && shown !== model ? "outdated" : "connected");
  } catch {
    showConnection("away");
  }
}

setInterval(checkConnection, PULSE_MS);
document.addEventListener("visibilitychange", checkConnection);
// The Back button may bring a page back from memory, as it was.
window.addEventListener("pageshow", (event) => event.persisted && location.reload());
document.addEventListener("htmx:sendError", () => showConnection("away"));
document.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  if (detail.xhr.status === 401) showConnection("ended");
  else if (detail.requestConfig.verb === "post") showConnection("connected");
});
