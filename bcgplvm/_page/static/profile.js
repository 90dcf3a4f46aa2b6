// The predicted row, column by column, beside the pinned place and the nearest row's own values.

import { byId, clamp, element, link, rounded, toMatch } from "./helpers.js";

const FEW_COLUMNS = 20; // more get a filter
const NAMED = 3; // of the columns that differ most

function lineOf(j, { columns }, colourBy) {
  const span = (className) => element("span", { className, hidden: true });
  const [interval, here, pin, own] = ["interval", "here", "pinned", "measured"].map(span);
  const cells = ["here", "pinned", "measured"].map((className) => element("td", { className }));
  const name = link(columns.names[j], () => colourBy(j), "Colour the map by this prediction");
  const track = element("div", { className: "track" }, interval, here, pin, own);
  const line = element(
    "tr",
    {},
    element("th", { scope: "row" }, name),
    element("td", {}, track),
    ...cells,
  );
  // Each column has a scale of its own, so that no unit flattens another.
  const percent = (value) =>
    clamp((100 * (value - columns.least[j])) / (columns.most[j] - columns.least[j]), 1, 99);
  const put = (mark, value) => {
    mark.hidden = !Number.isFinite(value);
    mark.style.left = `${percent(value)}%`;
  };
  const text = (row, value) => (row ? toMatch(value, row.std[j]) : "");

  line.show = (prediction, pinned, measured) => {
    const [mean, reach] = [prediction?.mean[j], 1.96 * prediction?.std[j]];
    put(interval, mean - reach);
    interval.style.width = `${percent(mean + reach) - percent(mean - reach)}%`;
    put(here, mean);
    put(pin, pinned?.mean[j]);
    put(own, measured);
    cells[0].textContent = prediction
      ? `${text(prediction, mean)} ±\u00a0${text(prediction, reach)}`
      : "";
    cells[1].textContent = text(pinned, pinned?.mean[j]);
    cells[2].textContent =
      measured === undefined ? "" : rounded(+toMatch(measured, columns.spread[j] / 10));
  };
  return line;
}

function largestDifferences({ all, columns }, here, pinned) {
  const change = (j) => here.mean[j] - pinned.mean[j];
  const size = (j) => Math.abs(change(j)) / columns.spread[j];
  const named = all
    .filter((j) => size(j) > 0.05)
    .sort((a, b) => size(b) - size(a))
    .slice(0, NAMED);
  const parts = named.map(
    (j) => `${columns.names[j]} ${change(j) > 0 ? "+" : ""}${toMatch(change(j), here.std[j])}`,
  );
  return parts.length
    ? `Most unlike the pin: ${parts.join("; ")}`
    : "Point elsewhere to compare with the pin.";
}

export function showProfile({ state, model, rows }, colourBy) {
  const table = byId("profile");
  const lines = model.all.map((j) => lineOf(j, model, colourBy));
  const heads = [
    ["Column"],
    ["Low to high", "bar"],
    ["Here, with 95% range", "here"],
    ["Pinned", "pinned"],
    ["Nearest row ●", "measured"],
  ];
  const head = heads.map(([name, className = ""]) =>
    element("th", { scope: "col", className }, name),
  );
  table.append(element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...lines));
  table.classList.toggle("has-table", rows.measured.size > 0);

  // Of a long list, only the lines in sight follow the pointer.
  const long = lines.length > 5 * FEW_COLUMNS;
  const inSight = new Set(long ? [] : model.all);
  const show = (j) =>
    lines[j].show(
      state.place.prediction,
      state.pinned?.prediction,
      rows.measured.get(j)?.[state.place.row],
    );
  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      inSight[isIntersecting ? "add" : "delete"](target.sectionRowIndex);
      if (isIntersecting) show(target.sectionRowIndex);
    }
  });
  for (const line of long ? lines : []) observer.observe(line);

  byId("filtering").hidden = lines.length <= FEW_COLUMNS;
  byId("filter").oninput = ({ target }) => {
    const wanted = target.value.trim().toLowerCase();
    for (const j of model.all)
      lines[j].hidden = !model.columns.names[j].toLowerCase().includes(wanted);
  };

  state.watch(["place", "pinned"], () => {
    const { point, prediction } = state.place;
    const pinned = state.pinned?.prediction;
    inSight.forEach(show);
    table.classList.toggle("has-pin", Boolean(pinned));
    const where = `Latent point ${point.map((at) => at.toFixed(2)).join(", ")}`;
    byId("place").textContent = prediction ? where : `${where}: too far out to predict.`;
    byId("place").dataset.point = point;
    byId("differences").hidden = !pinned;
    byId("differences").textContent =
      pinned && prediction ? largestDifferences(model, prediction, pinned) : "";
  });
}
