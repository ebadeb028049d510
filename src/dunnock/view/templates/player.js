"use strict";
const player = new Audio();
const playhead = Object.assign(document.createElement("div"), { className: "playhead" });

function stopPlaying() {
  player.pause();
  playhead.remove();
  document.querySelector(".playing")?.classList.remove("playing");
}

function sayUnplayable(card, sound) {
  stopPlaying();
  const note = Object.assign(document.createElement("p"), { className: "unplayable", role: "alert" });
  note.textContent = sound.startsWith("data:")
    ? "This browser cannot play the sound."
    : "The sound cannot be loaded. Is dunnock review still running, and the recording's disk plugged in?";
  card.querySelector(".canvas").append(note);
}

function togglePlaying(card) {
  const button = card.querySelector(".play");
  const wasPlaying = card.classList.contains("playing");
  stopPlaying();
  if (wasPlaying || !button) return;
  card.classList.add("playing");
  card.querySelector(".canvas").append(playhead);
  card.querySelector(".unplayable")?.remove();
  player.src = button.dataset.sound;
  // Starting another sound aborts this one, which is no fault.
  player.play().catch((error) => error.name === "AbortError" || sayUnplayable(card, button.dataset.sound));
  (function follow() {
    playhead.style.left = `${(100 * player.currentTime) / button.dataset.seconds}%`;
    if (card.classList.contains("playing")) requestAnimationFrame(follow);
  })();
}

player.addEventListener("ended", stopPlaying);
document.addEventListener("click", (event) => {
  if (event.target.matches(".play")) togglePlaying(event.target.closest(".card"));
});
