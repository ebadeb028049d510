"use strict";
const player = new Audio();
const playhead = Object.assign(document.createElement("div"), { className: "playhead" });

function stopPlaying() {
  player.pause();
  playhead.remove();
  document.querySelector(".playing")?.classList.remove("playing");
}

function togglePlaying(card) {
  const button = card.querySelector(".play");
  const wasPlaying = card.classList.contains("playing");
  stopPlaying();
  if (wasPlaying || !button) return;
  card.classList.add("playing");
  card.querySelector(".canvas").append(playhead);
  player.src = button.dataset.sound;
  // Starting another sound aborts this one, which is no fault.
  player.play().catch((error) => error.name === "AbortError" || stopPlaying());
  (function follow() {
    playhead.style.left = `${(100 * player.currentTime) / button.dataset.seconds}%`;
    if (card.classList.contains("playing")) requestAnimationFrame(follow);
  })();
}

player.addEventListener("ended", stopPlaying);
document.addEventListener("click", (event) => {
  if (event.target.matches(".play")) togglePlaying(event.target.closest(".card"));
});
