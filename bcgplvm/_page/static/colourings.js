// The ways to colour the map. Each gives every row the code of a style, and an order of drawing.

import { byId, clamp, element, range, rounded, slicer, someOf } from "./helpers.js";
import { SHAPES } from "./marks.js";

const STEPS = 64;
const RARE = 0.005; // of the rows
const UNKNOWN = { colour: [128, 128, 128], shape: SHAPES.length - 1 };
const VIRIDIS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#e3d718"];
const HEAT = ["#8fb4d9", "#e8b04a", "#d7301f", "#4d0013"];

const channels = (hex) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));

/** The rows by their `rank`, and otherwise scattered, so that the last in the table are not on top. */
function drawingOrder(rows, rank) {
  const keys = Float64Array.from(rows.all, (i) => rank(i) + ((i * 0.618034) % 1));
  return Int32Array.from(rows.all).sort((a, b) => keys[a] - keys[b]);
}

/** Beyond the palette, hues go round by the golden angle, at three levels of lightness. */
function classColour(palette, code) {
  if (code < palette.length) return channels(palette[code]);
  const level = [150, 105, 135][code % 3];
  return [0, 1, 2].map((c) => level + 105 * Math.cos(2 * Math.PI * (0.618034 * code - c / 3)));
}

function byClass({ rows, colours }, column) {
  const names = [...column.levels, "missing"];
  const codes = column.codes.map((code) => (code < 0 ? column.levels.length : code));
  const counts = names.map(() => 0);
  for (const code of codes) counts[code]++;
  const styles = counts.map((count, code) => ({
    ...(code < column.levels.length
      ? { colour: classColour(colours, code), shape: code % SHAPES.length }
      : UNKNOWN),
    rare: count < RARE * rows.count && names.length < 1 / RARE,
  }));
  return {
    codes,
    styles,
    order: drawingOrder(rows, (i) => +styles[codes[i]].rare),
    column,
    names,
    counts,
  };
}

function byQuantity({ rows }, values, { ramp = VIRIDIS, ends, labels, highOnTop } = {}) {
  // The outer hundredths are clipped, or one wild value would leave the rest one colour.
  const sorted = Float64Array.from(someOf(values, 5000)).filter(Number.isFinite).sort();
  const outer = Math.floor(sorted.length / 100);
  const trim = sorted[outer] < sorted.at(-1 - outer) ? outer : 0;
  const [low, high] = ends ?? [sorted[trim] ?? 0, sorted.at(-1 - trim) ?? 0];
  const stops = ramp.map(channels);
  const styles = range(STEPS).map((step) => {
    const at = (step / STEPS) * (stops.length - 1);
    const [from, to] = stops.slice(Math.floor(at));
    return { shape: 0, colour: from.map((part, c) => part + (at % 1) * (to[c] - part)) };
  });
  const codes = Int32Array.from(values, (value) =>
    Number.isNaN(value)
      ? STEPS
      : clamp(Math.floor((STEPS * (value - low)) / (high - low || 1)), 0, STEPS - 1),
  );
  const order = drawingOrder(rows, (i) => (highOnTop ? codes[i] % STEPS : 0));
  const digits = clamp(3 + Math.floor(Math.log10(Math.abs(high) / (high - low))) || 3, 3, 15);
  labels ??= [low, high].map((end, k) => (trim ? ["≤ ", "≥ "][k] : "") + rounded(end, digits));
  return { codes, styles: [...styles, UNKNOWN], order, ramp, labels, gaps: codes.includes(STEPS) };
}

/** Each choice, as its group in the menu, its name, and a function that gives its colouring. */
function choicesOf(page, loop) {
  const { rows, model } = page;
  const { names, categories } = model.columns;
  const plain = () => byClass(page, { levels: ["rows"], codes: new Int32Array(rows.count) });
  const choices = [["", "nothing", () => ({ ...plain(), names: null })]];
  if (rows.sequences) {
    const frames = rows.numbers.map(
      (number, i) => number + 1 - (rows.sequences[rows.sequenceOf[i] - 1] ?? 0),
    );
    choices.push(["", "time", () => byQuantity(page, frames)]);
  }
  if (rows.pValues) {
    const top = Math.min(Math.ceil(Math.log10(rows.total) - 0.5), 3) || 1;
    const scale = {
      ramp: HEAT,
      ends: [0, top],
      labels: ["ordinary", `odd (p ≤ ${10 ** -top})`],
      highOnTop: true,
    };
    choices.push([
      "",
      "oddness",
      () =>
        byQuantity(
          page,
          rows.pValues.map((p) => -Math.log10(p)),
          scale,
        ),
    ]);
  }
  for (const column of rows.columns.filter(({ values, classes }) => values || classes)) {
    const colouring = () =>
      column.values ? byQuantity(page, column.values) : byClass(page, column);
    choices.push(["From the table", column.name, colouring, column]);
  }
  const levels = new Set(categories.flat());
  for (const [j, values] of rows.measured) {
    if (!levels.has(j)) choices.push(["From the table", names[j], () => byQuantity(page, values)]);
  }
  for (const j of model.all) {
    const predicted = async () => {
      const [values, meansAt] = [new Float64Array(rows.count), model.meansOf([j])];
      const done = await loop(rows.count, (i) => {
        values[i] = meansAt(rows.point(i))[j];
      });
      return done && byQuantity(page, values);
    };
    choices.push(["Predicted by the model", `${names[j]} (predicted)`, predicted]);
  }
  return choices;
}

/** Fill the menu, and give a function that colours by the prediction of a column. */
export function offerColourings(page) {
  const menu = byId("colour");
  const loop = slicer();
  const choices = choicesOf(page, loop);
  const groups = new Map([["", menu]]);
  for (const [label, name] of choices) {
    if (!groups.has(label)) groups.set(label, menu.appendChild(element("optgroup", { label })));
    groups.get(label).append(element("option", {}, name));
  }
  const choose = async (index) => {
    menu.selectedIndex = index;
    loop(0); // stops any prediction under way
    byId("legend").replaceChildren("Working…");
    const colouring = await choices[index][2]();
    if (colouring) page.state.set({ colouring });
  };
  menu.onchange = () => choose(menu.selectedIndex);
  const label = page.labelled
    ? choices.findIndex((choice) => choice[3] === page.rows.columns[0])
    : -1;
  choose(label >= 0 ? label : page.rows.sequences ? 1 : 0);
  return (j) => choose(choices.length - page.model.all.length + j);
}
