"use strict";
// Loadings as a table: a line for each channel, so that every name can be read and searched, in as many columns as fit.

/** `groups` are matrices (components x channels) drawn side by side on one colour scale. */
function heatMap(node, names, groups, { titles, chosen, onPick } = {}) {
  const k = groups[0].length;
  const shape = [names, groups.length, k, chosen];
  fill(node, shape, () => heatMapTables(names, groups.length, k, titles, chosen, onPick));
  const peak = groups.flat().reduce((most, row) => Math.max(most, ...row.map(Math.abs)), 1e-9);
  const cells = node.querySelectorAll("td");
  cells.forEach((cell, at) => {
    const across = groups.length * k;
    const value = groups[Math.floor((at % across) / k)][at % k][Math.floor(at / across)];
    const strength = Math.round((100 * Math.abs(value)) / peak);
    const text = value === 0 ? "" : value.toFixed(2).replace("0.", ".").replace("-", "−");
    if (cell.textContent === text && cell.strength === strength) return;
    Object.assign(cell, { textContent: text, strength });
    cell.style.background = value ? `color-mix(in oklab, var(--${value > 0 ? "up" : "down"}) ${strength}%, var(--cell))` : "";
    cell.classList.toggle("strong", strength > 60);
  });
}

function heatMapTables(names, groups, k, titles, chosen, onPick) {
  const range = (length) => Array.from({ length }, (_, index) => index);
  const across = (tag, text) =>
    range(groups * k).map((at) => element(tag, { className: at && at % k === 0 ? "apart" : "" }, text(at % k)));
  const line = (name) =>
    element(
      "tr",
      { className: chosen?.includes(name) ? "chosen" : "" },
      element("th", { scope: "row", title: name }, onPick ? element("button", { onclick: () => onPick(name) }, name) : name),
      ...across("td", () => ""),
    );
  // Tables of 32 channels fill the page's width in fours, threes or twos.
  const size = names.length <= 32 ? 32 : Math.min(32, Math.ceil(names.length / 4));
  return range(Math.ceil(names.length / size)).map((part) =>
    element(
      "table",
      { className: "heat" },
      element(
        "thead",
        {},
        titles && element("tr", {}, element("th"), ...titles.map((title) => element("th", { colSpan: k, className: "group" }, title))),
        element("tr", {}, element("th"), ...across("th", componentName)),
      ),
      element("tbody", {}, ...names.slice(part * size, (part + 1) * size).map(line)),
    ),
  );
}
