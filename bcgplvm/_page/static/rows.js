// The rows in the page: their points, their names and their values.

import { range, rounded } from "./helpers.js";

/** One cell of a carried column, as text. */
export function cellOf({ values, codes, levels }, i) {
  return values ? rounded(values[i], 15) : (levels[codes[i]] ?? "missing");
}

export class Rows {
  constructor(content, measured) {
    Object.assign(this, content);
    this.count = this.numbers.length;
    this.dimensions = this.points.length / this.count;
    this.all = range(this.count);
    let sequence = 0;
    this.sequenceOf = this.numbers.map((number) => {
      while (number >= this.sequences?.[sequence]) sequence++;
      return sequence;
    });
    this.pValues = measured?.p_values;
    // The measured values of each of the model's columns that has them.
    this.measured = new Map(
      measured?.columns.map((j, k) => [
        j,
        measured.values.subarray(k * this.count, (k + 1) * this.count),
      ]),
    );
  }

  point(i) {
    return Array.from(this.points.subarray(i * this.dimensions, (i + 1) * this.dimensions));
  }

  id(i) {
    return this.ids?.levels[this.ids.codes[i]] || String(this.numbers[i] + 1);
  }

  /** The rows whose id or text holds the `words`, with exact ids first. */
  find(words) {
    const wanted = words.toLowerCase();
    const texts = this.columns
      .filter(({ levels }) => levels)
      .map(({ codes, levels }) => [
        codes,
        levels.map((level) => level.toLowerCase().includes(wanted)),
      ]);
    const [exact, partly] = [[], []];
    for (const i of this.all) {
      const id = this.id(i).toLowerCase();
      if (id === wanted) exact.push(i);
      else if (id.includes(wanted) || texts.some(([codes, holds]) => holds[codes[i]]))
        partly.push(i);
    }
    return exact.concat(partly);
  }
}
