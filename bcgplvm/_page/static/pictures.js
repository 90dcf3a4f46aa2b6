// A row as an image or as a pose.

import { byId, element, range } from "./helpers.js";
import { PIN_COLOUR } from "./overlay.js";

const POSE_SIDE = 440; // pixels

function drawImage(canvas, { shape: [height, width, depth], ends: [low, high] }, row) {
  Object.assign(canvas, { width, height, className: "image" });
  const image = new ImageData(width, height);
  for (const pixel of range(width * height)) {
    const value = row.subarray(pixel * depth, (pixel + 1) * depth).reduce((a, b) => a + b) / depth;
    const grey = (255 * (value - low)) / (high - low);
    image.data.set(Number.isNaN(value) ? [200, 120, 120, 255] : [grey, grey, grey, 255], 4 * pixel);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function drawPose(canvas, { bones, view, centre, side }, row, colour) {
  canvas.width = canvas.height = POSE_SIDE;
  const context = canvas.getContext("2d");
  const pixelOf = (marker) =>
    [1, -1].map((sign, axis) => {
      const at = range(3).reduce((sum, k) => sum + row[3 * marker + k] * view[2 * k + axis], 0);
      return POSE_SIDE * (0.5 + (sign * (at - centre[axis])) / side);
    });
  for (const [from, to] of bones.map((bone) => bone.map(pixelOf))) {
    if (Number.isNaN(from[0] + to[0])) continue;
    context.moveTo(...from);
    context.lineTo(...to);
  }
  Object.assign(context, { strokeStyle: colour, lineWidth: 5, lineCap: "round" });
  context.stroke();
}

export function showPictures({ state, model, rows, picture }) {
  if (!picture) return;
  const draw = picture.bones ? drawPose : drawImage;
  const whole = rows.measured.size === model.all.length;
  const measured = ({ row }) =>
    whole && row >= 0 && Float64Array.from(model.all, (j) => rows.measured.get(j)[row]);
  const figures = [
    [
      `Generated ${picture.bones ? "pose" : "image"}`,
      "#332288",
      () => state.place.prediction?.mean,
    ],
    ["Pinned", PIN_COLOUR, () => state.pinned?.prediction?.mean],
    ["Nearest row, as measured", "#000", () => measured(state.place)],
  ];
  for (const [caption, colour, values] of figures) {
    const canvas = element("canvas", {});
    const figure = element(
      "figure",
      {},
      canvas,
      element("figcaption", { className: "note" }, caption),
    );
    byId("pictures").append(figure);
    state.watch(["place", "pinned"], () => {
      const row = values();
      figure.hidden = !row;
      if (row) draw(canvas, picture, row, colour);
    });
  }
}
