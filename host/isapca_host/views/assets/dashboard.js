"use strict";
// The dashboard. A report carries its data in DATA; the live page has none there, and asks its server.

const LIVE = DATA === null;
const REFRESH_MS = 500;
const RANGES = { "1 min": 60, "10 min": 600, "1 h": 3600, "1 day": 86400, All: null };
// The live page opens on the shortest range that holds this many rows.
const FIRST_ROWS = 300;
const MOST_CHANNELS = 8;
const WIDE_FROM_CHANNELS = 25;

// What the reader has chosen. `channels` follows the latest alarm until they pick some themselves.
// A report starts in UTC, like decoded tables, which also gives a replayed file's own times back unchanged.
const choice = { board: "", last: LIVE ? undefined : null, span: null, channels: null, scores: null, utc: !LIVE };
let shown = null;

function choose(change) {
  Object.assign(choice, change);
  refresh();
}

function zone(view) {
  if (!view.dated) return null;
  return choice.utc ? 0 : -60 * new Date(view.extent[1] * 1000).getTimezoneOffset();
}

function chosenChannels(view) {
  const named = (names) => names.flatMap((name) => view.channels.findLast((channel) => channel.name === name) ?? []);
  if (choice.channels) return named(choice.channels);
  const blamed = view.events.find((event) => event.level === "alarm" && event.channels.length)?.channels ?? [];
  return named([...new Set([...blamed, ...view.loadings.names])]).slice(0, 3);
}

const chosenScores = (view) => (choice.scores ?? [0, 1, 2, 3, 4]).filter((index) => index < view.scores.length);
const toggled = (list, entry) => (list.includes(entry) ? list.filter((other) => other !== entry) : [...list, entry]);

function neededColumns(view) {
  if (!view?.extent) return [];
  const channels = chosenChannels(view).map((channel) => channel.column);
  return [MONITOR, ALARM, ERROR, ...chosenScores(view).map((index) => view.scores[index]), ...channels];
}

async function load(view) {
  if (!LIVE) {
    const { view, traces, closeUps } = DATA.views.find((one) => one.view.name === choice.board) ?? DATA.views[0];
    const near = view.closeUps.findIndex(([start, end]) => choice.span && start <= choice.span[0] && choice.span[1] <= end);
    return { boards: DATA.boards, view, traces: closeUps[near] ?? traces };
  }
  const query = new URLSearchParams({ board: choice.board });
  for (const column of neededColumns(view)) query.append("column", column);
  for (const time of choice.span ?? []) query.append("span", time);
  if (!choice.span && choice.last) query.set("last", choice.last);
  const answer = await (await fetch(`data?${query}`)).json();
  if (choice.last === undefined && answer.traces) {
    choice.last = Object.values(RANGES).find((seconds) => seconds >= FIRST_ROWS * answer.view.period) ?? null;
    return load(answer.view);
  }
  // The answer may name other columns than were asked for: another board's, or a new alarm's.
  return neededColumns(answer.view).every((column) => column in answer.traces.low) ? answer : load(answer.view);
}

let latestRequest = 0;
let dragging = false;

async function refresh() {
  const request = ++latestRequest;
  const answer = await load(shown?.view).catch(() => null);
  if (request !== latestRequest || dragging) return;
  byId("stopped").hidden = answer !== null;
  shown = answer ?? (shown && { ...shown, boards: shown.boards.map((board) => ({ ...board, state: "stopped" })) });
  if (shown?.view) render(shown);
}

async function follow() {
  const start = performance.now();
  if (!document.hidden) await refresh().catch(console.error);
  // A slow machine refreshes less often, and keeps time for the reader's clicks.
  setTimeout(follow, Math.max(REFRESH_MS, 2 * (performance.now() - start)));
}

function render({ boards, view, traces }) {
  const board = boards.find((one) => one.name === view.name);
  if (traces) choice.board ||= board.name;
  document.title = `${boards.some((one) => one.state === "alarm") ? "Alarm · " : ""}${DATA?.title ?? board.name} · ISAPCA`;
  byId("waiting").hidden = Boolean(traces);
  if (!traces) byId("waiting").textContent = view.events[0]?.text ?? "Waiting for the first rows…";
  byId("views").hidden = !traces;
  renderBoards(boards, board);
  renderTiles(board, view);
  if (!traces) return;
  byId("views").classList.toggle("wide", view.loadings.names.length >= WIDE_FROM_CHANNELS || view.scores.length > 6);
  const [start, end] = view.extent;
  const span = choice.span ?? [Math.max(start, choice.last ? end - choice.last : start), end];
  const stretch = new Stretch(traces, span, zone(view));
  const zoom = (span) => choose({ span });
  const channels = chosenChannels(view);
  const names = channels.map((channel) => channel.name);
  const pick = (name) => choose({ channels: toggled(names, name).slice(-MOST_CHANNELS) });
  renderRanges(view);
  renderEvents(view);
  heatMap(byId("loadings"), view.loadings.names, [view.loadings.components], { chosen: names, onPick: pick });
  byId("monitor-card").hidden = !view.monitored;
  if (view.monitored) drawMonitor(byId("monitor"), stretch, zoom);
  renderChannels(view, stretch, channels, pick, zoom);
  renderScores(view, stretch, zoom);
}

function renderBoards(boards, current) {
  byId("boards").classList.toggle("many", boards.length > 3);
  fill(byId("boards"), [current.name, boards.map(({ name, state }) => [name, state])], () =>
    boards.map(({ name, state }) =>
      element(
        "button",
        {
          className: `board ${state}`,
          title: `${name}: ${state}`,
          ariaPressed: name === current.name,
          onclick: () => choose({ board: name, span: null, channels: null, scores: null }),
        },
        name,
      ),
    ),
  );
}

function renderTiles(board, view) {
  const state = board.state[0].toUpperCase() + board.state.slice(1);
  const rate = board.rowsPerSecond;
  const tiles = [
    LIVE
      ? ["State", state, board.score === null ? "" : `score ${figure(board.score, 2)}`, board.state]
      : ["Recorded", view.extent ? duration(view.extent[1] - view.extent[0]) : "–"],
    ["Alarms", figure(board.alarms)],
    ["Rows", figure(board.rows), view.loadings && `${view.loadings.names.length} channels`],
    rate && rate < 0.5 ? ["Rows per hour", figure(3600 * rate, 1)] : ["Rows per second", figure(rate, rate < 20 ? 1 : 0)],
    ["Bytes per row", figure(board.bytesPerRow, 2), view.loadings && `${4 * view.loadings.names.length} as floats`],
    ["Lost frames", figure(board.lostFrames), board.lostRows ? `${figure(board.lostRows)} rows` : "", board.lostFrames || board.lostRows ? "silent" : ""],
  ];
  fill(byId("tiles"), tiles, () =>
    tiles.map(([label, value, note, kind = ""]) =>
      element("div", { className: `tile ${kind}` }, element("dt", {}, label, element("small", {}, note)), element("dd", {}, value)),
    ),
  );
}

function duration(seconds) {
  const [unit, size] = [["days", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${figure(seconds / size, 1)} ${unit}`;
}

function renderRanges(view) {
  fill(byId("ranges"), [choice.last, choice.span === null], () =>
    Object.entries(RANGES).map(([label, last]) =>
      element("button", { ariaPressed: !choice.span && choice.last === last, onclick: () => choose({ last, span: null }) }, label),
    ),
  );
  byId("held").hidden = !choice.span;
  byId("zone").hidden = !view.dated;
  fill(byId("zone"), choice.utc, () => [choice.utc ? "UTC" : "Local time"]);
}

function renderEvents(view) {
  const when = (time) => {
    if (!view.dated) return `${figure(time, 1)} s`;
    return dateText(time + zone(view)).slice(0, 19);
  };
  const visit = ({ time, channels }) => {
    const { extent, rows, closeUps } = shown.view;
    const reach = (extent[1] - extent[0]) * Math.max(250 / rows, 0.005);
    const span = closeUps.findLast(([start, end]) => start <= time && time <= end) ?? [time - reach, time + reach];
    choose({ span, ...(channels.length && { channels }) });
  };
  const entry = (event) =>
    element(
      "li",
      { className: event.level },
      element("button", { onclick: () => visit(event), disabled: event.time === null }, element("time", {}, when(event.time)), element("span", {}, event.text)),
    );
  const left = view.eventCount - view.events.length;
  fill(byId("events"), [view.name, view.eventCount, zone(view)], () => [
    ...view.events.map(entry),
    ...(left ? [element("li", { className: "empty" }, `${figure(left)} earlier events are not listed.`)] : []),
    ...(view.eventCount ? [] : [element("li", { className: "empty" }, LIVE ? "Nothing has happened yet." : "Nothing happened.")]),
  ]);
}

function renderChannels(view, stretch, channels, pick, zoom) {
  const errors = extent([stretch.line(ERROR)]);
  const accuracy = errors
    ? `Estimates from the scores, off by ${[...new Set(errors.map((error) => figure(error, 2)))].join(" to ")} of a channel's scale (RMS).`
    : "Every value is within its bound.";
  byId("accuracy").textContent = accuracy + (stretch.traces.exact.times ? " Dots are exact readings." : "");
  const names = channels.map((channel) => channel.name);
  const others = view.channels.map((channel) => channel.name).filter((name) => !names.includes(name));
  const add = Object.assign(byId("add"), { hidden: !others.length, onchange: () => pick(others[add.selectedIndex - 1]) });
  fill(add, others, () => ["Add a channel", ...others].map((name) => element("option", {}, name)));
  const strips = byId("channels");
  while (strips.children.length > channels.length) {
    Plotly.purge(strips.lastChild.lastChild);
    strips.lastChild.remove();
  }
  while (strips.children.length < channels.length) {
    strips.append(element("div", { className: "strip" }, element("h3"), element("small"), element("div", { className: "plot" })));
  }
  channels.forEach(({ name, unit, column, bound }, at) => {
    const [heading, note, plot] = strips.children[at].children;
    fill(heading, [name, unit, names], () => [
      element("bdi", {}, name),
      element("small", {}, unit),
      element("button", { title: "Remove this channel", onclick: () => pick(name) }, "×"),
    ]);
    const range = drawChannel(plot, stretch, column, at === channels.length - 1, zoom);
    const seen = range ? range.map((value) => reading(value, range[1] - range[0])).join(" to ") : "no readings";
    note.textContent = seen + (errors || bound === null ? "" : bound ? `, within ±${Number(bound.toPrecision(3))}` : ", exact");
  });
}

function renderScores(view, stretch, zoom) {
  const scores = chosenScores(view);
  fill(byId("legend"), [view.scores.length, scores], () =>
    view.scores.map((_, index) =>
      element(
        "button",
        { style: `--dot: var(--c${index % 8})`, ariaPressed: scores.includes(index), onclick: () => choose({ scores: toggled(scores, index) }) },
        componentName(index),
      ),
    ),
  );
  drawScores(byId("scores"), stretch, view.scores, scores, zoom);
}

// A redraw would drop the zoom box from under the mouse.
addEventListener("pointerdown", (event) => (dragging = event.button === 0 && Boolean(event.target.closest(".plot"))), true);
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (dragging = false), true);
addEventListener("resize", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
byId("held").onclick = () => choose({ span: null });
byId("zone").onclick = () => choose({ utc: !choice.utc });
byId("source").textContent = DATA?.title ?? "live";
if (LIVE) follow();
else refresh();
