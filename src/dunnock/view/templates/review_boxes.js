// Correcting boxes and drawing new ones. A box is [start_s, end_s, low_hz, high_hz].
const SMALLEST_PX = 4;
const NUDGE = 1 / 400;
const boxOf = (card) => JSON.parse(card.dataset.box);
const windowOf = (card) => JSON.parse(card.dataset.window);
const clamp = (share) => Math.min(Math.max(share, 0), 1);
const ordered = ([a, b, c, d]) => [Math.min(a, b), Math.max(a, b), Math.min(c, d), Math.max(c, d)];

function pointAt(card, event) {
  const [start, end, top] = windowOf(card);
  const area = card.querySelector(".canvas").getBoundingClientRect();
  const across = clamp((event.clientX - area.left) / area.width);
  return [start + across * (end - start), top * clamp((area.bottom - event.clientY) / area.height)];
}

function placeBox(element, card, box) {
  const [start, end, top] = windowOf(card);
  const shares = [(box[0] - start) / (end - start), (box[1] - box[0]) / (end - start), box[2] / top, (box[3] - box[2]) / top];
  ["left", "width", "bottom", "height"].forEach((side, i) => (element.style[side] = `${100 * shares[i]}%`));
}

grid.addEventListener("pointerdown", (down) => {
  const canvas = down.target.closest(".canvas");
  if (!canvas || down.button !== 0 || down.target.matches(".own")) return;
  const card = canvas.closest(".card");
  const side = down.target.dataset.side;
  const from = pointAt(card, down);
  const outline = create("div", { className: "box neighbour", style: "opacity:1;outline-width:2px" });
  const boxAt = (event) => {
    const to = pointAt(card, event);
    if (side === undefined) return ordered([from[0], to[0], from[1], to[1]]);
    const axis = side < 2 ? 0 : 1;
    return ordered(boxOf(card).with(side, Math.max(0, boxOf(card)[side] + to[axis] - from[axis])));
  };
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (event) => {
    placeBox(outline, card, boxAt(event));
    canvas.append(outline);
  };
  canvas.onpointerup = canvas.onpointercancel = (up) => {
    canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
    outline.remove();
    const moved = [up.clientX - down.clientX, up.clientY - down.clientY].map(Math.abs);
    const [row, box] = [rowOf(card), boxAt(up)];
    if (up.type === "pointercancel") return;
    if (side === undefined && Math.min(...moved) >= SMALLEST_PX) inTurn(() => drawBox(row, box));
    else if (side !== undefined && Math.max(...moved) >= 2) inTurn(() => moveBox(row, box));
  };
});

const moveBox = (row, box) => change("move", { row, box }, "Saved the new box");
const drawBox = (beside, box) => change("draw", { beside, box }, "Added. L changes its label, and C removes it");

function nudge(side, direction) {
  const card = chosen();
  if (!card) return;
  const [start, end] = windowOf(card);
  return moveBox(rowOf(card), boxOf(card).with(side, Math.max(0, boxOf(card)[side] + direction * NUDGE * (end - start))));
}

function insertBox() {
  if (!chosen()) return;
  const [start, end, low, high] = boxOf(chosen());
  return drawBox(rowOf(chosen()), [end, 2 * end - start, low, high]);
}

Object.assign(KEYS, {
  ShiftArrowLeft: () => nudge(0, -1),
  ShiftArrowRight: () => nudge(0, 1),
  ShiftArrowDown: () => nudge(1, -1),
  ShiftArrowUp: () => nudge(1, 1),
  i: insertBox,
});
