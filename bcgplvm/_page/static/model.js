// The model's predictions. The chapters on formulas and knots derive these sums.

import { clamp, range } from "./helpers.js";

function tabulated(profile, distance) {
  const at = (profile.length * distance) / (1 + distance);
  const i = clamp(Math.floor(at) - 1, 0, profile.length - 4);
  const t = at - i;
  const outer = profile[i + 3] * t - profile[i] * (t - 3);
  const inner = profile[i + 1] * (t - 2) - profile[i + 2] * (t - 1);
  return (outer * (t - 1) * (t - 2)) / 6 + (inner * t * (t - 3)) / 2;
}

/** The covariance of a point `x` with the one that starts at `points[start]`. */
function kernelOf({ sum, product, constant, linear, lengthscale, profile }) {
  if (sum || product) {
    const [left, right] = (sum ?? product).map(kernelOf);
    if (sum) return (x, points, start) => left(x, points, start) + right(x, points, start);
    return (x, points, start) => left(x, points, start) * right(x, points, start);
  }
  if (constant !== undefined) return () => constant;
  return (x, points, start) => {
    let total = 0;
    for (let q = 0; q < x.length; q++) {
      const other = points[start + q];
      total += linear ? linear[q] * x[q] * other : ((x[q] - other) / lengthscale[q]) ** 2;
    }
    return linear ? total : tabulated(profile, Math.sqrt(total));
  };
}

function dot(vector, matrix, start, count) {
  let total = 0;
  for (let i = 0; i < count; i++) total += vector[i] * matrix[start + i];
  return total;
}

export class Model {
  constructor(content, dimensions) {
    Object.assign(this, content);
    this.all = range(this.columns.names.length);
    for (const view of this.views) {
      view.kernel = kernelOf(view.kernel);
      view.covariances = new Float64Array(view.knots.length / dimensions);
    }
  }

  /** Whether the predictions at `x` were checked against the model's own. */
  reaches(x) {
    return !this.box || x.every((at, q) => this.box[0][q] <= at && at <= this.box[1][q]);
  }

  #covariances({ kernel, knots, covariances }, x) {
    for (let m = 0; m < covariances.length; m++) covariances[m] = kernel(x, knots, m * x.length);
    return covariances;
  }

  /** A function from a point to its row, in which at least the `wanted` columns are filled in. */
  meansOf(wanted) {
    const { mean, scale, low, high } = this.columns;
    const categories = this.columns.categories.filter((own) => own.some((j) => wanted.includes(j)));
    const needed = new Set([...wanted, ...categories.flat()]);
    const work = this.views.map((view) => [
      view,
      range(view.columns.length).filter((i) => needed.has(view.columns[i])),
    ]);
    const row = new Float64Array(this.all.length);
    return (x) => {
      for (const [view, own] of work) {
        const k = own.length && this.#covariances(view, x);
        for (const i of own) {
          const j = view.columns[i];
          row[j] = clamp(
            mean[j] + scale[j] * dot(k, view.weights, i * k.length, k.length),
            low[j],
            high[j],
          );
        }
      }
      for (const levels of categories) {
        const total = levels.reduce((sum, j) => sum + row[j], 0);
        for (const j of levels) row[j] /= total;
      }
      return row;
    };
  }

  /** Each column's variance at `x`, in the model's own units. That of a `typical` one is quicker. */
  #variances(x, typical = false) {
    const { centres, squared_radii: radii, noise, usual, variances } = this.bars;
    const shares = radii.map((radius, p) => {
      const square = x.reduce((sum, at, q) => sum + (at - centres[p * x.length + q]) ** 2, 0);
      return (radius / (radius + square)) ** 4 + 1e-300;
    });
    const total = shares.reduce((sum, share) => sum + share);
    const result = new Float64Array(variances.length);
    for (let p = 0; p < shares.length; p++) {
      const share = shares[p] / total;
      for (let j = 0; j < result.length; j++) result[j] += share * noise[p * result.length + j];
    }
    for (const view of this.views) {
      const k = this.#covariances(view, x);
      const prior = view.kernel(x, x, 0);
      const excesses = view.explaining.slice(0, typical ? 1 : undefined).map((triangle) => {
        let left = prior;
        for (let m = 0, start = 0; start < triangle.length; start += ++m) {
          left -= k[m] * dot(k, triangle, start, m + 1);
        }
        return Math.max(view.noise + Math.max(left, 0) - usual, 0);
      });
      view.columns.forEach((j, i) => {
        result[j] += variances[j] * excesses[typical ? 0 : view.uses[i]];
      });
    }
    return result;
  }

  /** The row at `x` and its deviations, in the data's units. Null beyond the model's reach. */
  predict(x) {
    if (!this.reaches(x)) return null;
    const std = this.#variances(x).map(
      (variance, j) => this.columns.scale[j] * Math.sqrt(variance),
    );
    return { mean: this.meansOf(this.all)(x), std };
  }

  /** From 0 where the model is sure to 1 where it guesses. */
  doubt(x) {
    if (!this.reaches(x)) return 1;
    const [sure, guessing] = this.doubts;
    const variance = this.#variances(x, true).reduce((sum, one) => sum + one) / this.all.length;
    return clamp(Math.log(variance / sure) / Math.log(guessing / sure), 0, 1);
  }
}
