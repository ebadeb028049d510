// Correcting boxes and drawing new ones. A box is [start_s, end_s, low_hz, high_hz].
// A hand slips by less than these.
const SMALLEST_PX = 4;
const LEAST_DRAG_PX = 12;
const FINGER_PX = 16;
const NUDGE = 1 / 400;
const boxOf = (element) => JSON.parse(element.dataset.box);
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

const withSide = (box, side, shift) => ordered(box.with(side, Math.max(0, box[side] + shift)));

// A browser moves a tap to whichever box or handle it prefers, so the box is found from where the finger came down.
let pressed = null;
function boxNear(canvas, { clientX: x, clientY: y, pointerType }) {
  const distance = (box) => {
    const { left, right, top, bottom } = box.getBoundingClientRect();
    return Math.hypot(Math.max(left - x, x - right, 0), Math.max(top - y, y - bottom, 0)) + Math.abs(x - (left + right) / 2) / 1e4;
  };
  const nearest = boxesOf(canvas).sort((a, b) => distance(a) - distance(b))[0];
  return nearest && distance(nearest) < (pointerType === "touch" ? FINGER_PX : SMALLEST_PX) ? nearest : null;
}

// A finger scrolls the page, unless it holds a side of the picked box or “Add box” was pressed.
grid.addEventListener("pointerdown", (down) => {
  const canvas = down.target.closest(".canvas");
  pressed = canvas && boxNear(canvas, down);
  if (!canvas || down.button !== 0 || !down.isPrimary || down.target.matches(".own")) return;
  const card = canvas.closest(".card");
  const own = down.target.closest(".own");
  if (down.pointerType === "touch" && !(own ? own.matches(".picked") : card.matches(".drawing"))) return;
  const side = Number(down.target.dataset.side);
  const from = pointAt(card, down);
  const outline = create("div", { className: "box dragged" });
  const boxAt = (event) => {
    const to = pointAt(card, event);
    const axis = side < 2 ? 0 : 1;
    return own ? withSide(boxOf(own), side, to[axis] - from[axis]) : ordered([from[0], to[0], from[1], to[1]]);
  };
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (event) => {
    placeBox(outline, card, boxAt(event));
    canvas.append(outline);
  };
  canvas.onpointerup = canvas.onpointercancel = (up) => {
    canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
    outline.remove();
    if (up.type === "pointercancel") return;
    const moved = [up.clientX - down.clientX, up.clientY - down.clientY].map(Math.abs);
    const box = boxAt(up);
    const near = pressed;
    pressed = null;
    if (own && moved[side < 2 ? 0 : 1] >= 2) inTurn(() => moveBox(card, own, box));
    else if (!own && Math.min(...moved) >= SMALLEST_PX && Math.max(...moved) >= LEAST_DRAG_PX) drawBox(card, box);
    else if (near ?? own) togglePicked(near ?? own);
    else pick(null);
  };
});

function togglePicked(own) {
  choose(own.closest(".card"), false);
  pick(own === picked() ? null : own);
}

grid.addEventListener("click", ({ target }) => target.closest(".canvas") && pressed && togglePicked(pressed));

const moveBox = (card, own, box) => change("move", { song: songOf(card), row: Number(own.dataset.row), box }, "Saved the new box.");

function drawBox(card, box) {
  async function draw(label) {
    const { drawn } = await change("draw", { song: songOf(card), row: null, box, label }, "Added.");
    choose(cardOf(drawn.song));
    pickRow(drawn.row);
    if (picked()) say(`Added as ${picked().title}. It takes the card's verdict, and Clear removes it.`);
  }
  card.classList.remove("drawing");
  if (card.matches(".bout")) askLabel("Which type is the new syllable?", draw);
  else inTurn(() => draw(""));
}

async function nudge(side, direction) {
  const all = chosen() ? boxesOf(chosen()) : [];
  const own = picked() ?? (all.length === 1 && all[0]);
  if (!own) return say("Pick a syllable first.");
  const [start, end] = windowOf(chosen());
  await moveBox(chosen(), own, withSide(boxOf(own), side, direction * NUDGE * (end - start)));
  pickRow(own.dataset.row);
}

Object.assign(ACTIONS, {
  startEarlier: () => nudge(0, -1),
  startLater: () => nudge(0, 1),
  endEarlier: () => nudge(1, -1),
  endLater: () => nudge(1, 1),
  insertBox() {
    const own = picked() ?? (chosen() && boxesOf(chosen()).at(-1));
    if (!own) return;
    const [start, end, low, high] = boxOf(own);
    drawBox(chosen(), [end, 2 * end - start, low, high]);
  },
  addBox() {
    pick(null);
    say(chosen().classList.toggle("drawing") ? "Drag across the missed syllable." : "No box added.");
  },
});
