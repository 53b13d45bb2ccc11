"use strict";
// Loadings as a table: a line for each channel, so that every name can be read and searched, in as many columns as fit.

const NAME_PIXELS = 190; // as in page.css. A longer name is wrapped and never cut, since names may differ anywhere

/** `groups` are matrices (components x channels) drawn side by side on one colour scale. */
function heatMap(node, names, groups, { titles, chosen, onPick } = {}) {
  const k = groups[0].length;
  const longest = names.reduce((most, name) => Math.max(most, name.length), 0);
  const tableWidth = Math.min(7 * longest, NAME_PIXELS) + groups.length * (40 * k + 16) + 16;
  const tables = Math.max(1, Math.min(Math.floor(node.clientWidth / tableWidth), Math.floor(names.length / 12)));
  const shape = [names, groups.length, k, chosen, tables];
  fill(node, shape, () => heatMapTables(names, groups.length, k, tables, { titles, chosen, onPick }));
  const peak = groups.flat().reduce((most, row) => Math.max(most, ...row.map(Math.abs)), 1e-9);
  const cells = node.querySelectorAll("td");
  cells.forEach((cell, at) => {
    const across = groups.length * k;
    const value = groups[Math.floor((at % across) / k)][at % k][Math.floor(at / across)];
    const strength = Math.round((100 * Math.abs(value)) / peak);
    const text = Math.abs(value) < 0.005 ? "" : value.toFixed(2).replace("0.", ".").replace("-", "−");
    if (cell.textContent === text && cell.strength === strength) return;
    Object.assign(cell, { textContent: text, strength });
    cell.style.background = value ? `color-mix(in oklab, var(--${value > 0 ? "up" : "down"}) ${strength}%, var(--cell))` : "";
    cell.classList.toggle("strong", strength > 72);
  });
}

function heatMapTables(names, groups, k, tables, { titles, chosen, onPick }) {
  const range = (length) => Array.from({ length }, (_, index) => index);
  const across = (tag, text) =>
    range(groups * k).map((at) => element(tag, { className: at && at % k === 0 ? "apart" : "" }, text(at % k)));
  const line = (name) =>
    element(
      "tr",
      { className: chosen?.includes(name) ? "chosen" : "" },
      element("th", { scope: "row" }, onPick ? element("button", { onclick: () => onPick(name) }, name) : element("span", {}, name)),
      ...across("td", () => ""),
    );
  const size = Math.ceil(names.length / tables);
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
