// Between latent points and pixels.

import { clamp } from "./helpers.js";

/** The rows on two of their `dimensions`. With only one, the other axis counts the rows. */
export class Plane {
  constructor(rows, dimensions) {
    Object.assign(this, { rows, dimensions });
    const along = (q) => Float32Array.from(rows.all, (i) => rows.points[i * rows.dimensions + q]);
    const ends = (values) => [
      values.reduce((a, b) => Math.min(a, b)),
      values.reduce((a, b) => Math.max(a, b)),
    ];
    this.xs = along(dimensions[0]);
    const [left, right] = ends(this.xs);
    const step = (right - left || 1) / rows.count;
    this.ys = dimensions.length > 1 ? along(dimensions[1]) : this.xs.map((_, i) => i * step);
    const [bottom, top] = ends(this.ys);
    this.centre = [(left + right) / 2, (bottom + top) / 2];
    this.spans = [right - left, top - bottom];
  }

  /** The visible row `among` some that is nearest to a spot, or -1. */
  nearest([x, y], visible, among = this.rows.all) {
    const { xs, ys } = this;
    let [best, least] = [-1, Infinity];
    for (let k = 0; k < among.length; k++) {
      const i = among[k];
      const square = (xs[i] - x) * (xs[i] - x) + (ys[i] - y) * (ys[i] - y);
      if (square < least && visible[i]) [best, least] = [i, square];
    }
    return best;
  }

  /** The latent point at a spot. Its other coordinates are the `row`'s, so that it stays near data. */
  pointAt(spot, row) {
    const point = this.rows.point(Math.max(row, 0));
    for (const [axis, q] of this.dimensions.entries()) point[q] = spot[axis];
    return point;
  }

  /** Where a place falls on this plane. */
  spotOf({ point, spot }) {
    return [point[this.dimensions[0]], point[this.dimensions[1]] ?? spot[1]];
  }
}

/** A `size` in pixels, looking at a `plane`. At a `zoom` of one, all the rows fit. */
export class View {
  constructor(plane, size, centre = plane.centre, zoom = 1) {
    Object.assign(this, { plane, size, centre, zoom });
    const room = Math.max(plane.spans[0] / size[0], plane.spans[1] / size[1]);
    this.scale = zoom / (1.16 * room || 0.01);
  }

  x(across) {
    return this.size[0] / 2 + (across - this.centre[0]) * this.scale;
  }

  y(up) {
    return this.size[1] / 2 - (up - this.centre[1]) * this.scale;
  }

  pixelOf([across, up]) {
    return [this.x(across), this.y(up)];
  }

  pixelOfRow(i) {
    return [this.x(this.plane.xs[i]), this.y(this.plane.ys[i])];
  }

  spotAt([x, y]) {
    const { centre, size, scale } = this;
    return [centre[0] + (x - size[0] / 2) / scale, centre[1] - (y - size[1] / 2) / scale];
  }

  showsRow(i) {
    const x = this.x(this.plane.xs[i]);
    const y = this.y(this.plane.ys[i]);
    return x >= 0 && y >= 0 && x < this.size[0] && y < this.size[1];
  }

  /** The view in which a `spot` is at a `pixel`, magnified by a `factor`. */
  with(spot, [x, y], factor = 1) {
    const zoom = clamp(this.zoom * factor, 1 / 4, 1e5);
    const around = new View(this.plane, this.size, spot, zoom);
    return new View(
      this.plane,
      this.size,
      around.spotAt([this.size[0] - x, this.size[1] - y]),
      zoom,
    );
  }
}
