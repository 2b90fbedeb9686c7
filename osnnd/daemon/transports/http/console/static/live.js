// Keep the Now page up to date. A hidden tab holds no stream, since a browser allows only six.
"use strict";

const RETRY_MS = 3000;
const LISTS = ["results", "visits", "sources"];
const waiting = {};
let stream;

// The browser caches no picture, so those that are shown already are kept and not fetched again.
function withPicturesOf(part, html) {
  const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
  const shown = [...part.querySelectorAll("img")];
  for (const picture of content.querySelectorAll("img")) {
    const place = shown.findIndex((old) => old.isEqualNode(picture));
    if (place >= 0) picture.replaceWith(...shown.splice(place, 1));
  }
  return content;
}

// A part stays as it is while it is paused or in use.
function showWaitingParts() {
  const isPaused = document.getElementById("pause")?.checked;
  for (const [id, html] of Object.entries(waiting)) {
    const part = document.getElementById(id);
    const isList = LISTS.includes(id);
    if (!part || (isList && isPaused) || part.querySelector("[aria-busy]")) continue;
    const focused = [...part.querySelectorAll("a, button")].indexOf(document.activeElement);
    part.replaceChildren(withPicturesOf(part, html));
    htmx.process(part);
    part.querySelectorAll("a, button")[focused]?.focus({ preventScroll: true });
    delete waiting[id];
  }
}

function follow() {
  stream?.close();
  if (document.hidden || document.body.dataset.connection === "ended") return;
  stream = new EventSource(`/live${location.search}`);
  stream.onmessage = ({ data }) => {
    Object.assign(waiting, JSON.parse(data));
    document.body.classList.remove("frozen");
    showWaitingParts();
  };
  stream.onerror = () => {
    stream.close();
    document.body.classList.add("frozen");
    checkConnection();
    setTimeout(follow, RETRY_MS);
  };
}

document.addEventListener("visibilitychange", follow);
follow();
