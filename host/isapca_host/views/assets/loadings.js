"use strict";
// The loadings page, with the comparison that loadings.py made, if any.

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
  showChannels(change.channels);
  byId("change").hidden = byId("changed-card").hidden = false;
}

function showChannels(channels) {
  const notable = channels.filter((channel) => channel.text);
  const size = (value) => (value >= 1e4 ? value.toExponential(0) : figure(value, 1));
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const lines = notable.map(({ name, text, level, scale, group }) => line("td", [name, capital(text), ...[level, scale, group].map(size)]));
  if (notable.length) byId("changed").append(line("th", ["Channel", "What changed", "Level", "Scale", "Group"]), ...lines);
  const rest = channels.length - notable.length;
  byId("unchanged").textContent = !notable.length ? "No channel has changed much." : rest ? `${figure(rest)} more changed little or not at all.` : "";
}

byId("source").textContent = DATA.title;
if (DATA.change) showChange(DATA.change);
else heatMap(byId("loadings"), DATA.names, [DATA.components]);
