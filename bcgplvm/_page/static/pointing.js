// What the pointer, the keys and the map's buttons do.

import { byId } from "./helpers.js";
import { Plane, View } from "./plane.js";

const CLICK = 5; // pixels: a pointer that moves less has not been dragged
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function encloses(outline, [x, y]) {
  let inside = false;
  for (let i = 0, j = outline.length - 1; i < outline.length; j = i++) {
    const [a, b] = [outline[i], outline[j]];
    if (a[1] > y !== b[1] > y && x < a[0] + ((y - a[1]) * (b[0] - a[0])) / (b[1] - a[1]))
      inside = !inside;
  }
  return inside;
}

export function pointAt(
  { state, model },
  spot,
  row = state.view.plane.nearest(spot, state.visible),
) {
  const point = state.view.plane.pointAt(spot, row);
  state.set({ place: { spot, row, point, prediction: model.predict(point) } });
}

/** Put the cross on a row, and bring that into view. */
export function goTo(page, row) {
  const { view } = page.state;
  const spot = [view.plane.xs[row], view.plane.ys[row]];
  if (!view.showsRow(row))
    page.state.set({ view: new View(view.plane, view.size, spot, view.zoom) });
  pointAt(page, spot, row);
}

/** Look at two dimensions, and at the same row as before. */
export function turnTo(page, dimensions) {
  const { clientWidth, clientHeight } = byId("map");
  const plane = new Plane(page.rows, dimensions);
  page.state.set({ view: new View(plane, [clientWidth || 1, clientHeight || 1]) });
  goTo(page, Math.max(page.state.place?.row ?? 0, 0));
}

function followDrags(page, map) {
  const { state, rows } = page;
  const lasso = byId("lasso");
  const pixelOf = (event) => [event.offsetX, event.offsetY];
  let drag = null;
  lasso.onclick = () =>
    lasso.setAttribute("aria-pressed", lasso.getAttribute("aria-pressed") === "false");

  map.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    map.setPointerCapture(event.pointerId);
    const selects = event.shiftKey || lasso.getAttribute("aria-pressed") === "true";
    drag = { start: pixelOf(event), spot: state.view.spotAt(pixelOf(event)), selects };
    pointAt(page, drag.spot);
  };
  map.onpointermove = (event) => {
    const pixel = pixelOf(event);
    if (!event.isPrimary) return;
    if (!drag) return pointAt(page, state.view.spotAt(pixel));
    drag.moved ||= Math.hypot(pixel[0] - drag.start[0], pixel[1] - drag.start[1]) > CLICK;
    if (drag.moved && drag.selects)
      state.set({ outline: [...(state.outline ?? [drag.start]), pixel] });
    else if (drag.moved) state.set({ view: state.view.with(drag.spot, pixel) });
  };
  map.onpointerup = map.onpointercancel = (event) => {
    const { outline, view, visible } = state;
    if (outline) {
      const selected = rows.all.filter((i) => visible[i] && encloses(outline, view.pixelOfRow(i)));
      state.set({ outline: null, selected: selected.length ? selected : null });
      lasso.setAttribute("aria-pressed", false);
    } else if (drag && !drag.moved && event.pointerType === "mouse") {
      state.set({ pinned: state.place }); // a finger has to tap to point, so it pins by the button
    }
    drag = null;
  };
}

export function followPointer(page) {
  const { state } = page;
  const map = byId("map");
  const zoom = (pixel, factor) =>
    state.set({ view: state.view.with(state.view.spotAt(pixel), pixel, factor) });
  const middle = () => state.view.size.map((side) => side / 2);
  followDrags(page, map);
  map.onwheel = (event) => {
    event.preventDefault();
    zoom([event.offsetX, event.offsetY], 2 ** (-event.deltaY / (event.deltaMode ? 8 : 250)));
  };
  map.onkeydown = (event) => {
    if (event.key === "Enter") state.set({ pinned: state.place });
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const pixel = state.view
      .pixelOf(state.place.spot)
      .map((at, axis) => at + 8 * ARROWS[event.key][axis]);
    pointAt(page, state.view.spotAt(pixel));
  };
  byId("zoom-in").onclick = () => zoom(middle(), 2);
  byId("zoom-out").onclick = () => zoom(middle(), 1 / 2);
  byId("fit").onclick = () => state.set({ view: new View(state.view.plane, state.view.size) });
  byId("pin").onclick = () => state.set({ pinned: state.pinned ? null : state.place });
  state.watch(["pinned"], () => byId("pin").replaceChildren(state.pinned ? "Unpin" : "Pin"));
  new ResizeObserver(() => {
    const { plane, centre, zoom } = state.view;
    state.set({
      view: new View(plane, [map.clientWidth || 1, map.clientHeight || 1], centre, zoom),
    });
  }).observe(map);
}
