// Choosing a card or one of its syllables, and deciding on it.
const cards = () => [...grid.querySelectorAll(".card")];
const chosen = () => grid.querySelector(".card.chosen");
const picked = () => grid.querySelector(".picked");
const boxesOf = (card) => [...card.querySelectorAll(".own")];
const songOf = (card) => Number(card.dataset.song);
const cardOf = (song) => grid.querySelector(`[data-song="${song}"]`);
// This tab's own changes, so that Undo never takes back another's.
const undoable = [];

function showCards(wanted) {
  for (const card of cards()) if (!wanted.some(({ song }) => song === songOf(card))) card.remove();
  let before = null;
  for (const { song, html } of wanted) {
    let card = cardOf(song);
    if (card?.source !== html) {
      const old = card;
      card = Object.assign(create("template", { innerHTML: html }).content.firstElementChild, { source: html });
      if (old) replaceCard(old, card);
      else if (before) before.after(card);
      else grid.prepend(card);
    }
    before = card;
  }
}

function replaceCard(old, card) {
  if (old.classList.contains("playing")) stopPlaying();
  for (const name of ["chosen", "large"]) card.classList.toggle(name, old.classList.contains(name));
  const picture = old.querySelector("img[src]");
  if (picture) card.querySelector("img").replaceWith(picture);
  const { scrollLeft } = old.querySelector(".scroll");
  old.replaceWith(card);
  card.querySelector(".scroll").scrollLeft = scrollLeft;
}

function choose(card, scroll = true) {
  if (!card) return;
  if (!card.classList.contains("chosen")) {
    pick(null);
    grid.querySelector(".chosen")?.classList.remove("chosen", "drawing");
    card.classList.add("chosen");
  }
  if (!card.contains(document.activeElement) && !document.querySelector("dialog[open]")) card.focus({ preventScroll: true });
  if (scroll) card.scrollIntoView({ block: "nearest" });
  writeAddress();
}

function pick(box) {
  picked()?.closest(".card").querySelector(".scope").replaceChildren();
  picked()?.classList.remove("picked");
  if (!box) return;
  box.classList.add("picked");
  const all = boxesOf(chosen());
  const whole = create("button", { textContent: all.length > 1 ? "Whole card" : "Done" });
  whole.dataset.do = "wholeCard";
  const words = all.length > 1 ? `Only syllable ${all.indexOf(box) + 1} of ${all.length}: ${box.title}` : "Drag a side of the box";
  chosen().querySelector(".scope").append(create("span", { textContent: words }), whole);
}

const pickRow = (row) => pick(chosen()?.querySelector(`[data-row="${row}"]`));

function stepSyllable(step) {
  if (!chosen()) return;
  const all = [null, ...boxesOf(chosen())];
  pick(all.at((all.indexOf(picked()) + step) % all.length));
  picked()?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function stepCard(step) {
  const all = [...grid.children];
  choose(all[all.indexOf(grid.querySelector(".chosen")) + step]);
}

function stepRow(step) {
  const from = grid.querySelector(".chosen");
  const beyond = [...grid.children].filter((card) => step * (card.offsetTop - from.offsetTop) > 0);
  const distance = (card) => 1e4 * Math.abs(card.offsetTop - from.offsetTop) + Math.abs(card.offsetLeft - from.offsetLeft);
  choose(beyond.sort((a, b) => distance(a) - distance(b))[0]);
}

// The server answers only once the decision is on disk, and nothing is shown as done before that.
async function change(action, fields, done, shown = cards().map(songOf)) {
  const song = fields.song ?? (chosen() && songOf(chosen()));
  const state = await ask(action, { ...fields, view, shown });
  if (state.action) undoable.push({ action: state.action, song: fields.song, view, start: page.start });
  pick(null);
  show(state);
  choose(cardOf(song) ?? grid.querySelector(".chosen") ?? grid.firstElementChild, false);
  if (state.disputed) say("Someone else decided this differently. Both verdicts are kept, and it is not confirmed.", true);
  else say(state.action === null && action !== "undo" ? "Nothing to change." : done);
  return state;
}

const target = () => ({ song: songOf(chosen()), row: picked() && Number(picked().dataset.row) });

async function decide(action, done, fields = {}) {
  if (!chosen()) return;
  const isPart = picked() && boxesOf(chosen()).length > 1;
  const { disputed } = await change(action, { ...fields, ...target() }, `${done}${isPart ? ": one syllable" : ""}.`);
  if (isPart || disputed) return;
  const later = cards().slice(cards().indexOf(chosen()) + 1);
  const following = later.find((card) => view.state !== "open" || card.matches(".awaits"));
  if (following || page.next === null) choose(following ?? end);
  else await ACTIONS.next();
}

async function undo() {
  // It stays on the list until the server has answered, so that a second try takes back the same decision.
  const last = undoable.at(-1);
  if (!last) return say("Nothing to undo in this tab. “Show: Decided” lists the earlier decisions.");
  if (last.song === undefined) {
    await change("undo", { action: last.action }, "Undone.");
    undoable.pop();
    return openPage(last.view);
  }
  // Go back to where the card was, so that it is seen what was undone.
  if (!cardOf(last.song)) await openPage(last.view, last.start);
  await change("undo", { action: last.action }, "Undone.", [...new Set([...(cardOf(last.song) ? [] : [last.song]), ...cards().map(songOf)])]);
  undoable.pop();
  choose(cardOf(last.song));
}

function relabel() {
  if (chosen()?.matches(".bout") && !picked() && boxesOf(chosen()).length > 1)
    return say("A bout holds several types. Pick the syllable to relabel first.", true);
  if (chosen()) askLabel("What is this sound?", (label) => decide("relabel", `Relabelled as ${nameOf(label)}`, { label }));
}

function note() {
  if (!chosen()) return;
  byId("note").value = chosen().querySelector(".note")?.textContent ?? "";
  byId("noting").showModal();
}

byId("note").form.onsubmit = ({ submitter }) => {
  const text = byId("note").value;
  if (submitter.value) inTurn(() => change("note", { ...target(), text }, "Saved the note."));
};

Object.assign(AT_ONCE, { relabel, note });
Object.assign(ACTIONS, {
  accept: () => decide("accept", "Accepted"),
  reject: () => decide("reject", "Rejected"),
  unsure: () => decide("doubt", "Marked as unsure"),
  other: () => decide("relabel", "Marked as wrong, with no other name", { label: "unknown" }),
  clear: () => chosen() && change("clear", target(), "Cleared."),
  // A refusal is final, so the next Undo must reach the decision before it.
  undo: () => undo().catch((error) => (error.isRefusal && undoable.pop(), Promise.reject(error))),
  play: () => chosen() && togglePlaying(chosen()),
  enlarge: () => (chosen()?.classList.toggle("large"), choose(chosen())),
  left: () => stepCard(-1),
  right: () => stepCard(1),
  up: () => stepRow(-1),
  down: () => stepRow(1),
  previousSyllable: () => stepSyllable(-1),
  nextSyllable: () => stepSyllable(1),
  wholeCard: () => (pick(null), chosen()?.classList.remove("drawing"), chosen()?.focus({ preventScroll: true })),
});

grid.addEventListener("focusin", ({ target }) => choose(target.closest("#cards > *"), false));
grid.addEventListener(
  "error",
  async ({ target }) => {
    if (!target.matches("img[src]")) return;
    const reason = await fetch(target.src).then((response) => response.text(), () => "The server does not answer.");
    target.replaceWith(create("p", { textContent: reason.slice(0, 300) }));
  },
  true,
);
