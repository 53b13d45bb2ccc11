"use strict";
// The loadings page, with the comparison that loadings.py made, if any.

const LEVELS_LISTED = 12;
// Smaller changes of a loading are not named.
const NOTABLE = 0.05;

const signed = (value, digits) => (value < 0 ? "−" : "+") + figure(Math.abs(value), digits);

function componentFinding({ pairs, names, difference }, index) {
  const pair = pairs[index];
  if (!pair) return [componentName(index), "is new."];
  const movers = difference[index]
    .map((change, at) => [change, names[at]])
    .filter(([change]) => Math.abs(change) >= NOTABLE)
    .sort((a, b) => Math.abs(b[0]) - Math.abs(a[0]))
    .slice(0, 3)
    .map(([change, name]) => `${name} (${signed(change, 2)})`);
  if (pair.degrees < 1 && !movers.length && pair.saved === index) return [componentName(index), "is as it was."];
  const was = pair.saved === index ? "" : `was ${componentName(pair.saved)} and `;
  return [componentName(index), `${was}has turned ${figure(pair.degrees)}°${movers.length ? `, most in ${movers.join(", ")}` : ""}.`];
}

function showChange(change) {
  const findings = [
    ...change.pairs.map((_, index) => componentFinding(change, index)),
    ...change.dropped.map((index) => [`Saved ${componentName(index)}`, "has no counterpart now."]),
    ...(change.added.length ? [["New channels:", change.added.join(", ")]] : []),
    ...(change.removed.length ? [["Channels gone:", change.removed.join(", ")]] : []),
  ];
  byId("since").textContent = `Since ${change.title}. Components are matched by direction, so a new order or sign is no change.`;
  byId("findings").append(...findings.map(([subject, text]) => element("li", {}, element("b", {}, subject), ` ${text}`)));
  const place = new Map(change.names.map((name, at) => [name, at]));
  const spread = (matrix) => matrix.map((row) => DATA.names.map((name) => row[place.get(name)] ?? 0));
  const groups = [DATA.components, spread(change.before), spread(change.difference)];
  heatMap(byId("loadings"), DATA.names, groups, { titles: ["Now", "Saved", "Change"] });
  showLevels(change.levels);
  byId("change").hidden = byId("levels-card").hidden = false;
}

function showLevels(levels) {
  const shift = ({ mean, scale }) => (mean[1] - mean[0]) / scale[0] || 0;
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const lines = levels
    .sort((a, b) => Math.abs(shift(b)) - Math.abs(shift(a)))
    .slice(0, LEVELS_LISTED)
    .map((level) => {
      const readings = [...level.mean, ...level.scale].map((value) => reading(value, level.scale[0]));
      return line("td", [level.name, level.unit, signed(shift(level), 1), ...readings]);
    });
  byId("levels").append(line("th", ["Channel", "Unit", "Shift", "Saved mean", "Mean now", "Saved scale", "Scale now"]), ...lines);
}

byId("source").textContent = DATA.title;
if (DATA.change) showChange(DATA.change);
else heatMap(byId("loadings"), DATA.names, [DATA.components]);
