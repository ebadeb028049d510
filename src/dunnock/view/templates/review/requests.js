// Talking to the server, one request at a time.
const byId = (id) => document.getElementById(id);
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

// What buttons and keys do, by name. Those in AT_ONCE do not wait their turn, so that a dialog gets the next keys.
const ACTIONS = {};
const AT_ONCE = { help: () => byId("help").showModal() };

function say(text, failed = false) {
  byId("status").textContent = text;
  byId("bar").classList.toggle("failed", failed);
}

// Each tab holds its own cards, so that people who review at once get different ones.
const TAB = crypto.getRandomValues(new Uint32Array(2)).join("-");
const STAY_EVERY_MS = 30_000;
const signed = (fields) => JSON.stringify({ ...fields, tab: TAB, sitting: FOLDER.sitting });
setInterval(() => ask("stay").catch(() => {}), STAY_EVERY_MS);
addEventListener("pagehide", () => navigator.sendBeacon("leave", signed({})));

async function ask(action, fields = {}) {
  const response = await fetch(action, { method: "POST", body: signed(fields) }).catch(() => {
    throw new Error("the server does not answer. Start `dunnock review` again; what was saved is safe.");
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { isRefusal: response.status === 400 });
  return response.json();
}

// Keys pressed quickly wait their turn, so each meets the card that the one before it left chosen.
// After a failure, those that were waiting would meet the wrong card, and are dropped.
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
