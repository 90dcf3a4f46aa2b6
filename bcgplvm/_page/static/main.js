// Puts the parts of the page together.

import { showAbout } from "./about.js";
import { offerColourings } from "./colourings.js";
import { unpacked } from "./content.js";
import { byId, element } from "./helpers.js";
import { showLegend } from "./legend.js";
import { showMarks } from "./marks.js";
import { Model } from "./model.js";
import { showNearest } from "./nearest.js";
import { showOverlay } from "./overlay.js";
import { showPictures } from "./pictures.js";
import { followPointer, turnTo } from "./pointing.js";
import { showProfile } from "./profile.js";
import { Rows } from "./rows.js";
import { offerSearch } from "./search.js";
import { showSelection } from "./selection.js";
import { showShading } from "./shading.js";
import { State } from "./state.js";

function offerDimensions(page) {
  const menus = [byId("across"), byId("up")];
  byId("axes").hidden = page.rows.dimensions <= 2;
  for (const [axis, menu] of menus.entries()) {
    const names = page.relevance.map((share, q) => `latent ${q + 1} (${Math.round(100 * share)}%)`);
    menu.append(...names.map((name) => element("option", {}, name)));
    menu.selectedIndex = page.dimensions[axis];
    menu.onchange = () => {
      const other = menus[1 - axis];
      if (other.selectedIndex === menu.selectedIndex)
        other.selectedIndex = page.state.view.plane.dimensions[axis];
      turnTo(
        page,
        menus.map((one) => one.selectedIndex),
      );
    };
  }
}

async function start() {
  const content = await unpacked(JSON.parse(byId("content").textContent));
  const rows = new Rows(content.rows, content.measured);
  const page = {
    ...content,
    rows,
    model: new Model(content.model, rows.dimensions),
    state: new State(),
  };
  page.state.set({ visible: new Uint8Array(rows.count).fill(1) });
  const parts = [
    showAbout,
    showShading,
    showMarks,
    showOverlay,
    showLegend,
    showNearest,
    showPictures,
    showSelection,
  ];
  for (const part of [...parts, offerSearch, offerDimensions]) part(page);
  turnTo(page, page.dimensions);
  followPointer(page);
  showProfile(page, offerColourings(page));
}

start().catch((error) => {
  byId("title").textContent = `This page could not start: ${error.message}`;
  throw error;
});
