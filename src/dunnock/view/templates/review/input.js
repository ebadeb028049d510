// From keys and buttons to actions.
const KEYS = {
  a: "accept", r: "reject", l: "relabel", x: "other", q: "unsure", w: "note", c: "clear", u: "undo", " ": "play", e: "enlarge",
  ArrowLeft: "left", ArrowRight: "right", ArrowUp: "up", ArrowDown: "down",
  ",": "previousSyllable", ".": "nextSyllable", Escape: "wholeCard", i: "insertBox",
  ShiftArrowLeft: "startEarlier", ShiftArrowRight: "startLater", ShiftArrowDown: "endEarlier", ShiftArrowUp: "endLater",
  p: "previous", n: "next", "[": "previousGroup", "]": "nextGroup", t: "precision", "?": "help",
  g: "nameCluster", s: "splitCluster", m: "mergeCluster", d: "dropCluster",
};
const DOUBLE_TAP_MS = 350;

function run(action) {
  if (AT_ONCE[action]) AT_ONCE[action]();
  else if (ACTIONS[action]) inTurn(ACTIONS[action]);
  return action in AT_ONCE || action in ACTIONS;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("select") || (event.key === " " && event.target.matches("button:focus-visible"))) return;
  const letter = event.key.length === 1;
  if (event.repeat && (letter || event.key === "Enter")) return event.preventDefault();
  if (run(KEYS[letter ? event.key.toLowerCase() : (event.shiftKey ? "Shift" : "") + event.key])) event.preventDefault();
});

// After a decision the page moves on, so the second half of a double click would land on a card that nobody has heard.
let lastClickMs = -Infinity;
document.addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("[data-do], #choices button");
    if (!button) return;
    const isRepeat = event.detail > 1 || (event.pointerType === "touch" && event.timeStamp - lastClickMs < DOUBLE_TAP_MS);
    lastClickMs = event.timeStamp;
    if (isRepeat && button.matches(".verdicts *, #choices *, header *")) return event.stopPropagation();
    const card = button.closest(".card");
    if (card) choose(card, false);
    if (button.dataset.do) run(button.dataset.do);
    // Or Space would press this button again, where it should play.
    if (card && event.detail && !document.querySelector("dialog[open]")) card.focus({ preventScroll: true });
  },
  true,
);
// Nor may it choose that card.
grid.addEventListener("mousedown", (event) => event.detail > 1 && event.preventDefault());
// A dialog gives the focus back to its button, which Space would press again.
for (const dialog of document.querySelectorAll("dialog"))
  dialog.onclose = () => document.querySelector("dialog[open]") || grid.querySelector(".chosen")?.focus({ preventScroll: true });
