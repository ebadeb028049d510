const byId = (id) => document.getElementById(id);
const grid = byId("cards");
const view = { group: 0, starts: [0], next: null, groups: [] };
const chosen = () => grid.querySelector(".chosen");
const rowOf = (card) => Number(card.dataset.row);
const cardOf = (row) => grid.querySelector(`[data-row="${row}"]`);
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

function say(text, failed = false) {
  byId("status").textContent = text;
  byId("status").classList.toggle("failed", failed);
}

async function ask(action, fields) {
  const response = await fetch(action, { method: "POST", body: JSON.stringify(fields) }).catch(() => {
    throw new Error("the server does not answer. Start `dunnock review` again; what was saved is safe.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Keys pressed quickly wait their turn, so each meets the card that the one before it left chosen.
let turn = Promise.resolve();
let failures = 0;
function inTurn(step) {
  const before = failures;
  turn = turn
    .then(() => before === failures && step())
    .catch((error) => {
      failures += 1;
      say(`Not done: ${error.message}`, true);
    });
}

function choose(card) {
  if (!card) return;
  chosen()?.classList.remove("chosen");
  card.classList.add("chosen");
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
}

function show(state) {
  for (const { row, html } of state.cards) {
    const card = create("template", { innerHTML: html }).content.firstElementChild;
    const old = cardOf(row);
    if (old?.source === html) continue;
    card.source = html;
    if (old) {
      if (old.classList.contains("playing")) stopPlaying();
      for (const name of ["chosen", "large"]) card.classList.toggle(name, old.classList.contains(name));
      const picture = old.querySelector("img");
      if (picture) card.querySelector("img").replaceWith(picture);
      old.replaceWith(card);
    } else if (chosen()) chosen().after(card);
    else grid.append(card);
  }
  view.groups = state.groups;
  byId("groups").replaceChildren(...state.groups.map(groupButton));
  byId("labels").replaceChildren(...state.labels.map((value) => create("option", { value })));
  byId("group-name").textContent = groupTitle(state.groups.find((group) => group.id === view.group) ?? {});
  byId("empty").hidden = grid.children.length > 0;
}

const groupTitle = ({ name, label }) => (label && name !== label ? `${name} (${label})` : name);

function groupButton(group) {
  const button = create("button", { onclick: () => inTurn(() => openGroup(group.id)) });
  button.setAttribute("aria-current", group.id === view.group);
  button.style.setProperty("--done", `${(100 * group.reviewed) / group.size}%`);
  const textContent = `${group.reviewed.toLocaleString()} / ${group.size.toLocaleString()}`;
  button.append(create("span", { textContent: groupTitle(group) }), create("small", { textContent }), create("i"));
  return button;
}

async function openPage(group, starts, reviewed = byId("reviewed").checked) {
  const fields = { group, start: starts.at(-1), order: byId("order").value, reviewed };
  const state = await ask("queue", fields);
  stopPlaying();
  grid.replaceChildren();
  Object.assign(view, { group, starts, next: state.next });
  show(state);
  document.querySelector('[data-key="p"]').disabled = starts.length < 2;
  document.querySelector('[data-key="n"]').disabled = state.next === null;
  choose(grid.firstElementChild);
}

const openGroup = (group) => openPage(group, [0]);
const nextPage = () => view.next !== null && openPage(view.group, [...view.starts, view.next]);

function stepGroup(step) {
  const group = view.groups[view.groups.findIndex(({ id }) => id === view.group) + step];
  return group && openGroup(group.id);
}

// The server answers only once the decision is on disk, and nothing is shown as done before that.
async function change(action, fields, done) {
  const state = await ask(action, { ...fields, shown: [...grid.children].map(rowOf) });
  show(state);
  choose(cardOf(state.focus[0]) ?? chosen());
  say(state.changed ? `${done}${state.changed > 1 ? ` ${state.changed.toLocaleString()} sounds` : ""}.` : "No change.");
}

async function decide(action, fields = {}) {
  if (!chosen()) return;
  await change(action, { ...fields, row: rowOf(chosen()) }, "Saved");
  if (chosen().nextElementSibling) choose(chosen().nextElementSibling);
  else await nextPage();
}

function askLabel(title, use) {
  const dialog = byId("naming");
  byId("naming-title").textContent = title;
  byId("label").value = dialog.returnValue = "";
  dialog.querySelector("form").onsubmit = () => {
    const label = byId("label").value;
    inTurn(() => use(label));
  };
  dialog.showModal();
}

function step(cards) {
  const all = [...grid.children];
  choose(all[all.indexOf(chosen()) + cards]);
}

const columns = () => getComputedStyle(grid).gridTemplateColumns.split(" ").length;
const nameGroup = (label) => change("name_group", { group: view.group, label }, "Saved");
const wanted = () => byId("wanted").value / 100;

async function showPrecision() {
  const answer = await ask("precision", { wanted: wanted() });
  byId("estimates").innerHTML = answer.html;
  byId("save").textContent = `${answer.saved ? "Replace" : "Save"} thresholds.csv`;
  if (!byId("precision").open) byId("precision").showModal();
}

function inPrecisionDialog(work) {
  byId("saved").textContent = "";
  work().catch((error) => (byId("saved").textContent = `Not done: ${error.message}`));
}

const KEYS = {
  ArrowLeft: () => step(-1),
  ArrowRight: () => step(1),
  ArrowUp: () => step(-columns()),
  ArrowDown: () => step(columns()),
  " ": () => chosen() && togglePlaying(chosen()),
  a: () => decide("accept"),
  r: () => decide("reject"),
  x: () => decide("relabel", { label: "unknown" }),
  c: () => chosen() && change("clear", { row: rowOf(chosen()) }, "Cleared"),
  u: () => change("undo", {}, "Undone"),
  e: () => (chosen()?.classList.toggle("large"), choose(chosen())),
  n: nextPage,
  p: () => view.starts.length > 1 && openPage(view.group, view.starts.slice(0, -1), true),
  "]": () => stepGroup(1),
  "[": () => stepGroup(-1),
  ...(document.querySelector('[data-key="g"]') ? { d: () => nameGroup("noise") } : { t: showPrecision }),
};
// These open at once, or the first letters of a label would be taken as keys.
const DIALOG_KEYS = {
  l: () => askLabel("What is this sound?", (label) => decide("relabel", { label })),
  "?": () => byId("help").showModal(),
  ...(KEYS.d ? { g: () => askLabel("Name the whole cluster", nameGroup) } : {}),
};

function press(key) {
  if (DIALOG_KEYS[key]) DIALOG_KEYS[key]();
  else if (KEYS[key]) inTurn(KEYS[key]);
  return key in DIALOG_KEYS || key in KEYS;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("select") || (event.key === " " && event.target.matches("button, input"))) return;
  const letter = event.key.length === 1;
  if (letter && event.repeat) return event.preventDefault();
  if (press(letter ? event.key.toLowerCase() : (event.shiftKey ? "Shift" : "") + event.key)) event.preventDefault();
});
for (const button of document.querySelectorAll("[data-key]")) button.onclick = () => press(button.dataset.key);
for (const id of ["order", "reviewed"]) byId(id).onchange = () => inTurn(() => openGroup(view.group));
byId("wanted").oninput = () => byId("wanted").value && inPrecisionDialog(showPrecision);
byId("save").onclick = () =>
  inPrecisionDialog(async () => {
    const { message } = await ask("save-thresholds", { wanted: wanted() });
    await showPrecision();
    byId("saved").textContent = message;
  });
grid.addEventListener("focusin", (event) => {
  chosen()?.classList.remove("chosen");
  event.target.closest(".card").classList.add("chosen");
});
grid.addEventListener(
  "error",
  async ({ target }) => {
    const reason = await fetch(target.src).then((response) => response.text(), () => "The server does not answer.");
    target.replaceWith(create("p", { textContent: reason }));
  },
  true,
);
inTurn(() => openGroup(0));
