// The keys of the Review page. Each button names its own in aria-keyshortcuts.
"use strict";

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input")) {
    if (event.key === "Escape") document.querySelector("[autofocus]").focus();
    return;
  }
  // A key that is held down would answer results that nobody has seen.
  if (event.repeat && event.key !== "Tab" && !event.key.startsWith("Arrow")) event.preventDefault();
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = CSS.escape(event.key.toLowerCase());
  const control = document.querySelector(`[aria-keyshortcuts="${key}"]`);
  if (!control || document.querySelector("[aria-busy]")) return;
  event.preventDefault();
  control.focus();
  control.click();
});
