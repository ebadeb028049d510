// The place in the review, which the address holds, and the page of cards at that place.
const grid = byId("cards");
const end = byId("end");
const queueButtons = [...byId("queues").children];
// A job may have a list of several queues, of which its button opens the first.
const orders = [...document.querySelectorAll(".order")];
const options = orders.flatMap((list) => [...list.options]);
const hints = Object.fromEntries([...options.map(({ value, dataset }) => [value, dataset.hint]), ...queueButtons.map(({ dataset }) => [dataset.queue, dataset.hint])]);
const FILTERS = ["label", "site", "day", "state"];
const HOME = { queue: queueButtons[0].dataset.queue, label: "", site: "", day: "", state: "open" };
let view = HOME;
let page = { start: 0, previous: null, next: null };
let groups = [];

function writeAddress(isNewPlace = false) {
  const fields = { ...view, start: page.start, card: chosen()?.dataset.song };
  const address = `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
  if (address !== location.hash) history[isNewPlace ? "pushState" : "replaceState"](null, "", address);
}

async function openAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const wanted = Object.fromEntries(Object.entries(HOME).map(([name, usual]) => [name, fields.get(name) ?? usual]));
  if (!Object.hasOwn(hints, wanted.queue)) wanted.queue = HOME.queue;
  if (![...byId("state").options].some(({ value }) => value === wanted.state)) wanted.state = HOME.state;
  await openPage(wanted, Math.trunc(fields.get("start")) || 0, false);
  choose(cardOf(Number(fields.get("card") ?? -1)));
}

async function openPage(wanted, start = 0, isNewPlace = true) {
  // Pictures that are still on their way would hold up those of the new page.
  for (const picture of grid.querySelectorAll("img")) if (!picture.complete) picture.removeAttribute("src");
  const state = await ask("queue", { view: wanted, start });
  // Clusters are reviewed one at a time.
  if (FOLDER.kind === "clusters" && state.groups.length && !state.groups.some(({ label }) => label === wanted.label))
    return openPage({ ...wanted, label: state.groups[0].label }, 0, isNewPlace);
  stopPlaying();
  grid.replaceChildren(end);
  end.classList.remove("chosen");
  view = wanted;
  page = { start, previous: state.previous, next: state.next };
  show(state);
  writeAddress(isNewPlace);
  scrollTo(0, 0);
  choose(grid.firstElementChild);
}

const openView = (changes) => openPage({ ...view, ...changes });

function show(state) {
  showCards(state.cards);
  showGroups(state.groups);
  rememberLabels(state.labels);
  for (const name of FILTERS) byId(name).value = view[name];
  const current = options.find(({ value }) => value === view.queue)?.parentElement;
  for (const button of queueButtons) button.setAttribute("aria-pressed", button.dataset.queue === (current?.options[0].value ?? view.queue));
  for (const list of orders) (list.parentElement.hidden = list !== current), (list.value = view.queue);
  byId("hint").textContent = hint();
  for (const side of ["previous", "next"]) byId("bar").querySelector(`[data-do="${side}"]`).disabled = page[side] === null;
  showEnd();
}

function hint() {
  if (!["open", "all"].includes(view.state)) {
    const order = { highest: "highest score", lowest: "lowest score" }[view.queue] ?? "latest";
    return `Your decisions from every queue, the ${order} first. Deciding again replaces one.`;
  }
  if (FOLDER.kind === "survey" && view.queue === "spread" && (view.site || view.day))
    return "One site or day is no fair sample of the survey, so these decisions do not count for precision.";
  return hints[view.queue];
}

function showGroups(found) {
  const named = found.filter(({ label }) => label !== "unknown");
  const total = (key) => named.reduce((sum, group) => sum + group[key], 0);
  const name = FOLDER.kind === "survey" && !FOLDER.hasTypes ? "All species" : `All ${FOLDER.things}`;
  const all = { label: "", name, size: total("size"), decided: total("decided") };
  // Bouts all have one label, which needs no second entry.
  groups = FOLDER.kind === "clusters" ? found : [all, ...found.filter(({ label }) => !(FOLDER.hasTypes && label === "bout"))];
  if (!groups.some(({ label }) => label === view.label)) groups.push({ label: view.label, name: nameOf(view.label), size: 0, decided: 0 });
  const count = (group) => `${group.decided.toLocaleString()} / ${group.size.toLocaleString()}`;
  byId("groups").replaceChildren(
    ...groups.map((group) => {
      const button = create("button", { onclick: () => stepTo(() => group), title: `${count(group)} ${FOLDER.things} decided` });
      button.setAttribute("aria-current", group.label === view.label);
      button.style.setProperty("--done", `${(100 * group.decided) / (group.size || 1)}%`);
      button.append(create("span", { textContent: group.name }), create("small", { textContent: count(group) }), create("i"));
      return button;
    }),
  );
  byId("label").replaceChildren(...groups.map((group) => new Option(`${group.name} (${count(group)})`, group.label)));
  byId("group-name").textContent = groups.find(({ label }) => label === view.label).name;
}

// The last card: it takes the keys that come after the last decision, and says how the queue stands.
function showEnd() {
  const isLeft = page.previous !== null || grid.querySelector(".awaits");
  let words = ["End of the list", "", ""];
  if (page.next !== null) words = ["There are more", "", "Next page"];
  else if (view.state !== "open") words[0] = cards().length ? words[0] : "Nothing to show";
  else if (isLeft) words = ["End of the queue", `Some ${FOLDER.things} are not decided yet.`, "Show those"];
  else words = ["This queue is done", "Everything is saved. “Show: Decided” lists your decisions.", ""];
  [...end.children].forEach((element, i) => Object.assign(element, { textContent: words[i], hidden: !words[i] }));
  end.lastElementChild.dataset.do = page.next === null ? "restart" : "next";
}

const stepTo = (pick) => inTurn(() => pick() && openView({ label: pick().label }));
const neighbourGroup = (step) => groups[groups.findIndex(({ label }) => label === view.label) + step];

Object.assign(ACTIONS, {
  next: () => page.next !== null && openPage(view, page.next),
  previous: () => page.previous !== null && openPage(view, page.previous),
  restart: () => openPage(view),
});
Object.assign(AT_ONCE, {
  nextGroup: () => stepTo(() => neighbourGroup(1)),
  previousGroup: () => stepTo(() => neighbourGroup(-1)),
});
for (const button of queueButtons) button.onclick = () => inTurn(() => openView({ queue: button.dataset.queue, state: "open" }));
for (const name of FILTERS) byId(name).onchange = ({ target: { value } }) => inTurn(() => openView({ [name]: value }));
for (const list of orders) list.onchange = ({ target: { value } }) => inTurn(() => openView({ queue: value }));
addEventListener("popstate", () => inTurn(openAddress));
