// What the reader has chosen. Each part of the page watches the keys that it shows.

export class State {
  view = null; // the two dimensions, and the part of their plane that is on the screen
  place = null; // the latent point under the cross, and the nearest row
  pinned = null; // an earlier place
  colouring = null;
  visible = null; // one for each row that is not hidden
  selected = null; // row numbers
  outline = null; // the lasso so far, in pixels
  #watchers = [];
  #changed = new Set();

  watch(keys, show) {
    this.#watchers.push({ keys, show });
  }

  /** Changes are shown together, at the next frame. */
  set(changes) {
    if (!this.#changed.size) requestAnimationFrame(() => this.#show());
    Object.assign(this, changes);
    for (const key of Object.keys(changes)) this.#changed.add(key);
  }

  #show() {
    const changed = this.#changed;
    this.#changed = new Set();
    for (const { keys, show } of this.#watchers) if (keys.some((key) => changed.has(key))) show();
  }
}
