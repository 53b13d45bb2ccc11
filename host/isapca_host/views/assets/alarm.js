"use strict";
// One alarm: its reading against the range that was expected, and the exact readings from around it.

/** The fewest digits that give a float32 back. */
function exactly(value) {
  if (!Number.isFinite(value)) return "–";
  const digits = [1, 2, 3, 4, 5, 6, 7, 8].find((digits) => Math.fround(Number(value.toPrecision(digits))) === value);
  return `${Number(value.toPrecision(digits ?? 9))}`;
}

/** A plain limit leaves one end of the range open. */
function gauge({ value, low, high, noisy }, unit) {
  const known = [value, low, high].filter((number) => number !== null);
  if (value === null || known.length < 2) return [];
  const [least, most] = [Math.min(...known), Math.max(...known)];
  const percent = (number) => 12 + (76 * (number - least)) / (most - least || 1);
  const [from, to] = [low === null ? 0 : percent(low), high === null ? 100 : percent(high)];
  const limited = low === null || high === null;
  const detail = 10 * (limited ? most - least : high - low);
  const text = (number) => reading(number, detail);
  const expected = low === null ? `up to ${text(high)}` : high === null ? `${text(low)} or more` : `${text(low)} to ${text(high)}`;
  const label = (className, ...parts) => element("span", { className }, ...parts, unit && ` ${unit}`);
  const labels = [label("expected", "Expected ", expected), label("read", noisy ? "Moves by " : limited ? "Reads " : "Median ", text(value))];
  return [
    element(
      "div",
      { className: "gauge" },
      element("i", { style: `left: ${from}%; width: ${to - from}%` }),
      element("b", { style: `left: ${percent(value)}%` }),
    ),
    element("p", { className: "gauge-labels" }, ...(percent(value) < (from + to) / 2 ? labels.reverse() : labels)),
  ];
}

function readingsTable(readings, channels, event, clock) {
  const columns = channels.map(({ column }) => unpack(readings.values[column], Float32Array));
  const head = channels.map(({ name, unit }) => element("th", {}, element("bdi", {}, name), " ", element("small", {}, unit)));
  const times = [...unpack(readings.times, Float64Array)];
  const raised = times.findLast((time) => time <= event.time + SAME_TIME);
  const sameDay = clock.dated && times.at(-1) - times[0] < DAY / 2;
  const line = (time, row) =>
    element(
      "tr",
      { className: time === raised ? "raised" : "" },
      element("th", { scope: "row" }, clock.text(time).slice(sameDay ? 11 : 0).replace(/\.000$/, "")),
      ...columns.map((values) => element("td", {}, exactly(values[row]))),
    );
  return element(
    "table",
    { className: "figures" },
    element("thead", {}, element("tr", {}, element("th", {}, "Exact readings"), ...head)),
    element("tbody", {}, ...times.map(line)),
  );
}

function renderAlarm({ view, exact }, clock) {
  const event = chosenAlarm(view);
  byId("alarm-card").hidden = !event;
  if (!event) return;
  const blamed = view.channels.find((channel) => channel.column === event.alarm.column);
  const readings = exact.findLast(({ times }) => {
    const all = unpack(times, Float64Array);
    return all[0] - SAME_TIME <= event.time && event.time <= all.at(-1) + SAME_TIME;
  });
  const channels = [...new Set([blamed, ...chosenChannels(view)])].filter((channel) => readings?.values[channel?.column]);
  const key = [view.name, event.number, clock];
  byId("alarm-title").textContent = event.number === view.events.find((one) => one.alarm)?.number ? "Latest alarm" : "Alarm";
  byId("alarm-time").textContent = clock.toTheSecond(event.time);
  fill(byId("alarm"), key, () => [element("h3", {}, element("bdi", {}, event.channels[0])), ...gauge(event.alarm, blamed?.unit)]);
  const box = byId("readings");
  const filled = fill(box, [key, readings?.times, channels.map((channel) => channel.column)], () => [
    channels.length ? readingsTable(readings, channels, event, clock) : element("p", { className: "empty" }, "No exact readings of it are here."),
  ]);
  if (filled) box.scrollTop = (box.querySelector(".raised")?.offsetTop ?? 0) - box.clientHeight / 2;
}
