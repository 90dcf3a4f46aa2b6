// What is drawn over the marks: paths, deviations, the cross, the pin and the lasso.

import { byId, range } from "./helpers.js";

const MOST_STEPS = 3000; // with more on the screen, a path is drawn only around the nearest row
const MOST_ELLIPSES = 1000; // and likewise ellipses
const TRAIL = 25; // rows before and after
const ARROW_GAP = 45; // pixels
export const PIN_COLOUR = "#cc5500";

function stroke(context, colour, width, trace) {
  Object.assign(context, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  context.beginPath();
  trace();
  context.stroke();
}

/** Join each of the rows `from` to the next in its sequence, with an arrowhead now and then. */
function tracePath(context, view, from, { sequenceOf }) {
  let travelled = ARROW_GAP;
  for (const i of from) {
    if (sequenceOf[i] !== sequenceOf[i + 1]) continue;
    const [[x0, y0], [x1, y1]] = [view.pixelOfRow(i), view.pixelOfRow(i + 1)];
    context.moveTo(x0, y0);
    context.lineTo(x1, y1);
    travelled += Math.hypot(x1 - x0, y1 - y0);
    if (travelled < ARROW_GAP) continue;
    travelled = 0;
    const heading = Math.atan2(y1 - y0, x1 - x0);
    const [x, y] = [(x0 + x1) / 2 + 3 * Math.cos(heading), (y0 + y1) / 2 + 3 * Math.sin(heading)];
    for (const side of [-0.5, 0.5]) {
      context.moveTo(x, y);
      context.lineTo(x - 8 * Math.cos(heading + side), y - 8 * Math.sin(heading + side));
    }
  }
}

/** The region that holds 95% of each row's Gaussian. */
function traceEllipses(context, view, some, { deviations, dimensions }) {
  const reach = view.scale * (dimensions > 1 ? 2.45 : 1.96);
  for (const i of some) {
    const [x, y] = view.pixelOfRow(i);
    const [across, up = 1] = view.plane.dimensions.map(
      (q) => reach * deviations[i * dimensions + q],
    );
    context.moveTo(x + across, y);
    context.ellipse(x, y, across, up, 0, 0, 2 * Math.PI);
  }
}

function drawCross(context, [x, y], colour) {
  const trace = () => {
    for (const [dx, dy] of [
      [9, 0],
      [0, 9],
    ]) {
      context.moveTo(x - dx, y - dy);
      context.lineTo(x + dx, y + dy);
    }
  };
  stroke(context, "#fff", 4, trace);
  stroke(context, colour, 2, trace);
}

function write(context, text, x, y) {
  Object.assign(context, {
    font: "12px system-ui, sans-serif",
    fillStyle: "#222",
    strokeStyle: "#fff",
    lineWidth: 3,
  });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

function drawNearest(context, view, row, rows) {
  if (rows.sequences) {
    const trail = range(2 * TRAIL)
      .map((k) => row - TRAIL + k)
      .filter((i) => rows.sequenceOf[i] === rows.sequenceOf[row]);
    if (rows.count > MOST_STEPS)
      stroke(context, "#000", 1.5, () => tracePath(context, view, trail, rows));
  }
  if (rows.deviations)
    stroke(context, "#000", 1.5, () => traceEllipses(context, view, [row], rows));
  const [x, y] = view.pixelOfRow(row);
  stroke(context, "#000", 2, () => context.arc(x, y, 8, 0, 2 * Math.PI));
  context.textAlign = x > view.size[0] / 2 ? "right" : "left";
  write(context, rows.id(row), x + (x > view.size[0] / 2 ? -10 : 10), y - 10);
}

export function showOverlay({ state, rows }) {
  const canvas = byId("map");
  const context = canvas.getContext("2d");
  const [paths, ellipses] = [rows.sequences, rows.deviations];
  let still = new Path2D(); // what the pointer does not change

  state.watch(["view", "visible"], () => {
    const { view, visible } = state;
    still = new Path2D();
    if (!paths && !ellipses) return;
    const shown = rows.all.filter((i) => visible[i] && view.showsRow(i));
    const from = () =>
      [...new Set(shown.flatMap((i) => [i - 1, i]))].filter((i) => visible[i] && visible[i + 1]);
    if (paths && shown.length <= MOST_STEPS) tracePath(still, view, from(), rows);
    if (ellipses && shown.length <= MOST_ELLIPSES) traceEllipses(still, view, shown, rows);
  });

  state.watch(["view", "visible", "place", "pinned", "outline"], () => {
    const { view, place, pinned, outline } = state;
    [canvas.width, canvas.height] = view.size.map((side) => Math.ceil(side * devicePixelRatio));
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { strokeStyle: paths ? "#222b" : "#2224", lineWidth: 1 });
    context.stroke(still);
    const [across, up] = view.plane.dimensions.map((q) => `latent ${q + 1}`);
    write(context, `↑ ${up ?? "row"}   → ${across}`, 6, view.size[1] - 8);
    if (place.row >= 0) drawNearest(context, view, place.row, rows);
    if (pinned) drawCross(context, view.pixelOf(view.plane.spotOf(pinned)), PIN_COLOUR);
    drawCross(context, view.pixelOf(place.spot), "#000");
    if (!outline) return;
    stroke(context, "#000", 1.5, () => {
      for (const pixel of outline) context.lineTo(...pixel);
      context.closePath();
    });
  });
}
