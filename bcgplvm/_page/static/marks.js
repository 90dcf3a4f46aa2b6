// The rows on the map. A canvas is too slow at drawing so many shapes, so each is stamped as pixels.

import { byId, clamp, element, range } from "./helpers.js";

const polygon = (corners, turn, outer, inner = outer) =>
  range(corners).map((k) => {
    const [angle, radius] = [2 * Math.PI * (k / corners + turn), k % 2 ? inner : outer];
    return [radius * Math.sin(angle), -radius * Math.cos(angle)];
  });

// For readers who cannot tell the colours apart.
export const SHAPES = [
  polygon(16, 0, 1),
  polygon(4, 1 / 8, 1.25),
  polygon(3, 0, 1.4),
  polygon(4, 0, 1.3),
  polygon(3, 1 / 2, 1.4),
  polygon(10, 0, 1.5, 0.7),
  polygon(8, 1 / 8, 1.55, 0.6),
];

/** A canvas that holds one mark. */
export function markOf(shape, radius, colour = [0, 0, 0]) {
  const side = 2 * Math.ceil(1.55 * radius - 0.5) + 1;
  const canvas = element("canvas", { width: side, height: side });
  const context = canvas.getContext("2d");
  for (const [x, y] of SHAPES[shape]) context.lineTo(side / 2 + radius * x, side / 2 + radius * y);
  context.fillStyle = `rgb(${colour})`;
  context.fill();
  return canvas;
}

/** The offset and the opacity of each of a mark's pixels, in an image of this `width`. */
function stampOf(shape, radius, width) {
  const canvas = markOf(shape, radius);
  const [side, half] = [canvas.width, (canvas.width - 1) / 2];
  const { data } = canvas.getContext("2d").getImageData(0, 0, side, side);
  const inked = range(side * side).filter((k) => data[4 * k + 3] > 24);
  return {
    offsets: Int32Array.from(
      inked,
      (k) => 4 * ((Math.floor(k / side) - half) * width + (k % side) - half),
    ),
    opacities: Float32Array.from(inked, (k) => data[4 * k + 3] / 255),
  };
}

function stamp(data, at, { offsets, opacities }, colour, strength) {
  for (let k = 0; k < offsets.length; k++) {
    const p = at + offsets[k];
    const own = opacities[k] * strength;
    const both = own + (data[p + 3] / 255) * (1 - own);
    for (let c = 0; c < 3; c++) data[p + c] += ((colour[c] - data[p + c]) * own) / both;
    data[p + 3] = 255 * both;
  }
}

const MARGIN = 32; // device pixels round the image, so that no stamp has to be clipped

export function showMarks({ state, rows }) {
  const canvas = byId("marks");
  state.watch(["view", "colouring", "visible", "selected"], () => {
    const { view, colouring, visible, selected } = state;
    if (!colouring) return;
    const ratio = Math.min(devicePixelRatio, 2);
    [canvas.width, canvas.height] = view.size.map((side) => Math.ceil(side * ratio));
    const image = new ImageData(canvas.width + 2 * MARGIN, canvas.height + 2 * MARGIN);
    const onScreen = (i) => visible[i] && view.showsRow(i);
    const shown = colouring.order.filter(onScreen);
    const radius =
      ratio * clamp(Math.sqrt((view.size[0] * view.size[1]) / shown.length) / 5, 0.8, 4);
    // Rare rows would be lost in a crowd, so their marks keep a fair size.
    const stamps = [radius, Math.max(radius, 3 * ratio)].map((size) =>
      SHAPES.map((_, shape) => stampOf(shape, size, image.width)),
    );
    const { xs, ys } = view.plane;
    const draw = (i, strength, large) => {
      const { shape, colour, rare } = colouring.styles[colouring.codes[i]];
      const x = MARGIN + Math.floor(ratio * view.x(xs[i]));
      const y = MARGIN + Math.floor(ratio * view.y(ys[i]));
      stamp(
        image.data,
        4 * (y * image.width + x),
        stamps[rare || large ? 1 : 0][shape],
        colour,
        strength,
      );
    };
    for (const i of shown) draw(i, 1);
    if (selected) {
      for (let p = 3; p < image.data.length; p += 4) image.data[p] /= 5;
      for (const i of selected.filter(onScreen)) draw(i, 1, selected.length < rows.count / 100);
    }
    canvas.getContext("2d").putImageData(image, -MARGIN, -MARGIN);
    canvas.dataset.drawn = shown.length;
  });
}
