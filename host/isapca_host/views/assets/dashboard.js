"use strict";
// The dashboard: the live page, and the report.

const RETRY_MS = 2000;
const EASY_REDRAW_MS = 250;
const WIDE_FROM_CHANNELS = 25;
// An outage is drawn to scale, but takes at least and at most these shares of the rows' width.
const OUTAGE_SHARES = [0.08, 0.3];
const CUT_OFF = {
  silent: "The stream does not answer. Is it suspended? This is the last that the page saw of it.",
  ended: "The stream has ended, or cannot be reached. This is the last that the page saw of it: “isapca report” shows all of its recording.",
};

// `shown` is the last answer, with the choice that it was for. `cutOff` is a key of CUT_OFF while no other can be had.
let shown = null;
let cutOff = null;
let latestRequest = 0;
let dragging = false;

const hasStopped = ({ state }) => state === "silent" || state === "ended";

function choose(change) {
  Object.assign(choice, change);
  remember();
  return refresh();
}

function fail(error) {
  if (!whole) cutOff = error.name === "TimeoutError" ? "silent" : "ended";
}

async function refresh() {
  const request = ++latestRequest;
  const answer = cutOff ? null : await load(shown?.view).catch(fail);
  if (request !== latestRequest || dragging) return;
  if (answer) shown = { ...answer, choice: { ...choice }, at: performance.now() };
  else Object.assign(choice, shown?.choice, { utc: choice.utc });
  render();
}

async function follow() {
  while (!whole) {
    try {
      renderTitle(await nextStates());
      cutOff = null;
    } catch (error) {
      fail(error);
    }
    const start = performance.now();
    if (!document.hidden || cutOff || whole) await refresh().catch(console.error);
    // A slow machine refreshes less often, and keeps time for the reader's clicks.
    const pause = cutOff ? RETRY_MS : performance.now() - start - EASY_REDRAW_MS;
    if (pause > 0) await new Promise((resume) => setTimeout(resume, pause));
  }
}

/** The boards as they were last heard of, less whatever a page that is cut off can no longer know. */
function currentBoards() {
  if (!cutOff) return shown?.boards ?? [];
  return (shown?.boards ?? []).map((board) => ({
    ...board,
    state: board.state === "ended" ? "ended" : cutOff,
    quietSeconds: board.quietSeconds + (performance.now() - shown.at) / 1000,
    score: null,
    rowsPerSecond: null,
  }));
}

function renderTitle(boards) {
  const any = (state) => boards.some((board) => board.state === state);
  const ended = boards.length && boards.every((board) => board.state === "ended");
  const word = any("alarm") ? "Alarm" : any("silent") ? "Silent" : ended && "Ended";
  document.title = [word, DATA?.title ?? (boards.find((board) => board.inAlarm)?.name ?? choice.board), "ISAPCA"].filter(Boolean).join(" · ");
  const mode = cutOff ?? (whole || ended ? "ended" : boards.length && boards.every(hasStopped) ? "silent" : "live");
  byId("source").textContent = DATA?.title ?? mode;
}

function render() {
  const boards = currentBoards();
  const board = boards.find((one) => one.name === shown.view.name);
  if (shown?.traces) choice.board = shown.choice.board = board.name;
  renderTitle(boards);
  byId("stopped").hidden = !(cutOff || (LIVE && whole));
  byId("stopped").textContent = CUT_OFF[cutOff] ?? "The stream has ended. You can look through its data until you close or reload this tab.";
  byId("views").hidden = !shown?.traces;
  byId("waiting").hidden = Boolean(shown?.traces);
  if (!shown?.traces) byId("waiting").textContent = shown?.view?.events[0]?.text ?? (cutOff || whole ? "No rows came." : "Waiting for the first rows…");
  if (!board) return;
  renderBoards(boards, board);
  renderAbout(shown.view);
  renderTiles(board, shown.view);
  if (shown.traces) renderViews(shown, board);
  for (const control of document.querySelectorAll("button:not(#zone), input")) control.disabled = Boolean(cutOff);
}

/** The time to show, and the outage at its end, if the board has stopped. */
function windowOf({ extent: [start, end], speed, period }, board) {
  const from = Math.min(Math.max(start, choice.last ? end - choice.last : start), end - period);
  if (!hasStopped(board)) return { span: choice.span ?? [from, end] };
  const [least, most] = OUTAGE_SHARES.map((share) => share * (end - from));
  const until = end + (board.state === "ended" ? least : Math.min(Math.max(board.quietSeconds * (speed ?? 1), least), most));
  return { span: choice.span ?? [from, until], outage: { from: end, word: capital(board.state) } };
}

function renderViews({ view, traces, exact }, board) {
  byId("views").classList.toggle("wide", view.loadings.names.length >= WIDE_FROM_CHANNELS || view.scores.length > 6);
  const clock = new Clock(view.dated, choice.utc);
  const onZoom = cutOff ? null : (span) => choose({ span });
  const stretch = new Stretch(traces, { ...windowOf(view, board), clock, exact, alarms: view.alarms, onZoom });
  const pick = (name) => choose(picking(shown.view, name));
  renderRanges(view);
  renderAlarm({ view, exact }, clock);
  renderEvents(view, clock);
  heatMap(byId("loadings"), view.loadings.names, [view.loadings.components], { chosen: chosenNames(view), onPick: pick });
  byId("monitor-card").hidden = !view.monitored;
  if (view.monitored) drawMonitor(byId("monitor"), stretch);
  renderAdding(view, pick);
  renderChannels(view, stretch, pick);
  renderScores(view, stretch);
}

/** The words beside a board's name, where it needs a look. */
function flag({ state, inAlarm, alarms }) {
  if (state === "recorded") return alarms ? `${figure(alarms)} alarm${alarms === 1 ? "" : "s"}` : "";
  if (hasStopped({ state })) return capital(state) + (inAlarm ? " in alarm" : "");
  return inAlarm ? "Alarm" : "";
}

function renderBoards(boards, current) {
  byId("boards").classList.toggle("many", boards.length > 3);
  fill(byId("boards"), [current.name, boards.map((board) => [board.name, board.state, flag(board), board.blamed])], () =>
    boards.map((board) =>
      element(
        "button",
        {
          className: `board ${board.inAlarm && LIVE ? "alarm" : board.state}`,
          title: [board.state, ...board.blamed].join(", "),
          ariaPressed: board === current,
          onclick: () => choose({ board: board.name, span: null, event: null }),
        },
        element("bdi", {}, board.name),
        flag(board) && element("small", {}, ` ${flag(board)}`),
      ),
    ),
  );
}

function renderAbout({ name, id, speed = 1, origin }) {
  const pace = speed === null ? "as fast as it can" : `at ${Number(speed.toPrecision(3)).toLocaleString("en-US")} times the speed of life`;
  byId("about").textContent = [
    origin,
    id && id !== name && id !== "virtual" && `Board id ${id}.`,
    speed !== 1 && `This virtual board ${LIVE ? "runs" : "ran"} ${pace}, so its times are not the time of day: only their spacing is true.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function stateNote(board) {
  if (board.state === "silent" && board.rows) return `no rows for ${duration(board.quietSeconds, 0)}`;
  if (board.state === "ended") return board.inAlarm ? "in alarm" : "";
  return board.score === null ? "" : `score ${figure(board.score, 2)}`;
}

function renderTiles(board, view) {
  const rate = board.rowsPerSecond;
  const tiles = [
    LIVE
      ? ["State", capital(board.state), stateNote(board), board.state]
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

function renderRanges(view) {
  fill(byId("ranges"), [choice.last, choice.span === null], () =>
    Object.entries(RANGES).map(([label, last]) =>
      element("button", { ariaPressed: !choice.span && (choice.last ?? null) === last, onclick: () => choose({ last, span: null, event: null }) }, label),
    ),
  );
  byId("held").hidden = !choice.span;
  byId("zone").hidden = !view.dated;
  fill(byId("zone"), choice.utc, () => [choice.utc ? "UTC" : "Local time"]);
}

function visit(event) {
  if (event.time === null) return;
  const { extent, rows, closeUps, period } = shown.view;
  const reach = Math.max((extent[1] - extent[0]) * Math.max(250 / rows, 0.005), period);
  const closeUp = closeUps.findLast(([start, end]) => start <= event.time && event.time <= end);
  choose({ event, span: closeUp ?? [event.time - reach, event.time + reach] });
}

function renderEvents(view, clock) {
  const entry = (event) =>
    element(
      "li",
      { className: event.level },
      element(
        "button",
        { onclick: () => visit(event) },
        element("time", {}, event.time === null ? "–" : clock.toTheSecond(event.time)),
        element("span", {}, event.text),
      ),
    );
  const left = view.eventCount - view.events.length;
  fill(byId("events"), [view.name, view.eventCount, clock], () => [
    ...view.events.map(entry),
    ...(left ? [element("li", { className: "empty" }, `${figure(left)} earlier events are not listed.`)] : []),
    ...(view.eventCount ? [] : [element("li", { className: "empty" }, LIVE ? "Nothing has happened yet." : "Nothing happened.")]),
  ]);
}

/** Takes a whole name, or a part that only one channel has, and only once it is entered. */
function renderAdding(view, pick) {
  const [names, plotted, add] = [channelNames(view), chosenNames(view), byId("add")];
  const others = names.filter((name) => !plotted.includes(name));
  fill(byId("addable"), others, () => others.map((value) => element("option", { value })));
  add.hidden = !others.length;
  add.oninput = () => add.setCustomValidity("");
  add.onchange = () => {
    if (!add.value) return;
    const found = names.includes(add.value) ? [add.value] : names.filter((name) => name.toLowerCase().includes(add.value.toLowerCase()));
    if (found.length === 1) {
      add.value = "";
      if (others.includes(found[0])) pick(found[0]);
    } else if (document.activeElement === add) {
      add.setCustomValidity(found.length ? `${found.length} channels have that in their name` : "No channel has that name");
      add.reportValidity();
    }
  };
}

function renderChannels(view, stretch, pick) {
  const errors = extent([stretch.line(ERROR)]);
  const accuracy = errors
    ? `Estimates from the scores, off by ${[...new Set(errors.map((error) => figure(error, 2)))].join(" to ")} of a channel's scale (RMS).`
    : "Every value is within its bound.";
  byId("accuracy").textContent = accuracy + (stretch.readings.length ? " Dots are exact." : "");
  const names = chosenNames(view);
  const channels = names.flatMap((name) => {
    const units = view.channels.filter((channel) => channel.name === name);
    const inView = units.filter(({ column }) => units.length === 1 || extent([stretch.line(column)]));
    return inView.length ? inView : units.slice(-1);
  });
  const strips = byId("channels");
  while (strips.children.length > channels.length) {
    Plotly.purge(strips.lastChild.lastChild);
    strips.lastChild.remove();
  }
  while (strips.children.length < channels.length) {
    strips.append(element("div", { className: "strip" }, element("h3"), element("small"), element("div", { className: "plot" })));
  }
  const event = chosenAlarm(view);
  channels.forEach(({ name, unit, column, bound }, at) => {
    const [heading, note, plot] = strips.children[at].children;
    fill(heading, [name, unit, names], () => [
      element("bdi", {}, name),
      element("small", {}, unit),
      element("button", { title: "Remove this channel", hidden: names.length === 1, onclick: () => pick(name) }, "×"),
    ]);
    const range = drawChannel(plot, stretch, column, at === channels.length - 1, event?.alarm.column === column && event);
    const seen = range ? range.map((value) => reading(value, range[1] - range[0])).join(" to ") : "no readings";
    note.textContent = seen + (errors || bound === null ? "" : bound ? `, within ±${Number(bound.toPrecision(3))}` : ", exact");
  });
}

function renderScores(view, stretch) {
  const scores = chosenScores(view);
  byId("basis").textContent = view.fixedBasis ? "On the loadings of the saved model." : "On the board's own loadings.";
  fill(byId("legend"), [view.scores.length, scores], () =>
    view.scores.map((_, index) =>
      element(
        "button",
        { style: `--dot: var(--c${index % 8})`, ariaPressed: scores.includes(index), onclick: () => choose({ scores: toggled(scores, index) }) },
        componentName(index),
      ),
    ),
  );
  drawScores(byId("scores"), stretch, view.scores, scores);
}

// A redraw would drop the zoom box from under the mouse.
addEventListener("pointerdown", (event) => (dragging = event.button === 0 && event.pointerType !== "touch" && Boolean(event.target.closest(".plot"))), true);
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (dragging = false), true);
// Plotly would take a swipe for a zoom, and the page could not be scrolled.
addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
addEventListener("resize", refresh);
addEventListener("pagehide", () => whole || leave());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
byId("held").onclick = () => choose({ span: null, event: null });
byId("zone").onclick = () => choose({ utc: !choice.utc });
recall();
refresh();
follow();
