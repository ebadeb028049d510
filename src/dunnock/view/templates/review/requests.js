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

async function ask(action, fields = {}) {
  const response = await fetch(action, { method: "POST", body: JSON.stringify(fields) }).catch(() => {
    throw new Error("the server does not answer. Start `dunnock review` again; what was saved is safe.");
  });
  if (!response.ok) throw new Error(await response.text());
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
