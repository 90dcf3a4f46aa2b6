// Elements, numbers and long loops.

export const byId = (id) => document.getElementById(id);
export const range = (count) => Array.from({ length: count }, (_, i) => i);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A new element. Strings among its children become text, never markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function link(text, onclick, title = "") {
  return element(
    "button",
    { type: "button", className: "link", onclick, title },
    ...breakable(text),
  );
}

/** A name's text, with leave to break a line between its parts. */
export const breakable = (name) =>
  name.split(/(?<=[_/=])/).flatMap((part) => [part, element("wbr", {})]);

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A number to so many significant digits. */
export const rounded = (value, digits = 7) =>
  Number.isNaN(value) ? "missing" : String(Number(value.toPrecision(digits)));

/** A number, to the second digit of its deviation. */
export function toMatch(value, deviation) {
  const decimals = 1 - Math.floor(Math.log10(deviation));
  if (decimals > 6)
    return rounded(value, clamp(decimals + Math.ceil(Math.log10(Math.abs(value))), 2, 15));
  return value.toFixed(Math.max(decimals, 0)).replace(/^-(?=[0.]*$)/, "");
}

/** At most `count` of the `items`, scattered so that no period in them can bias the choice. */
export function someOf(items, count) {
  if (items.length <= count) return items;
  const step = items.length / count;
  return range(count).map((i) => items[Math.floor((i + ((i * 0.618034) % 1)) * step)]);
}

/** A runner of loops that leave the page responsive. Each gives false if a later one cut it short. */
export function slicer() {
  let latest = 0;
  return async (count, step) => {
    const own = ++latest;
    for (let i = 0; i < count; ) {
      const deadline = performance.now() + 20;
      while (i < count && performance.now() < deadline) step(i++);
      if (i < count) await new Promise((resume) => setTimeout(resume));
      if (own !== latest) return false;
    }
    return true;
  };
}
