// The page's title, the rest of its key, and what it holds and leaves out.

import { byId, counted, rounded } from "./helpers.js";

const TOLERANCE = 0.1; // of a deviation

function holdings({ rows, model }) {
  const names = [rows.ids, ...rows.columns].filter(Boolean).map(({ name }) => `“${name}”`);
  const carried = names.length
    ? `, with the column${names.length > 1 ? "s" : ""} ${names.join(", ")}`
    : "";
  const { total } = model.columns;
  const which =
    rows.measured.size < total
      ? `${rows.measured.size.toLocaleString("en")} of the model's ${counted(total, "column")}`
      : "every column that was fitted";
  const measured = rows.measured.size
    ? `It also holds their measured values in ${which}.`
    : `It holds no other measured values, but the model's predictions are close to them${model.exact ? ", and with effort might be worked back to them" : ""}.`;
  return `This page holds the places of ${counted(rows.count, "row")}${carried}. ${measured}`;
}

function caveats({ rows, model, picture }) {
  const which = picture ? "evenly spaced" : "those that vary most over the map";
  return [
    rows.count < rows.total &&
      `${counted(rows.total - rows.count, "row")} of ${rows.total.toLocaleString("en")} are left out, at random. Every class keeps some.`,
    model.all.length < model.columns.total &&
      `It predicts ${model.all.length.toLocaleString("en")} of the ${counted(model.columns.total, "column")}: ${which}.`,
    model.error > TOLERANCE &&
      `Its predictions are up to ${rounded(model.error, 2)} deviations from the model's own.`,
    model.interval_error > TOLERANCE &&
      `Its ranges are up to ${rounded(100 * model.interval_error, 2)}% from the model's own.`,
    !rows.ids && "Rows are counted from 1.",
  ];
}

export function showAbout(page) {
  const { rows, model } = page;
  document.title = byId("title").textContent =
    page.title ??
    `A map of ${counted(rows.total, "row")} and ${counted(model.columns.width, "column")}`;
  const key = [
    rows.sequences && "Arrows follow time.",
    rows.deviations && "An ellipse holds 95% of where a row may lie.",
    rows.dimensions > 2 && "In the dimensions not shown, the cross follows the nearest row.",
  ];
  byId("key-more").textContent = key.filter(Boolean).join(" ");
  const credit = "The model is a Gaussian process latent variable model, from the bcgplvm package.";
  byId("about").textContent = [holdings(page), ...caveats(page), credit].filter(Boolean).join(" ");
}
