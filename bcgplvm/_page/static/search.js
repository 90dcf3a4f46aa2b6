// Finding a row by its id, or by any text that it carries.

import { byId, counted, element, link } from "./helpers.js";
import { goTo } from "./pointing.js";

const LISTED = 8;

export function offerSearch(page) {
  const { state, rows } = page;
  const [box, list] = [byId("search"), byId("found")];
  box.placeholder = rows.ids ? "id or text" : "row or text";
  box.oninput = () => {
    const words = box.value.trim();
    list.hidden = !words;
    if (!words) return;
    const found = rows.find(words);
    const onclick = () => state.set({ selected: found });
    list.replaceChildren(
      element("b", {}, `${counted(found.length, "row")} found`),
      ...found.slice(0, LISTED).map((i) => link(rows.id(i), () => goTo(page, i))),
      found.length > LISTED ? "…" : "",
      found.length ? element("button", { type: "button", onclick }, "Select all found") : "",
    );
    if (found.length) goTo(page, found[0]);
  };
}
