// The Learn button, and its progress.
const POLL_MS = 300;
let isFollowing = false;

function showLearning({ progress, failure, model, switched }) {
  if (switched) return location.assign(location.pathname);
  const [step, done] = progress ?? [];
  const outcome = failure ? `Not done: ${failure}` : `Saved ${model} in the survey's folder. The queues are now in its order.`;
  byId("step").textContent = progress ? `${step}…` : outcome;
  byId("progress").hidden = !progress;
  byId("progress").value = done ?? 0;
  byId("result").hidden = Boolean(progress || failure);
  const summary = progress ? `${step}: ${Math.round(100 * done)}%` : failure ? "Learning failed" : model && `In the order of ${model}`;
  Object.assign(byId("learned"), { textContent: summary ?? "", hidden: !summary });
}

async function followLearning(action) {
  let status = await ask(action).catch((error) => ({ failure: error.message }));
  showLearning(status);
  if (isFollowing || !status.progress) return;
  isFollowing = true;
  while (status.progress) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    status = await ask("learning").catch((error) => ({ failure: error.message }));
    showLearning(status);
  }
  isFollowing = false;
  if (status.switched) return;
  if (status.failure) return say(`Not done: ${status.failure}`, true);
  inTurn(() => {
    if (byId("learning").open) return openPage(view);
    // The cards must not change under a reviewer's keys, so the new order begins with the next page.
    page.next = 0;
    showEnd();
    byId("bar").querySelector('[data-do="next"]').disabled = false;
    say(`The next page is in the order of ${status.model}.`);
  });
}

function begin(action) {
  showLearning({ progress: ["Starting", 0] });
  if (!byId("learning").open) byId("learning").showModal();
  followLearning(action);
}

Object.assign(ACTIONS, {
  learn: () => begin("learn"),
  apply: () => begin("apply"),
  revert: () => begin("revert"),
  showLearning: () => byId("learning").showModal(),
});
followLearning("learning");
