// What all forms share: asking first, progress, the outcome, ticks and the names of classes.
"use strict";

const outcomeOf = (form) => form.querySelector(".outcome");

function say(form, className, text) {
  const line = Object.assign(document.createElement("p"), { className, textContent: text });
  outcomeOf(form).replaceChildren(line);
}

function onPost(name, handle) {
  document.addEventListener(name, (event) => {
    const form = event.detail.requestConfig?.elt ?? event.target;
    if (form.matches("form[method=post]")) handle(form, event.detail, event);
  });
}

onPost("htmx:confirm", (form, { triggeringEvent }, event) => {
  const question = triggeringEvent?.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

onPost("htmx:beforeSend", (form) => {
  form.setAttribute("aria-busy", "true");
  say(form, "working", "Working…");
});

onPost("htmx:xhr:progress", (form, { loaded, total }) => {
  if (form.enctype !== "multipart/form-data" || !form.hasAttribute("aria-busy")) return;
  say(form, "working", loaded < total ? `Sent ${Math.round((100 * loaded) / total)}%…` : "Working…");
});

onPost("htmx:sendError", (form) => {
  form.removeAttribute("aria-busy");
  say(form, "refusal", "No answer came, so this may not have been done. Check, then try again.");
});

// A change that succeeds is redirected to a whole page, which takes the place of this one.
onPost("htmx:beforeSwap", (form, detail) => {
  form.removeAttribute("aria-busy");
  const { xhr } = detail;
  if (xhr.getResponseHeader("osnnd-page")) {
    outcomeOf(form).replaceChildren();
    history.replaceState(null, "", xhr.responseURL);
    detail.target = document.getElementById("page");
    detail.selectOverride = "#page";
    detail.swapOverride = "outerHTML";
  } else if (xhr.getResponseHeader("content-type") === "application/json") {
    detail.shouldSwap = false;
    say(form, "refusal", JSON.parse(xhr.responseText).message);
  }
});

document.addEventListener("htmx:afterSettle", ({ target }) => {
  if (target.id === "page") {
    (target.querySelector("[autofocus]") ?? target.querySelector("h1")).focus({ preventScroll: true });
  } else if (target.matches(".outcome")) {
    target.scrollIntoView({ block: "nearest" });
  }
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  const boxes = [...(button.form?.querySelectorAll(".tiles input") ?? [])];
  if ("close" in button.dataset) {
    button.closest(".toast").remove();
  } else if ("tick" in button.dataset) {
    const ticks = button.textContent === "Tick all";
    for (const box of boxes) box.checked = ticks;
    button.textContent = ticks ? "Untick all" : "Tick all";
  } else if ("only" in button.dataset) {
    const chosen = button.dataset.only.split(" ");
    for (const box of boxes) box.checked = chosen.includes(box.value);
  }
});

// There may be thousands of classes, so only those that match are fetched.
let naming;
document.addEventListener("input", ({ target }) => {
  const { list } = target;
  if (!list) return;
  clearTimeout(naming);
  naming = setTimeout(async () => {
    const address = `/classes/names?${new URLSearchParams({ search: target.value })}`;
    const response = await fetch(address).catch(() => null);
    if (!response?.ok) return;
    list.replaceChildren(...(await response.json()).map((name) => new Option("", name)));
  }, 150);
});
