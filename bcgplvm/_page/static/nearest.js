// The row that is nearest to the cross.

import { byId, element, rounded } from "./helpers.js";
import { cellOf } from "./rows.js";

const MOST_LINES = 6; // beyond which the list scrolls

export function showNearest({ state, rows }) {
  const facts = rows.columns.map((column) => [column.name, (i) => cellOf(column, i)]);
  if (rows.pValues) {
    const share = (p) =>
      Number.isNaN(p) ? "missing" : `${rounded(100 * p, 2)}% of ordinary rows are as odd`;
    facts.push(["oddness", (i) => share(rows.pValues[i])]);
  }
  const cells = facts.map(() => element("dd", {}));
  byId("facts").append(...facts.flatMap(([name], k) => [element("dt", {}, name), cells[k]]));
  byId("facts").style.setProperty("--lines", Math.min(facts.length, MOST_LINES));

  state.watch(["place"], () => {
    const { row } = state.place;
    byId("nearest").textContent = row < 0 ? "none is shown" : rows.id(row);
    for (const [k, [, text]] of facts.entries()) cells[k].textContent = row < 0 ? "" : text(row);
  });
}
