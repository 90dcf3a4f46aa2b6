// The key to the colours, in which a class can be hidden or shown alone.

import { byId, counted, element, link } from "./helpers.js";
import { markOf } from "./marks.js";
import { pointAt } from "./pointing.js";

export function showLegend(page) {
  const { state, rows } = page;
  const hidden = new Map(); // for each column, its rows' codes and those that are switched off

  function refresh() {
    const visible = new Uint8Array(rows.count).fill(1);
    for (const { codes, off } of hidden.values())
      for (const i of rows.all) if (off.has(codes[i])) visible[i] = 0;
    state.set({ visible });
    pointAt(page, state.place.spot);
  }

  function classes({ column, codes, names, counts, styles }) {
    const off = hidden.get(column)?.off ?? new Set();
    const hide = (some) => {
      hidden.set(column, { codes, off: new Set(some) });
      refresh();
    };
    const present = [...names.keys()].filter((code) => counts[code]);
    return present.map((code) => {
      const others = (some) => [...some].filter((other) => other !== code);
      const toggle = link(names[code], () => hide(off.has(code) ? others(off) : [...off, code]));
      toggle.title = `${counted(counts[code], "row")}. Click to hide or show.`;
      toggle.classList.toggle("off", off.has(code));
      const only = link("only", () => hide(others(present)), "Hide the other classes");
      only.classList.add("note");
      const { shape, colour } = styles[code];
      return element("span", { className: "class" }, markOf(shape, 9, colour), toggle, only);
    });
  }

  function scale({ ramp, labels, gaps }) {
    const bar = element("span", { className: "ramp" });
    bar.style.background = `linear-gradient(to right, ${ramp})`;
    return [
      element("span", {}, `${labels[0]} `, bar, ` ${labels[1]}`),
      gaps ? "Grey: missing." : "",
    ];
  }

  function aboutHidden() {
    const shown = rows.all.filter((i) => state.visible[i]);
    if (shown.length === rows.count) return [];
    const button = (text, onclick) => element("button", { type: "button", onclick }, text);
    const showAll = () => {
      hidden.clear();
      refresh();
    };
    return [
      element("b", {}, `${counted(rows.count - shown.length, "row")} hidden`),
      button("Show all", showAll),
      button("Select those shown", () => state.set({ selected: shown.length ? shown : null })),
    ];
  }

  state.watch(["colouring", "visible"], () => {
    const { colouring } = state;
    if (!colouring) return;
    const key = colouring.ramp ? scale(colouring) : colouring.names ? classes(colouring) : [];
    byId("legend").replaceChildren(...key);
  });
  state.watch(["visible"], () => {
    byId("hidden").replaceChildren(...aboutHidden());
    byId("hidden").hidden = !byId("hidden").childElementCount;
  });
}
