// The background: white where the model is sure, and grey where it guesses.

import { byId, element, slicer, someOf } from "./helpers.js";

const CELL = 10; // pixels
const DARKEST = 67; // levels below white
const PAUSE = 80; // milliseconds for which the view must rest

export function showShading({ state, model, rows }) {
  const canvas = byId("shading");
  const loop = slicer();
  const few = someOf(rows.all, 2000);
  let last = null;
  let timer = 0;

  // While the view moves, the last picture moves with it. What that does not cover is grey.
  function paint() {
    const { view } = state;
    [canvas.width, canvas.height] = view.size;
    const context = canvas.getContext("2d");
    context.fillStyle = `rgb(${Array(3).fill(255 - DARKEST)})`;
    context.fillRect(0, 0, ...view.size);
    if (last?.view.plane !== view.plane) return;
    const side = (CELL * view.scale) / last.view.scale;
    const { picture } = last;
    context.drawImage(
      picture,
      ...view.pixelOf(last.view.spotAt([0, 0])),
      picture.width * side,
      picture.height * side,
    );
  }

  async function shade() {
    const { view, visible } = state;
    const [width, height] = view.size.map((side) => Math.ceil(side / CELL));
    const image = new ImageData(width, height);
    const done = await loop(width * height, (cell) => {
      const spot = view.spotAt(
        [cell % width, Math.floor(cell / width)].map((at) => (at + 0.5) * CELL),
      );
      const row = rows.dimensions > 2 ? view.plane.nearest(spot, visible, few) : 0;
      const grey = 255 - DARKEST * model.doubt(view.plane.pointAt(spot, row));
      image.data.set([grey, grey, grey, 255], 4 * cell);
    });
    if (!done) return;
    last = { view, picture: element("canvas", { width, height }) };
    last.picture.getContext("2d").putImageData(image, 0, 0);
    paint();
    canvas.ariaBusy = view !== state.view;
  }

  state.watch(["view"], () => {
    canvas.ariaBusy = true;
    loop(0); // stops the one under way
    paint();
    clearTimeout(timer);
    timer = setTimeout(shade, PAUSE);
  });
}
