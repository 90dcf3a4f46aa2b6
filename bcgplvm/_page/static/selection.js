// Selected rows: their ids, and the columns that set them apart.

import { breakable, byId, counted, element, slicer, someOf, toMatch } from "./helpers.js";

const APART = 8; // columns listed
const PREDICTED = 1000; // rows, on each side

/** An id as a cell of a spreadsheet, which would run it as a formula but for the apostrophe. */
function asCell(id) {
  const text = /^[-+=@\t\r]/.test(id) && !/^[-+][\d.]+$/.test(id) ? `'${id}` : id;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function copy(text) {
  // The clipboard's newer interface is refused inside a notebook.
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  return document.execCommand("copy");
}

function download(text) {
  const href = URL.createObjectURL(new Blob([`\ufeff${text}\r\n`], { type: "text/csv" }));
  element("a", { href, download: "selected.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function meanOf(values, some) {
  let [total, count] = [0, 0];
  for (const i of some) {
    if (Number.isNaN(values[i])) continue;
    total += values[i];
    count++;
  }
  return total / count;
}

/** Each column's mean in each of the `groups` of rows, or null if that was cut short. */
async function groupMeans({ rows, model }, groups, loop) {
  const means = groups.map(() =>
    new Float64Array(model.all.length).fill(rows.measured.size ? Number.NaN : 0),
  );
  if (rows.measured.size) {
    for (const [j, values] of rows.measured)
      for (const g of [0, 1]) means[g][j] = meanOf(values, groups[g]);
    return means;
  }
  const meansAt = model.meansOf(model.all);
  const samples = groups.map((group) => someOf(group, PREDICTED));
  const work = samples.flatMap((sample, g) => sample.map((i) => [i, g]));
  const done = await loop(work.length, (k) => {
    const [i, g] = work[k];
    const row = meansAt(rows.point(i));
    for (const j of model.all) means[g][j] += row[j] / samples[g].length;
  });
  return done ? means : null;
}

function contrastTable({ all, columns }, [inside, outside]) {
  const size = (j) => (inside[j] - outside[j]) / columns.spread[j];
  const apart = all
    .filter((j) => Number.isFinite(size(j)))
    .sort((a, b) => Math.abs(size(b)) - Math.abs(size(a)));
  const line = (tag, [name, ...cells]) =>
    element(
      "tr",
      {},
      element("th", {}, ...breakable(name)),
      ...cells.map((cell) => element(tag, {}, cell)),
    );
  const lines = apart.slice(0, APART).map((j) => {
    const means = [inside[j], outside[j]].map((mean) => toMatch(mean, columns.spread[j]));
    return line("td", [
      columns.names[j],
      ...means,
      `${size(j) > 0 ? "+" : ""}${size(j).toFixed(1)}`,
    ]);
  });
  const head = line("th", ["Column", "Selected", "Others", "Difference, in deviations"]);
  return [element("thead", {}, head), element("tbody", {}, ...lines)];
}

export function showSelection(page) {
  const { state, rows } = page;
  const loop = slicer();
  const cells = () => state.selected.map((i) => asCell(rows.id(i)));
  byId("copy").onclick = ({ target }) =>
    target.replaceChildren(copy(cells().join("\n")) ? "Copied" : "Not copied");
  byId("download").onclick = () =>
    download([asCell(rows.ids?.name || "row"), ...cells()].join("\r\n"));
  byId("clear").onclick = () => state.set({ selected: null });

  state.watch(["selected"], async () => {
    const { selected } = state;
    loop(0); // stops any comparison under way
    byId("selection").hidden = !selected;
    byId("contrast").replaceChildren();
    if (!selected) return;
    byId("selected").textContent = `${counted(selected.length, "row")} selected`;
    byId("copy").textContent = "Copy ids";
    const inside = new Set(selected);
    const others = rows.all.filter((i) => !inside.has(i));
    const sampled =
      Math.max(selected.length, others.length) > PREDICTED
        ? `, for up to ${counted(PREDICTED, "row")} each`
        : "";
    const source = rows.measured.size
      ? "their measured values"
      : `the model's predictions${sampled}`;
    byId("contrast-source").textContent = others.length
      ? `What sets them apart from all others, by the means of ${source}:`
      : "";
    const means = others.length && (await groupMeans(page, [selected, others], loop));
    if (means) byId("contrast").replaceChildren(...contrastTable(page.model, means));
  });
}
