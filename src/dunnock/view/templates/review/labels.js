// Asking for a label, with completion. A class is [label, common name, scientific name].
const MOST_CHOICES = 8;
const classes = new Map(FOLDER.classes.map((names) => [names[0], names]));
let given = [];
let naming = null;

function rememberLabels(labels) {
  given = labels.map(([label]) => label);
  for (const names of labels) if (!classes.has(names[0])) classes.set(names[0], names);
}

const nameOf = (label) => classes.get(label)?.[1] ?? label;
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replace(/[\s_-]+/g, " ").trim().toLowerCase();
const isNegative = (text) => FOLDER.negatives.includes(text.toLowerCase());
const typedText = () => byId("typed").value.normalize("NFC").replace(/\s+/g, " ").trim();

// Those found in this folder come first. A label that was given and then undone is no class.
const usualClasses = () => [...new Set([...given, ...FOLDER.classes.map(([label]) => label)])].map((label) => classes.get(label));

// Syllable types may differ in letter case alone, and species never do.
function sameClasses(text) {
  const exact = naming.classes.filter((names) => names.includes(text));
  if (exact.length || FOLDER.hasTypes) return exact;
  return naming.classes.filter((names) => names.some((name) => plain(name) === plain(text)));
}

function showChoices() {
  const text = typedText();
  const words = plain(text).split(" ");
  const holding = (prefix) =>
    naming.classes.filter((names) => words.every((word) => ` ${plain(names.join(" "))}`.includes(prefix + word)));
  const same = text ? sameClasses(text) : [];
  // The classes are in order of how local they are, which counts for more than where in the name the words stand.
  const joined = naming.classes.filter(([, common]) => text && plain(common).replaceAll(" ", "").endsWith(words.join("")));
  const choices = [...new Set([...same, ...joined, ...holding(" "), ...holding("")])];
  const buttons = choices.slice(0, MOST_CHOICES).map(([label, common, scientific]) => {
    const button = create("button", { textContent: `${common} `, onclick: () => useLabel(label) });
    button.append(create("span", { className: "scientific", textContent: scientific }));
    return button;
  });
  const meaning = isNegative(text) ? `Reject it: “${text}” means that it is none of my classes` : `Make a new class “${text}”`;
  if (text && !same.length && naming.mayBeNew)
    buttons[isNegative(text) ? "unshift" : "push"](create("button", { className: "new", textContent: meaning, onclick: () => useLabel(text) }));
  if (choices.length > MOST_CHOICES)
    buttons.push(create("p", { className: "muted", textContent: `${(choices.length - MOST_CHOICES).toLocaleString()} more; keep typing` }));
  byId("choices").replaceChildren(...buttons);
}

function useLabel(label) {
  const { use } = naming;
  byId("naming").close();
  inTurn(() => use(label));
}

function askLabel(title, use, { classes = usualClasses(), mayBeNew = true, expectsNew = false } = {}) {
  naming = { use, classes, mayBeNew, expectsNew };
  byId("naming-title").textContent = title;
  byId("typed").value = "";
  showChoices();
  byId("naming").showModal();
}

// Enter saves a known name. Anything else takes a second step: it moves to the first choice, which says what it does.
byId("typed").form.onsubmit = (event) => {
  event.preventDefault();
  const text = typedText();
  if (!text) return;
  const same = sameClasses(text);
  if (same.length === 1) useLabel(same[0][0]);
  else if (naming.expectsNew && !isNegative(text) && !naming.classes.some(([label]) => plain(label) === plain(text))) useLabel(text);
  else byId("choices").firstElementChild?.focus();
};
byId("typed").oninput = showChoices;
byId("naming").onkeydown = (event) => {
  if (event.key === "Enter" && event.repeat) event.preventDefault();
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const all = [byId("typed"), ...byId("choices").children];
  all[all.indexOf(document.activeElement) + step]?.focus();
};
