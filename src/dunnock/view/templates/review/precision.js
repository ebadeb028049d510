// The dialog of precision and thresholds.
const wantedField = byId("wanted");
let wantedPercent = wantedField.value;

async function showPrecision() {
  const answer = await ask("precision", { wanted: wantedPercent / 100 });
  byId("estimates").innerHTML = answer.html;
  byId("save").textContent = `${answer.saved ? "Replace" : "Save"} thresholds.csv`;
}

function inPrecisionDialog(work) {
  inTurn(async () => {
    const outcome = await work().catch((error) => `Not done: ${error.message}`);
    byId("saved").textContent = outcome ?? "";
  });
}

ACTIONS.precision = async () => {
  wantedField.value = wantedPercent;
  byId("saved").textContent = "";
  await showPrecision();
  byId("precision").showModal();
};

const isWantedValid = () => wantedField.value && wantedField.validity.valid;
wantedField.oninput = () => {
  if (!isWantedValid()) return;
  wantedPercent = wantedField.value;
  inPrecisionDialog(showPrecision);
};
byId("save").onclick = () =>
  inPrecisionDialog(async () => {
    if (!isWantedValid()) throw new Error("give a wanted precision from 1 to 100%");
    const { message } = await ask("save_thresholds", { wanted: wantedPercent / 100 });
    await showPrecision();
    return message;
  });
